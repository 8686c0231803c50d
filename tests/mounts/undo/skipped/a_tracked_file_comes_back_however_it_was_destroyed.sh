. "$SCRIPTS/prelude.sh"

repository .; inside 'put good work'; before=$(sources)
inside 'put src/target/c new; put src/target/built new'; prints 'changed file src/target/c' changes
rootbound undo; prints 'changed file src/target/c' changes; holds src/target/built new
for script in \
  'sed -i s/t/T/ src/target/c' \
  'git rm -q --cached src/target/c; git commit -qm untracked; put src/target/c new' \
  'mv src lib; put lib/target/c new' \
  'mv src/target/c src/target/d; put src/target/d new' \
  'mv src/target out; put out/c new' \
  'rm -rf .git; rm -r src' \
  'rm -r src/target; git checkout -q .; put src/target/c new'; do
  inside "$script"; rootbound undo; prints "$before" sources
done
git update-index --index-version 4 --split-index
inside 'rm src/target/c'; rootbound undo; prints "$before" sources
