. "$SCRIPTS/prelude.sh"

mkdir -p ~/.local/bin; PATH=~/.local/bin:$PATH
program ~/Downloads/tool 'echo linked'; put ~/Downloads/taxes secret
ln -s ~/Downloads/tool ~/hop; ln -s ~/hop ~/.local/bin/tool
ln -s ~/Downloads/taxes ~/.local/bin/data; ln -s ~/Downloads ~/.local/bin/dir
inside "prints linked tool; absent $HOME/Downloads/taxes"

# A venv that was made right in a project, and a script elsewhere that names its interpreter.
python3 -m venv --without-pip ~/other; put ~/other/notes secret
put "$(echo ~/other/lib/python3*)/site-packages/mine.py" 'print("venv")'
program ~/scripts/py 'import mine' '#!'"$HOME"/other/bin/python; put ~/scripts/neighbour secret
# shellcheck disable=SC2154 # `with_both_homes` sets `home`.
prints venv rootbound run "${home[@]}" -- ~/scripts/py
ln -s ~/scripts/py ~/.local/bin
inside "prints venv py; absent $HOME/other/notes $HOME/scripts/neighbour"
