. "$SCRIPTS/prelude.sh"

repository .
chmod 755 .
lands 'rm -r .git/hooks; umask 0; mkdir .git/hooks .github ready'
prints $'775\n775\n777' stat -c %a .git/hooks .github ready
fails inside 'rmdir .git/hooks; rename ready .git/hooks'
fails inside 'chmod 777 .'
prints 755 stat -c %a .
mkdir .vscode
put .vscode/settings.json '{}'
lands 'chmod -R u+w .'
