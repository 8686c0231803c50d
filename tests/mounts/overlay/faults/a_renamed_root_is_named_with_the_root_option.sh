. "$SCRIPTS/prelude.sh"

cd "$SCRATCH"; mv src renamed
for command in diff apply; do exits 2 rootbound $command over; contains "$output" "with --root"; done
exits 2 rootbound mount --overlay over "$OUT" "$MNT"

# It is known by its inode, even if something else has taken its place.
mkdir src
exits 2 rootbound apply over --root "$OUT"; contains "$output" "was made for another root"
contains "$(rootbound diff over --root renamed)" $'\n base\n+mine'
rootbound discard over --root renamed g
rootbound apply over --root renamed
prints $'base\nmine\nbase' cat renamed/{f,g}
rootbound mount --overlay over renamed "$MNT"; put "$MNT/h" later; rootbound unmount "$MNT"

# An overlay of the first release has no inode on record.
python3 -c 'import json; m = json.load(open("over/overlay.json")); del m["root_inode"]; json.dump(m, open("over/overlay.json", "w"))'
mv renamed again
rootbound apply over --root again
holds again/h later; prints "" ls -A src
