. "$SCRIPTS/prelude.sh"

echo 'someone:x:4321:4321::/nonexistent:/bin/sh' >>/etc/passwd
chown -R 4321 "$SRC" "$HOME" "$ROOTBOUND_RUNTIME_DIR"
rm -r /etc/ssh; mkdir -p /etc/ssh/ssh_config.d '/etc/crypto policy'; cd /etc/ssh
put ssh_config 'Include /etc/ssh/ssh_config.d/*.conf'
printf '%s\n' 'Port 2222' '  include = relative "/etc/crypto policy/ssh" # both' >ssh_config.d/a.conf
put relative 'User alice'
put '/etc/crypto policy/ssh' 'HostName policy.invalid'
put /etc/linked 'ConnectTimeout 7'
ln -s /etc/linked ssh_config.d/b.conf
cd "$SRC"
run() { as_uid 4321 rootbound run -- "$@"; }
exits 0 run ssh -G x
for setting in 'port 2222' 'user alice' 'hostname policy.invalid' 'connecttimeout 7'; do
    contains "$output" "$setting"
done
refused EROFS run sh -c 'echo >>/etc/linked'
prints $'0\n1\n2\n3' run ls /proc/self/fd

# What ssh refuses on the host, it refuses here. What is covered stays so, and a loop is left to ssh.
chmod 666 /etc/linked
fails run ssh -G x
contains "$output" 'Bad owner or permissions'
chmod 640 /etc/linked; chgrp 4321 /etc/linked
put /etc/ssh/relative 'Include ssh_config'
refused EACCES run cat /etc/linked
