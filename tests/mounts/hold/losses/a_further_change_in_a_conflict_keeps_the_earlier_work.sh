. "$SCRIPTS/prelude.sh"

mkdir -p app/.vscode; file=app/.vscode/tasks.json
for further in 'echo later >>$file' 'put new later; mv new $file' 'rm $file' 'mv $file out' 'rm -r app'; do
    put $file base; inside "put $file earlier"; put $file host
    inside "file=$file; holds $file host; $further; absent $file.earlier-1"
    exits 0 rootbound held diff; contains "$output" '+earlier'; contains "$output" "earlier work on $file"
    exits 1 rootbound held accept; contains "$output" "conflict: $file.earlier-1"
    rootbound held accept --force $file.earlier-1; holds $file.earlier-1 earlier; holds $file host
    rm $file.earlier-1; rootbound held drop
done

# The host has deleted the file, twice over, and then its whole directory.
for version in one two; do put $file base-$version; inside "put $file $version"; rm $file; done
inside "put $file three"; rm -r app
inside 'mkdir -p web/.vscode; put web/.vscode/tasks.json four; mv web app'
same "$(rootbound held diff | grep '^+[a-z]' | xargs)" '+four +one +two +three'; rootbound held drop

# Writing the same again leaves nothing more to review.
put .envrc base; inside 'put .envrc same'; put .envrc host; inside 'put .envrc same'; prints .envrc waiting
