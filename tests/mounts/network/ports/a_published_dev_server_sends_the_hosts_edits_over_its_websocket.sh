. "$SCRIPTS/prelude.sh"

put index.html '<script type="module" src="/main.js"></script>'
put main.js 'import.meta.hot.accept(); "first"'
PATH=~/tools/bin:$PATH rootbound run --publish 5173 --name dev -- vite &
serves() { contains "$(curl -fsg "http://$1:5173/main.js")" "$2"; }
eventually serves 127.0.0.1 first; serves '[::1]' first
fails curl -fsS http://10.7.0.1:5173
exits 4 rootbound run --publish 5173 -- true; contains "$output" 'cannot publish port 5173'

node --experimental-websocket -e '
    new WebSocket("ws://localhost:5173", "vite-hmr").onmessage = ({ data }) => console.log(data)' >"$OUT/heard" &
eventually grep -q connected "$OUT/heard"
sed -i s/first/second/ main.js
eventually grep -q js-update "$OUT/heard"
serves localhost second
rootbound stop dev

# The port is free at once, and can lead to another.
live --publish 5173:8000 --allow-host good.test:8000
fails curl -fsS http://localhost:5173
there 'python3 -m http.server -b ::1 8000 &>/dev/null &'
eventually serves 127.0.0.1 second
