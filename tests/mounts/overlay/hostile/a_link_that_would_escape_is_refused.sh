. "$SCRIPTS/prelude.sh"

ln -s . "$OVER/upper/self"
sed -i "s|\"allow_link_to\": \[\]|\"allow_link_to\": [\"$OUT\"]|" "$OVER/overlay.json"
grep -F "$OUT" "$OVER/overlay.json"
for target in ../out/canary "$OUT/canary" d/../../out self/../out hosts/canary ../out; do
  ln -sfn "$target" "$OVER/upper/link"
  declines "refused: link: its target $target" --force
done

# The host's link may move, and then leads out from a name that the root does not have yet.
cd "$OVER/upper"
mknod hosts c 0 0; ln -s ../out moved; ln -sfn moved/canary link
declines "refused: link: its target moved/canary" --force
contains "$output" "because of 1 refusal"
