. "$SCRIPTS/prelude.sh"

git config user.name "A B"
prints "A B" git config user.name
git remote add six 'ssh://[::1]/repo'
for key in core.{fsmonitor,hooksPath,pager,sshCommand,worktree} alias.st include.path filter.x.clean; do
    refused EPERM git config "$key" x
    logged "it changes ${key,,}"
done
refused EPERM git config --unset core.pager
refused EPERM git remote add helper "ext::sh -c x"
refused EPERM git remote set-url six /elsewhere
refused EPERM git config remote.six.promisor true
refused EPERM git config remote.--upload-pack=./m.promisor true
refused EPERM git config extensions.refStorage "files://$OUT"
refused EPERM rm -f .git/config
refused EPERM chmod 666 .git/config
absent .git/config.lock
