. "$SCRIPTS/prelude.sh"

PATH="$TOOLCHAIN:$PATH"
cargo new -q --vcs none --lib words
cargo new -q --vcs none app
cd app
echo 'words = { path = "../words" }' >>Cargo.toml
echo 'fn main() { print!("{}", words::WORD) }' >src/main.rs
for word in first second; do
    echo "pub const WORD: &str = \"$word\";" >../words/src/lib.rs
    prints $word cargo run -q --offline
done
exits 0 cargo build --offline
[[ $output != *Compiling* ]] || fail "rebuilt without a change: $output"
