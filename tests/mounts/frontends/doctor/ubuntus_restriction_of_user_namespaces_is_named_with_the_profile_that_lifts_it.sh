. "$SCRIPTS/prelude.sh"

# A user namespace in which no further one can be made, and whose only sysctl of interest is Ubuntu's.
restricted=(unshare --map-root-user --mount sh -ec '
    echo 0 >/proc/sys/user/max_user_namespaces
    mount -t tmpfs tmpfs /proc/sys; mkdir /proc/sys/kernel
    echo 65534 | tee /proc/sys/kernel/overflowuid >/proc/sys/kernel/overflowgid
    echo "$0" >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
    exec "$@"')
doctor 0 "${restricted[@]}" 1
says user-namespaces note 'apparmor_parser -r /etc/apparmor.d/rootbound'
says bubblewrap note 'apparmor_parser -r /etc/apparmor.d/rootbound'
exits 3 as_uid 65534 "${restricted[@]}" 1 "$ROOTBOUND" run -- true
contains "$output" 'AppArmor keeps user namespaces from programs without a profile'

doctor 0 "${restricted[@]}" 0
says user-namespaces note 'security profile of this container'
