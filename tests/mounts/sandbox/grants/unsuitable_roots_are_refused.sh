. "$SCRIPTS/prelude.sh"

for dir in / ~ "$SCRATCH"; do
    cd "$dir"; exits 2 inside true; contains "$output" "implicit root"
done
cd "$SRC"; ln -s src ../link
exits 2 inside "$OUT/canary" true
for dir in / /proc /dev ../missing ../link; do
    exits 2 inside "$dir" true
    exits 2 inside --add-ro "$dir" true
done
inside ~ 'touch ~/named'; [[ -f ~/named ]]
HOME=/nonexistent inside 'touch ~/f'
odd=$SCRATCH/$'a, \xff\n'; mkdir "$odd"; inside "$odd" 'touch f'; [[ -f $odd/f ]]
eventually nothing_left
