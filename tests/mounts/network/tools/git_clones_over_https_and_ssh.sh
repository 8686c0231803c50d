. "$SCRIPTS/prelude.sh"

export SSH_AUTH_SOCK=$OUT/agent
ssh-agent -Da "$SSH_AUTH_SOCK" >/dev/null &
eventually ssh-add -q ~/.ssh/key
eventually ssh -F none good.test true
for flags in '' '--home kept --hold'; do
    # shellcheck disable=SC2086 # It is a list of flags.
    net $flags --allow-host good.test --socket "$SSH_AUTH_SOCK" '
        git clone -q https://good.test/repo/.git by-https
        git clone -q "good.test:$OUT/www/repo" by-ssh
        git -C by-ssh push -q origin HEAD:pushed
        fails git clone https://evil.test/repo/.git other; fails git clone "evil.test:$OUT/www/repo" other
        rm -rf by-*'
done
git -C "$OUT/www/repo" rev-parse --verify -q pushed
unseen 'evil|\.66'
