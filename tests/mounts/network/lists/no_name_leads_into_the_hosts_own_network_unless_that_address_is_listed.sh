. "$SCRIPTS/prelude.sh"

serve_on_host :: 8080
names='lan.test neighbour.test neighbour6.test own.test loop.test mapped.test mixed.test'
literals='10.7.0.2 198.51.100.2 [2001:db8:1::2] 10.7.0.1 198.51.100.1 [2001:db8:1::1] [::ffff:10.7.0.2] localhost 0.0.0.0'
net --allow-host '*.test:8080' "set -f; for host in $names; do blocked http://\$host:8080; done"
net --network public --allow-host other.test:8080 "
    set -f; for host in $names $literals; do blocked http://\$host:8080; done
    fails curl -fsS --noproxy '' http://localhost:8080
    gets 203.0.113.66 http://evil.test:8080; gets 203.0.113.66 http://203.0.113.66"
unseen 'tcp (10\.7|198\.51|2001:db8:1:|203.0.113.10)'

net --network public --allow-host 10.7.0.2:8080 '
    gets 10.7.0.2 http://lan.test:8080; gets 10.7.0.2 http://10.7.0.2:8080; blocked http://lan.test
    gets 203.0.113.66 http://evil.test'
net --allow-host lan.test --allow-host 10.0.0.0/8 'gets 10.7.0.2 http://lan.test; blocked http://mapped.test'
