. "$SCRIPTS/prelude.sh"

setting /etc/fuse.conf '#user_allow_other'
setting /proc/sys/fs/inotify/max_user_watches 100
mkdir few
ln -s "$(command -v fusermount3)" few/
doctor 0 env PATH="$SRC/few"
says user_allow_other note /etc/fuse.conf
says watch-limits note max_user_watches
says passthrough note 'as root'
says bubblewrap note 'install the bubblewrap'

setting /etc/fuse.conf user_allow_other
doctor 0
says user_allow_other ok

# This limit belongs to the new user namespace.
doctor 0 unshare --map-root-user --mount sh -ec 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"' -
says user-namespaces note user.max_user_namespaces
says bubblewrap note 'user namespaces'
