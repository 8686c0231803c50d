. "$SCRIPTS/prelude.sh"

program ~/private/deploy 'echo secret'
mkdir -p bin ~/.local/bin; PATH=$SRC/bin:~/.local/bin:$PATH
ln -s ~/private/deploy bin/planted; ln -s "$SRC/bin/planted" ~/.local/bin/through
program bin/wrapper 'true' '#!'"$HOME"/private/deploy
for command in planted through wrapper; do
    # shellcheck disable=SC2154 # `with_both_homes` sets `home`.
    fails rootbound run "${home[@]}" -- $command
    [[ $output != *secret* ]]
done
inside "absent $HOME/private/deploy"

# The same, left by a run in another project.
put ~/private/notes secret; mkdir -p ~/private/.venv/bin; PATH=~/private/.venv/bin:$PATH
touch ~/private/.venv/pyvenv.cfg; ln -s .. ~/private/.venv/include
program ~/private/script true '#!'"$HOME"/private/deploy; ln -s ../../script ~/private/.venv/bin
inside "absent $HOME/private/notes $HOME/private/deploy"
