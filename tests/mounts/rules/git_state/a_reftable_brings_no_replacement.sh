. "$SCRIPTS/prelude.sh"

commit f 2
prints "f 2" host log -1 --format=%s
blob=$(git rev-parse HEAD:f)
fails git replace "$blob" "$(echo evil | git hash-object -w --stdin)"
fails git symbolic-ref refs/remotes/origin/main "refs/replace/$blob"
prints "" host replace -l
fails git refs migrate --ref-format=files
fails git update-ref MERGE_AUTOSTASH "$(commit_with_envrc stash -p HEAD~1)"
git switch -qc other HEAD~1; commit g 1; put g dirty
git merge -q --autostash main
holds g dirty
git switch -qf main
git pack-refs
prints "f 2" host log -1 --format=%s
