. "$SCRIPTS/prelude.sh"

repository .
program .git/hooks/pre-commit
inside 'rm -r .git/hooks; mkdir -m 600 .git/hooks'
prints 755 stat -c %a .git/hooks
rootbound held drop
lands 'chmod 700 .git/hooks; chmod 755 .git/hooks'
inside 'chmod 700 .git/hooks; ls .git/hooks/pre-commit'
contains "$(rootbound held diff)" 700
rootbound held accept
prints 700 stat -c %a .git/hooks
lands true
