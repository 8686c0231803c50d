. "$SCRIPTS/prelude.sh"

git init -q; mkdir build packages moved target; put notes old; put small old; git add .; git commit -qm first
for file in build/{1,2,open} packages/{1,2} moved/{1,2} large; do head -c 600K /dev/urandom >"$file"; done
ln packages/* "$OUT"; ln build/1 build/1-too
content() { find build packages moved small large -type f -print0 | sort -z | xargs -0 cksum; }
before=$(content); home+=(--undo-limit 512KiB)
inside 'rm notes'
exits 0 inside 'exec 3<build/open; rm -r build packages; mv moved target
  mkdir -p made/{1..900}; put small new; git add small; git commit -qm second; fails put large new'
contains "$output" 'change large: what it would destroy does not fit within --undo-limit'
contains "$output" 'raise --undo-limit'; [[ $output != *dropped* ]]
# The files that links keep are out of a later caller's reach.
rootbound run -- sh -c 'echo spoilt >target/moved/1'
rootbound undo --since 1; prints "$before" content; holds notes old; absent made
