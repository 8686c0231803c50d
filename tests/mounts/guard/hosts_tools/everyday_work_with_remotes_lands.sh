. "$SCRIPTS/prelude.sh"

clone_with_remote
git branch earlier
git -C "$OUT/origin" branch theirs main
git -C "$OUT/origin" update-ref refs/pull/1/head main
git config --global url."$OUT/origin".insteadOf https://example.com/fork
hold+=(--add "$OUT")
lands 'git fetch -q; git switch -q --track origin/theirs; git push -qu origin earlier
  git remote add fork https://example.com/fork; git switch -qc feature --track origin/main; git push -qu fork feature
  git fetch -q origin refs/pull/1/head:patch; git switch -q patch
  for key in remote pushRemote; do git config branch.patch.$key https://example.com/fork; done
  git config branch.patch.merge refs/heads/patch; git config remote.origin.gh-resolved base
  git remote rename origin upstream; git branch -D theirs; git clone -q https://example.com/fork inner'
lands 'git remote add own https://example.com/typo; git remote set-url own https://example.com/right
  git config --add remote.own.fetch "+refs/merge-requests/*/head:refs/merge-requests/*"'
prints fork git config branch.feature.remote
prints upstream git config branch.main.remote
lands 'rm -rf inner; git clone -q https://example.com/fork inner'
exits 0 inside 'git clone -q . copy; git -C copy pull -q; git clone -q --mirror . mirror.git; rm -rf copy mirror.git'
[[ $output != *"rootbound: held"* ]]
