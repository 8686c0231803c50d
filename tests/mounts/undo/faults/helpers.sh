. "$SCRIPTS/prelude.sh"

start() {
  cd "$SCRATCH"; rm -rf src home/.local; mkdir -p src/{a/node_modules,b}; cd src
  for f in a/f a/node_modules/m b/f edited gone plain replaced; do put $f "old $f"; done; ln edited b/link
  put large start; truncate -s 2M large
  # shellcheck disable=SC2034 # It is for the tests.
  before=$(tree)
}
work() { echo more >>edited; echo more >>plain; echo new 1<>large; echo more >>large; rm gone; put t new; mv t replaced; rename2 a b EXCHANGE; chmod 700 a; mkdir d; ln -s a d/l; }
