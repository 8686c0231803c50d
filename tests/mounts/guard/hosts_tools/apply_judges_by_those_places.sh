. "$SCRIPTS/prelude.sh"

repository .
program .git/hooks/pre-commit
git remote add origin https://example.com/a
git config core.hooksPath tools/hooks
mkdir -p vendor/old
put vendor/old/.envrc x
rootbound run --preset none --overlay "$OUT/overlay" -- sh -ec '
  mkdir -p tools/hooks vendor/app; echo x >tools/hooks/pre-commit; git config remote.origin.mirror true
  chmod 700 .git/hooks; echo x >vendor/app/.envrc; ln -s vendor/app app; ln -s vendor/old old'
exits 1 rootbound apply --preset agent "$OUT/overlay"
for path in tools/hooks/pre-commit .git/config .git/hooks vendor/app/.envrc old; do
  contains "$output" "$path: "
done
absent tools app
rootbound run --preset none --overlay "$OUT/second" -- sh -ec 'git remote remove origin; echo x >origin'
exits 1 rootbound apply --preset agent "$OUT/second"
contains "$output" "origin: "
