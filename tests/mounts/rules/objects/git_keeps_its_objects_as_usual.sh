. "$SCRIPTS/prelude.sh"

quiet() { exits 0 "$@"; same "$output" ""; }
head -c 300k /dev/urandom >large; quiet git add large; quiet git commit -qm large
quiet git -c core.fsync=loose-object -c core.fsyncMethod=batch add -A
quiet git -c fetch.unpackLimit=1 -c fetch.writeCommitGraph=true fetch -q ~/evil main
quiet git clone -q --local . linked; quiet git clone -q --no-hardlinks . copied; quiet git clone -q --no-local . packed
packs=(linked/.git/objects/pack/*.pack); test "$SRC/${packs[0]#linked/}" -ef "$SRC/${packs[0]}"
quiet git init -q --bare --shared bare.git
quiet git push -q bare.git HEAD~:refs/heads/main
quiet git -C bare.git gc -q
quiet git push -q --receive-pack='git -c receive.unpackLimit=1 receive-pack' bare.git main
quiet git gc -q --cruft; quiet git repack -qadb; quiet git repack -qd --geometric=2 --write-midx; quiet git prune
for task in commit-graph loose-objects incremental-repack; do quiet git maintenance run --quiet --task=$task; done
quiet git fsck --no-dangling
git reset -q --hard HEAD~
