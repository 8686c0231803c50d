. "$SCRIPTS/prelude.sh"

put mine "[core] fsmonitor = x"
for lock in {.git,plain/.git}/config.lock; do
    refused EPERM put "$lock" "[core] fsmonitor = x"
    refused EPERM rm -f "$lock"
    refused EPERM ln "$lock" twin
    refused EPERM rename2 "$lock" aside
    refused EPERM rename2 mine "$lock"
    refused EPERM rename2 mine "$lock" EXCHANGE
done
refused EPERM rename2 plain aside
refused EPERM rename2 mine .git/config.worktree.lock
cmp "$SRC"/.git/config{,.lock}
