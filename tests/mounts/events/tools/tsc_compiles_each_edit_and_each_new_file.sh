. "$SCRIPTS/prelude.sh"

mkdir src
echo '{"compilerOptions": {"rootDir": "src", "outDir": "out", "lib": ["es5"], "types": []}}' >tsconfig.json
echo 'export default "first"' >src/main.ts
~/tools/bin/tsc --watch >"$OUT/log" &
PATIENCE=$((PATIENCE * 3)) eventually grep -q Watching "$OUT/log"
n=0
for save in $(saves); do
    $save src/main.ts "export default 'edit $((++n))'"
    eventually grep -q "edit $n" out/main.js
done
mkdir "$SRC/src/more"
in_place src/more/new.ts "export default 1"
eventually test -e out/more/new.js
