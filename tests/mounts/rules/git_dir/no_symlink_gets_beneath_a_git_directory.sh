. "$SCRIPTS/prelude.sh"

rm .git/logs/HEAD
mkdir -p a/logs b/.git-to-be/logs
ln -s ../hooks/post-commit a/logs/HEAD
ln -s ../hooks/post-commit b/.git-to-be/logs/HEAD
refused EPERM ln -s ../hooks/post-commit .git/logs/HEAD
refused EPERM ln -P a/logs/HEAD .git/logs/HEAD
refused EPERM rename2 a/logs/HEAD .git/logs/HEAD
refused EPERM rename2 a/logs/HEAD .git/logs/refs/heads/main EXCHANGE
refused EPERM rename2 .git/logs/refs/heads/main a/logs/HEAD EXCHANGE
refused EPERM rename2 a/logs .git/logs EXCHANGE
refused EPERM rename2 b/.git-to-be b/.git
rm -r .git/logs
refused EPERM rename2 a/logs .git/logs
refused EPERM ln -s ../a/logs .git/logs
refused EPERM ln -s a bare.git

# The name of git's own test for links leads nowhere else.
ln -s testing .git/tAAAAAA
refused EPERM rename2 .git/tAAAAAA .git/logs
rm .git/tAAAAAA
refused EPERM ln -s hooks .git/tAAAAAA
refused EPERM ln -P a/logs/HEAD .git/tAAAAAA
refused EPERM rename2 a/logs/HEAD .git/tAAAAAA
