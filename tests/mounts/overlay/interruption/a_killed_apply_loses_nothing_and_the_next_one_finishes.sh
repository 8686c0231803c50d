. "$SCRIPTS/prelude.sh"

cd "$SCRATCH"
mv src src.first; mv over over.first
# Copies have other inodes and times, so the ledger is made anew for each.
restore() {
  rm -rf src over; cp -a src.first src; mkdir -m 700 over; cp -a over.first/{overlay.json,upper} over
  tr '\0' '\n' <over.first/ledger | while read -r _ mode _ _ _ _ _ path; do
    printf '%s\0' "took $mode $(stat -c '%i %h %s %.9Y %.9Z' "src/$path" | tr -d .) $path"
  done >over/ledger
}
check() { [[ $(<src/edited) == @(old|new) ]]; }
kill_and_finish write,pwrite64,copy_file_range,renameat,renameat2,unlinkat,mkdirat,mknodat,symlinkat,linkat,fchmod,fchmodat,setxattr,removexattr
