. "$SCRIPTS/prelude.sh"

repository .
git init -q --bare b
git -C b config core.hooksPath hk
git remote add origin ./b
guarded b/hk/pre-receive
guarded .git/config 'git config --remove-section remote.origin'
fails inside 'rename .git x.git'
lands 'git remote rename origin backup; git push -q backup main; mv b/objects b/aside'
guarded b/hooks/pre-receive
