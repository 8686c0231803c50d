. "$SCRIPTS/prelude.sh"

mkdir -p m/n other
touch file
ln -s ../../x m/n/l
before=$(find "$STORE" -printf '%p %y %i\n' | sort)
refused EPERM mv m/n n
refused EPERM mv m/n/l m/l
refused EPERM ln -P m/n/l m/l
refused EPERM rename2 m/n other
refused EPERM rename2 m/n n NOREPLACE
refused EPERM rename2 m/n other EXCHANGE
refused EPERM rename2 other m/n EXCHANGE
refused EPERM rename2 m/n/l file EXCHANGE
refused EPERM rename2 file m/n/l EXCHANGE
same "$(find "$STORE" -printf '%p %y %i\n' | sort)" "$before"
prints ../../x readlink m/n/l
