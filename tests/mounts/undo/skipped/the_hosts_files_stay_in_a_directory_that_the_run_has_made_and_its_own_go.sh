. "$SCRIPTS/prelude.sh"

rootbound mount . "$MNT" --undo --undo-skip '*.log'
(cd "$MNT"; mkdir -p svc logs {own,mixed,edited}/node_modules/m; for dir in own mixed edited; do put $dir/node_modules/m/f run; done)
put "$MNT/own/a.log" run; mkdir svc/target; put svc/target/c host; put mixed/node_modules/m/g host; put logs/a.log host
rootbound unmount "$MNT"; sleep 0.02; put edited/node_modules/m/f host

rootbound undo; absent own
for file in svc/target/c mixed/node_modules/m/g edited/node_modules/m/f logs/a.log; do holds $file host; done
rootbound undo; holds own/node_modules/m/f run
rootbound undo --run 1 --force; absent own; holds svc/target/c host

# What a run moves out from under a skipped name is not new.
mkdir -p .venv/lib/__pycache__ target; for file in .venv/lib/{f,__pycache__/f} target/f; do put "$file" host; done
rootbound mount . "$MNT" --undo
(cd "$MNT"; mv .venv old; mkdir -p .venv/lib; put .venv/lib/f run; put .venv/g run; mv target/f out; put target/g run; mv target/g built)
rootbound unmount "$MNT"; rootbound undo; absent old out built .venv/g
for file in .venv/lib/{f,__pycache__/f} target/f; do holds "$file" host; done
rootbound undo; holds old/lib/f host; holds .venv/lib/f run; holds out host
