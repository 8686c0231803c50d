. "$SCRIPTS/prelude.sh"

for f in one two both; do put $f old; done; before=$(tree)
for name in first second; do
    rootbound run --undo --name $name -- sleep infinity 2>"$OUT/$name" &
    eventually rootbound exec $name -- true
done
in_() { rootbound exec "$1" -- sh -ec "$2"; sleep 0.1; }
in_ second 'echo 2 >two; echo 2 >>both; mkdir dir'
in_ first 'echo 1 >one; echo 1 >>both; echo 1 >dir/f'
in_ second 'mv dir moved'
rootbound stop first; rootbound stop second
contains "$(<"$OUT/first")" 'rootbound undo --run 1'
# To each, the other is the host.
rootbound undo --run 1 one both; holds one old; holds two 2; holds both $'old\n2'
rootbound undo --run second; holds two old; holds both old; holds moved/f 1
undoes "$before" --since first
