. "$SCRIPTS/prelude.sh"

mv d e
(cd "$SRC"; for file in d/secret d/sub/secret d/fixed; do put $file password; done
 touch -d yesterday d/secret d/sub/secret; git add d)
cp "$(command -v bash)" "$OUT/git"
for file in e/secret e/sub/secret; do
    fails git diff --no-index /dev/null $file
    [[ $output != *password* ]]
    fails "$OUT/git" -c "read -r <$file"
    absent $file
done
refused ENOENT,EACCES,EPERM python3 -c 'import os; open("/proc/self/comm", "w").write("git"); os.rename("e/secret", "out")'
holds e/fixed password
refused EPERM put e/fixed x
