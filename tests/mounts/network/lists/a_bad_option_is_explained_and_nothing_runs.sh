. "$SCRIPTS/prelude.sh"

says() { exits 2 rootbound run "${@:2}" -- touch ran; contains "$output" "$1"; }
says 'write the host alone' --allow-host https://good.test/
says 'one host' --allow-host good.test,six.test
says '--network public' --allow-host '*'
says xn-- --allow-host bücher.test
for entry in '' .good.test 'go*.test' good.test:0 good.test:65536 good.test:https 10.1 10.0.0.0/33; do
    says 'expected HOST[:PORT]' --allow-host "$entry"
done
says 1024 --publish 8080:80
says 'both --host-port and --publish' --publish 3000 --host-port 3000
says 'not a socket' --socket "$OUT/canary"
says 'SSH_AUTH_SOCK: that is not set' --socket '$SSH_AUTH_SOCK'
https_proxy=https://me:hunter2@lan.test says 'https_proxy names no proxy' --network public
[[ $output != *hunter2* ]]
absent ran
exits 0 rootbound run --network host --allow-host good.test -- true; contains "$output" 'limits nothing'
eventually nothing_left
