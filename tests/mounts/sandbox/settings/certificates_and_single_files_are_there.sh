. "$SCRIPTS/prelude.sh"

mkdir ~/certs; put ~/certs/ca.pem public; put ~/certs/both.pem 'BEGIN PRIVATE KEY'; put ~/certs/other private
SSL_CERT_FILE=~/certs/ca.pem inside "holds \$SSL_CERT_FILE public; absent $HOME/certs/other"
SSL_CERT_FILE=~/certs/both.pem SSL_CERT_DIR=~/certs exits 0 inside "absent $HOME/certs/both.pem"
contains "$output" 'what SSL_CERT_DIR names, what SSL_CERT_FILE names'
ln -s ~/certs/other planted
SSL_CERT_FILE=$SRC/planted inside "absent $HOME/certs/other"

inside --add-ro ../out/canary 'holds ../out/canary outside; refused EROFS put ../out/canary x'
touch f
exits 2 rootbound run --add-ro f -- true
exits 2 rootbound run --add-ro planted -- true
exits 2 rootbound run --add-ro /proc/self/environ -- true
exits 2 rootbound run --add ../out/canary -- true
