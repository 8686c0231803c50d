. "$SCRIPTS/prelude.sh"

repository() {
  git init -q "$1"; mkdir -p "$1/src/target"; put "$1/src/target/c" tracked; put "$1/src/main" tracked
  git -C "$1" add .; git -C "$1" commit -qm first; put "$1/src/target/built" built
}

# sources: the content of all files but git's own and the built ones.
sources() { find . -name .git -prune -o -type f ! -name built -print0 | sort -z | xargs -0 cksum; }
