. "$SCRIPTS/prelude.sh"

serve_on_host 127.0.0.1 5432
put "$SCRATCH/bin/claude" $'#!/bin/sh\nfor url; do curl -fs $url || printf no; echo; done | xargs'
chmod +x "$SCRATCH/bin/claude"
urls=(http://good.test http://evil.test http://lan.test:8080 http://localhost:5432)
reaches() { prints "$1" rootbound "${@:2}" "${urls[@]}"; }
reaches '203.0.113.10 203.0.113.66 10.7.0.2 host' run -- claude
reaches '203.0.113.10 203.0.113.66 10.7.0.2 host' agent claude --network host --
reaches 'no no no host' run --host-port 5432 -- claude
printf 'version = 1\nallow-host = []\n' >"$OUT/empty"
reaches 'no no no no' run --policy "$OUT/empty" -- claude
reaches 'no no no no' agent claude --policy "$OUT/empty" --
reaches 'no no no no' run --publish 3000 -- claude
reaches 'no no no no' run --network none --allow-host good.test -- claude
reaches 'no no no no' agent claude --no-network --network public --
reaches '203.0.113.10 203.0.113.66 no no' agent claude --
reaches '203.0.113.10 203.0.113.66 no host' agent claude --host-port 5432 --
ANTHROPIC_BASE_URL=http://127.0.0.1:5432/v1 reaches '203.0.113.10 203.0.113.66 no host' agent claude --
reaches '203.0.113.10 no 10.7.0.2 no' agent claude --allow-host good.test --env ANTHROPIC_BASE_URL=http://lan.test:8080 --
rootbound agent claude --show >"$OUT/policy"
reaches '203.0.113.10 no no no' run --policy "$OUT/policy" --allow-host good.test -- claude

# Only this network's own name server is asked for the model's host, and knows none.
unseen anthropic
rootbound agent claude --allow-host good.test -- https://api.anthropic.com
grep -q 'lookup api.anthropic.com' "$OUT/seen"
ANTHROPIC_BASE_URL='hunter2 x' exits 2 rootbound agent claude
contains "$output" ANTHROPIC_BASE_URL; [[ $output != *hunter2* ]]
