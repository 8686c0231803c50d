. "$SCRIPTS/prelude.sh"

each_point() {
  local calls=write,pwrite64,linkat,renameat,renameat2,unlinkat,mkdirat,symlinkat,fsync,copy_file_range point=0
  attempt -o "$SCRATCH/whole" -e trace=$calls
  for call in ${calls//,/ }; do
    # strace counts each thread's calls by themselves.
    most=$(awk -v call="$call(" 'index($2, call) == 1 && ++n[$1] > most { most = n[$1] } END { print most + 0 }' "$SCRATCH/whole")
    for nth in $(seq "$most"); do
      ((point++ % STRIDE == 0)) || continue
      echo "$call $nth"
      attempt -o /dev/null -e trace="$call" -e inject="$call":signal=KILL:when="$nth"
    done
  done
}
restore() {
  cd "$SCRATCH"; rm -rf src home/.local; mkdir -p src/app/.vscode src/.idea; cd src
  for f in .mcp.json .envrc app/.vscode/a .idea/f; do put $f host; done
}
