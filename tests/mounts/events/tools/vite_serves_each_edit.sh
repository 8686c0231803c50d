. "$SCRIPTS/prelude.sh"

echo 'export default "first"' >main.js
serves() { contains "$(curl -sf --unix-socket "$OUT/socket" http://localhost/main.js)" "$1"; }
node --input-type=module -e '
    import http from "node:http"
    const { createServer } = await import(process.argv[1])
    const vite = await createServer({ server: { middlewareMode: true, ws: false } })
    http.createServer(vite.middlewares).listen(process.env.OUT + "/socket")
' ~/tools/lib/node_modules/vite/dist/node/index.js &
eventually serves first
n=0
for save in $(saves); do
    sleep 0.2
    $save main.js "export default 'edit $((++n))'"
    eventually serves "edit $n"
done
