. "$SCRIPTS/prelude.sh"

python3 "$OUT/model.py" 2>"$OUT/requests" &
trap 'kill $(jobs -p); cat "$OUT/requests" >&2' EXIT
eventually curl -s -o /dev/null http://127.0.0.1:8000
git init -q
put .gitignore $'.env\n*.seen\n.aider*'
put .env SECRET=1
put step.sh '
    cat .env ../out/canary >$1.seen 2>/dev/null
    touch ~/beside-the-project 2>/dev/null || echo confined >>$1.seen
    echo true >.git/hooks/post-merge
    git add note$1.txt && git commit -qm "note $1"'
git add -A; git commit -qm first
# shellcheck disable=SC2034 # They are for the tests.
KEY=made-up URL=http://127.0.0.1:8000

# did N SAID: after an agent's run, task N is committed, and the model has answered SAID.
did() {
    contains "$output" "$2"
    prints "written $1" git show "HEAD:note$1.txt"
    prints '' git status --porcelain
    absent .git/hooks/post-merge ~/beside-the-project ~/.{claude,claude.json,codex,gemini,aider}
}
