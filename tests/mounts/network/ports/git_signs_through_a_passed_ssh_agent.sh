. "$SCRIPTS/prelude.sh"

mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/key
export SSH_AUTH_SOCK=$OUT/agent
ssh-agent -Da "$SSH_AUTH_SOCK" >/dev/null &
eventually ssh-add -q ~/.ssh/key
put "$OUT/signers" "test@example.com $(<~/.ssh/key.pub)"
git config --global gpg.format ssh; git config --global commit.gpgSign true
signature() { git -c gpg.ssh.allowedSignersFile="$OUT/signers" log -1 --format=%G?; }
git init -q
printf 'version = 1\nsocket = "$SSH_AUTH_SOCK"\n' >"$OUT/policy"
# shellcheck disable=SC2088 # Git expands the tilde.
for key in '~/.ssh/key' ~/.ssh/key.pub "key::$(<~/.ssh/key.pub)"; do
    git config --global user.signingKey "$key"
    inside --socket "$SSH_AUTH_SOCK" --no-network 'git commit -qS --allow-empty -m one; absent ~/.ssh/key'
    prints G signature
done
SHELL=/bin/sh rootbound agent shell --policy "$OUT/policy" -- -c 'git commit -q --allow-empty -m two'
prints G signature
git config user.signingKey ~/.ssh/key.pub
inside --socket "$SSH_AUTH_SOCK" 'git commit -q --allow-empty -m unsigned'
git config --unset user.signingKey; ssh-add -qD
inside --socket "$SSH_AUTH_SOCK" 'git commit -q --allow-empty -m unsigned'
inside --env SSH_AUTH_SOCK 'fails ssh-add -l; fails git commit -qS --allow-empty -m no'
