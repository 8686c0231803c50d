. "$SCRIPTS/prelude.sh"

cd .vscode
put write inside; echo more >>append; truncate -s 2 cut; chmod 755 mode; rm gone; mv moved ../moved
put new.tmp new; mv new.tmp over; ln ../plain linked; ln -s ../plain link; put made made
cd ..
rm -r .idea .envrc; put .husky/pre-commit hook
holds .vscode/write inside; holds .vscode/append $'host\nmore'; holds .vscode/cut ho; test -x .vscode/mode
holds moved host; holds .vscode/over new; holds .vscode/linked plain; holds .vscode/link plain
absent .idea .envrc .vscode/{gone,moved}
prints "append cut link linked made mode over write" eval 'echo $(ls .vscode)'
prints .vscode/link find . -type l -printf %P
cp -a . "$SCRATCH/inside"
