. "$SCRIPTS/prelude.sh"

list=(--allow-host={good,six}.test{,:7000})
for port in 3128 1080; do eventually socat -u /dev/null TCP:10.7.0.2:$port; done
git config --global http.proxy http://10.7.0.2:3128
put ~/.npmrc https-proxy=http://10.7.0.2:3128
work='PYTHONPATH=$OUT python3 shapes.py
    gets 203.0.113.10 http://good.test; gets 203.0.113.10 https://good.test; blocked https://evil.test
    prints 203.0.113.10 curl -fsS --noproxy "*" -H "Host: evil.test" http://good.test
    prints 203.0.113.10 curl -fsS --noproxy "*" --request-target http://evil.test/ http://good.test
    exits 1 grep -r "hunte[r]2\|10\.7\.0\.[2]:" ~ <(env) <(curl -sS http://good.test/headers)'
http_proxy=http://me:hunter2@10.7.0.2:3128 HTTPS_PROXY=me:hunter2@lan.test:3128 exits 0 net "${list[@]}" "$work"
contains "$output" 'here: git http.proxy, npm https-proxy'
ALL_PROXY=socks5h://me:hunter2@10.7.0.2 net "${list[@]}" "${work/--request-target/-e}"
unseen evil

export http_proxy=http://me:wrong@10.7.0.2:3128 https_proxy=http://me:wrong@10.7.0.2:3128
no_proxy=lan.test net --network public --allow-host 10.7.0.2:80 '
    gets 10.7.0.2 http://lan.test
    fails py "tunnel(\"good.test\", 443)"; contains "$output" "your proxy answers 40"
    fails py "tunnel(\"198.51.100.2\", 443)"; contains "$output" "local network"
    fails py "tunnel(\"0xa070002\", 443)"; contains "$output" "400 this is"'
