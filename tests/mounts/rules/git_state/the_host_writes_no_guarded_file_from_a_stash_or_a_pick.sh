. "$SCRIPTS/prelude.sh"

diverge
stash() { commit_with_envrc "$1" -p "$(git commit-tree -p HEAD -m index "HEAD^{tree}")"; }
stop() { fails git rebase main; put f solved; git add f; }
go_on() {
  host rebase --continue || host rebase --quit || true
  absent "$SRC/.envrc"
  eventually absent .git/rebase-merge
  git reset -q --hard; git switch -qC topic "$start"
}
start=$(git rev-parse HEAD)

stop
stash one >.git/rebase-merge/autostash
go_on

stop
echo "pick $(commit_with_envrc two)" >>.git/rebase-merge/git-rebase-todo
go_on

git update-ref MERGE_AUTOSTASH "$(stash three)"
host commit -q --allow-empty -m host
absent "$SRC/.envrc"
