. "$SCRIPTS/prelude.sh"

commit f 2
prints "f 2" host log -1 --format=%s
blob=$(git rev-parse HEAD:f)
fails git replace "$blob" "$(echo evil | git hash-object -w --stdin)"
fails git symbolic-ref refs/remotes/origin/main "refs/replace/$blob"
prints "" host replace -l
fails git refs migrate --ref-format=files
git pack-refs
prints "f 2" host log -1 --format=%s
