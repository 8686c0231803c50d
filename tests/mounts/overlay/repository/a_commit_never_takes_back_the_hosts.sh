. "$SCRIPTS/prelude.sh"

over over 'put staged x; git add staged'; commit h
over over 'git commit -qm staged; prints "staged h first" log; clean'
apply over; holds h h; clean

# While it is mounted, and where the host commits to a file that the overlay has too.
over over 'put live x; git add live; (cd "$SRC"; commit i); git commit -qm live; prints live git show --format= --name-only'
apply over --branch live
over over 'sed -i 2s/2/two/ long'; sed -i 39s/39/host/ long; git commit -qam host
over over 'git commit -qam two; prints 1 eval "git show --format= | grep -c \"^-[0-9h]\""'
apply over --branch two; git merge -q --no-edit two live; holds long "$(seq 40 | sed '2s/2/two/; 39s/39/host/')"

# An overlay that has done nothing follows the host anywhere.
over over true; git checkout -q old; over over 'prints old git branch --show-current; clean'
rm -rf .git; empty over; over over 'absent .git'
