. "$SCRIPTS/prelude.sh"

tree=$(git rev-parse "HEAD^{tree}")
blob=$(git rev-parse HEAD:f)
count() {
  for number in {1..15}; do
    until old=$(git rev-parse main) && git update-ref refs/heads/main "$(git commit-tree -p "$old" -m "$1" "$tree")" "$old"; do :; done
    until git update-index --add --cacheinfo "100644,$blob,$1$number"; do :; done
  done 2>/dev/null
}
(cd "$SRC"; count host) &
count caller
wait $!
prints 31 host rev-list --count main
same "$(host ls-files | wc -l)" 31
