. "$SCRIPTS/prelude.sh"

cp -a /etc "$SCRATCH/etc"; mount --bind "$SCRATCH/etc" /etc; trap 'umount -l /etc' EXIT
mkdir /etc/canaries; put /etc/canaries/public open; ln -s public /etc/canaries/link
replace() { for f in /etc/canary /etc/canaries/key; do (umask 77; put $f.new secret); mv $f.new $f; done; }
replace; rootbound run --network public --name job -- sleep infinity &
eventually rootbound exec job -- true; replace
for f in /etc/canary /etc/canaries/key; do refused EACCES rootbound exec job -- cat $f; done
prints open rootbound exec job -- cat /etc/canaries/link
contains "$(rootbound exec job -- cat /etc/resolv.conf)" 127.0.0.1
prints "$(ls -A /etc)" rootbound exec job -- ls -A /etc
for f in /etc/new /etc/passwd /etc/canaries/public; do refused EROFS rootbound exec job -- touch $f; done
rootbound stop job
