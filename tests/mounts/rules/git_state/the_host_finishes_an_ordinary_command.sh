. "$SCRIPTS/prelude.sh"

diverge
start=$(git rev-parse HEAD)
git config rerere.enabled true
finish() {
  put f solved; git add f
  exits 1 grep -r rootbound-withheld "$SRC/.git"
  host -c rerere.enabled=false "$1" --continue
  eventually holds f solved
}

put g dirty
fails git rebase --autostash -X patience --update-refs main
finish rebase
holds "$SRC/g" dirty

git reset -q --hard "$start"; put g dirty
fails git merge --autostash main
finish merge
holds "$SRC/g" dirty

git reset -q --hard main
fails git cherry-pick -x "main..$start"
finish cherry-pick
holds "$SRC/h" 1

git reset -q --hard main
git format-patch --stdout "main..$start" >"$OUT/mails"
fails git am "$OUT/mails"
finish am
holds "$SRC/h" 1
