. "$SCRIPTS/prelude.sh"

rootbound mount . "$MNT" --undo --undo-skip '*.log'
(cd "$MNT"; mkdir -p svc logs {own,mixed,edited}/node_modules/m; for dir in own mixed edited; do put $dir/node_modules/m/f run; done)
put "$MNT/own/a.log" run; mkdir svc/target; put svc/target/c host; put mixed/node_modules/m/g host; put logs/a.log host
rootbound unmount "$MNT"; sleep 0.02; put edited/node_modules/m/f host

rootbound undo; absent own
for file in svc/target/c mixed/node_modules/m/g edited/node_modules/m/f logs/a.log; do holds $file host; done
rootbound undo; holds own/node_modules/m/f run
rootbound undo --run 1 --force; absent own; holds svc/target/c host
