. "$SCRIPTS/prelude.sh"

git init -q; for f in sed log lost; do seq 5 >$f; done; git add .; git -c user.name=U -c user.email=u@example.invalid commit -qm first
export GIT_{AUTHOR,COMMITTER}_NAME=U GIT_{AUTHOR,COMMITTER}_EMAIL=u@example.invalid
rootbound run --undo --name agent -- sleep infinity 2>"$OUT/agent" &
eventually rootbound exec agent -- true
agent() { rootbound exec agent -- sh -ec "$1"; }
agent 'sed -i s/1/agent/ sed; echo agent >>log; echo agent >>lost; echo agent >made'
sed -i s/5/host/ sed; echo host >>log; echo host >>lost
agent 'git checkout -q lost'
rootbound stop agent
git stash -qu; git stash pop -q

prints $'changed file log\nchanged file lost\nadded file made\nchanged file sed' changes log lost made sed
prints $'+agent\n-1\n+agent' eval 'rootbound changes log sed | grep "^[-+][^-+]"'
after=$(tree)
rootbound undo log lost made sed
holds sed "$(seq 4; echo host)"; for f in log lost; do holds $f "$(seq 5; echo host)"; done; absent made
rootbound undo; is "$after"

# A redo is merged like any run.
rootbound undo --run 1 sed; sed -i s/3/later/ sed
rootbound undo; holds sed $'agent\n2\nlater\n4\nhost'
