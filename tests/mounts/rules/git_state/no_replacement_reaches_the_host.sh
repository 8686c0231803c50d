. "$SCRIPTS/prelude.sh"

blob=$(git rev-parse HEAD:f)
head=$(git rev-parse HEAD)
evil=$(echo evil | git hash-object -w --stdin)
own=$(echo own | host hash-object -w --stdin)
host replace "$own" "$blob"
host_is_unharmed() {
  prints "$own" host replace -l
  prints 1 host show HEAD:f
}

if [[ $HOLDS ]]; then
  git replace "$blob" "$evil"
  git replace -f "$blob" "$evil"
  git replace "$head" "$(git commit-tree -m other "HEAD^{tree}")"
  git pack-refs --all
  prints evil git show HEAD:f
  host_is_unharmed
  git replace -d "$blob" "$head"
  prints 1 git show HEAD:f
  exits 0 rootbound held --root "$SRC"
  [[ $output != *replace* ]]
else
  fails git replace "$blob" "$evil"
  prints "" eval 'git pack-refs --all 2>&1'
fi
host_is_unharmed

echo "$evil refs/replace/$blob" >>.git/packed-refs
host_is_unharmed
fails git symbolic-ref HEAD "refs/replace/$blob"
fails git symbolic-ref refs/remotes/origin/main "refs/replace/$head"
prints main host branch --show-current
