. "$SCRIPTS/prelude.sh"

# Builds the test's networks, as root, and becomes `world.py` in the far one.
cd "$OUT" || exit
prints "" ip -o address
touch far
unshare --net=far ip link set lo up
ip link add near type veth peer name far netns "$OUT/far"
ip -batch - <<END
link set lo up
link set near up
address add 10.7.0.1/24 dev near
address add 198.51.100.1/24 dev near
address add 2001:db8:1::1/64 dev near nodad
route add default via 10.7.0.2
route add default via 2001:db8:1::2
END
nsenter --net=far ip -batch - <<END
link set far up
address add 10.7.0.2/24 dev far
address add 198.51.100.2/24 dev far
address add 2001:db8:1::2/64 dev far nodad
address add 203.0.113.10/32 dev far
address add 203.0.113.66/32 dev far
address add 2001:db8:9::10/128 dev far nodad
END

# The test's own mount namespace gets this network's resolver, and an account that ssh can use.
put resolv.conf $'nameserver 10.7.0.2\nsearch lan.test'
put hosts $'127.0.0.1 localhost\n::1 localhost\n203.0.113.10 pinned.test'
put nsswitch.conf $'passwd: files\ngroup: files\nhosts: files dns'
sed "/:65534:65534:/c tester:x:65534:65534::$HOME:/bin/sh" /etc/passwd >passwd
for file in resolv.conf hosts nsswitch.conf passwd; do mount --bind $file /etc/$file; done

mkdir -m 777 www
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key.pem -out cert.pem \
  -addext subjectAltName=DNS:good.test,DNS:evil.test,DNS:six.test 2>/dev/null
exec nsenter --net=far python3 world.py
