. "$SCRIPTS/prelude.sh"

# bubblewrap_with OPTIONS: puts a bwrap on PATH that knows only these.
real=$(command -v bwrap)
bubblewrap_with() {
    printf '%s\n' >"$SCRATCH/bin/bwrap" '#!/bin/bash' 'for word; do' '[[ $word == -- ]] && break' \
        "[[ \$word != --* || ' $* ' == *\" \${word#--} \"* ]] || { echo \"bwrap: Unknown option \$word\" >&2; exit 1; }" \
        'done' "exec $real \"\$@\""
    chmod +x "$SCRATCH/bin/bwrap"
}
old=(unshare-{user,ipc,pid,net,uts,cgroup-try,all} chdir {,dev-,ro-}bind{,-try} remount-ro proc dev tmpfs dir file
    {,ro-}bind-data symlink seccomp new-session die-with-parent cap-drop)
bubblewrap_with "${old[@]}" as-pid-1
inside 'prints "1777 1777 700" echo $(stat -c %a /tmp /var/tmp ~)'
contains "$(rootbound doctor)" 'it can start a sandbox'

bubblewrap_with "${old[@]}"
exits 3 inside true
contains "$output" 'install bubblewrap 0.4.1 or later'
contains "$(rootbound doctor)" 'install bubblewrap 0.4.1 or later'
