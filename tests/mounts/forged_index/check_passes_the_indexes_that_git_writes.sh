. "$SCRIPTS/prelude.sh"

for format in sha1 sha256; do for version in 2 4; do
    project --object-format=$format; git update-index --index-version $version; finds
    touch .gitx ..a 'a\b' 'a:b' aux $'\xff' "dir/$(printf %0200d 1)" new; git add -N new; git add dir .gitx ..a a* $'\xff'
    git config index.threads 3; git update-index --force-write-index; grep -q IEOT .git/index; finds
    git config core.untrackedCache true; git config core.fsmonitor /bin/false; git status >/dev/null
    grep -q UNTR .git/index; grep -q FSMN .git/index; finds
    git config --unset core.fsmonitor; git commit -qam more

    git checkout -qb side; echo side >file; git commit -qam side
    git checkout -q -; echo main >file; git commit -qam main; fails git merge side; finds
    git commit -qam merged; grep -q REUC .git/index; finds

    git config splitIndex.maxPercentChange 100; git update-index --split-index; finds
    echo more | tee -a dir/{a,c} added >/dev/null; rm dir/b; git add -A; finds
    git update-index --no-split-index; git commit -qm split
    git sparse-checkout set --sparse-index dir; contains "$(git ls-files --sparse)" other/; finds
done; done

# Neither a branch nor a file is an index because of its name.
project; git branch index; touch index HEAD; finds
project; mv .git "$OUT/moved"; ln -s "$OUT/moved" .git; cd dir; finds
