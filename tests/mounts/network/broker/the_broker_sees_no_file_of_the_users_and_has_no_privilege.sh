. "$SCRIPTS/prelude.sh"

eventually test -e up; broker=$(pgrep -x rootbound-net --ns $$ --nslist net)
view=/proc/$broker/root
test -d "$view/."
absent "$view$SCRATCH" "$view"/{home,root,tmp,opt,usr/bin,var/lib}
fails touch "$view/new"
fails touch "$view/etc/new"
[[ ! -f $view/etc/shadow || $(stat -c %u "$SRC") != 0 ]]
variables=$(tr '\0' '\n' <"/proc/$broker/environ")
exits 1 grep -vE '^(PWD=|$)' <<<"$variables"
for line in 'CapPrm:.0*$' 'NoNewPrivs:.1' 'Seccomp:.2'; do grep -q "$line" /proc/"$broker"/status; done
for namespace in user mnt pid ipc; do
    its=$(readlink "/proc/$broker/ns/$namespace")
    [[ $its != "$(readlink /proc/$$/ns/$namespace)" ]]
done
descriptors=$(readlink "/proc/$broker"/fd/*)
exits 1 grep -vE '^(socket|pipe|anon_inode):|^/dev/null' <<<"$descriptors"
