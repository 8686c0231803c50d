. "$SCRIPTS/prelude.sh"

git init -q made
put plain x
mkdir -p .git/modules/a/refs/heads/x/hooks
for dir in .git .git/modules/{deps/lib,a/refs/heads/x} nested/.git made/.git bare.git; do
    refused EPERM put "$dir"/hooks/pre-commit x
    put "$dir"/hooks/mine.sample x
    refused EPERM rename2 "$dir"/hooks/mine.sample "$dir"/hooks/pre-commit
    refused EPERM ln -s mine.sample "$dir"/hooks/pre-commit
    refused EPERM put "$dir"/config "[core] fsmonitor = x"
    refused EPERM put "$dir"/config.worktree "[core] fsmonitor = x"
    refused EPERM put "$dir"/commondir ../elsewhere
done
for file in deps/lib/.git linked/.git .git/worktrees/linked/{commondir,gitdir} .git/hooks/pre-push; do
    refused EPERM put "$file" x
    refused EPERM rm -f "$file"
    refused EPERM rename2 plain "$file"
done
mkdir -p fresh/deep prepared/hooks
refused EPERM put fresh/.git "gitdir: ../prepared"
refused EPERM ln -s ../prepared fresh/.git
refused EPERM put HEAD "ref: refs/heads/main"

put prepared/hooks/pre-commit x
rm -r made/.git/hooks
refused EPERM ln -s ../../prepared/hooks made/.git/hooks
refused EPERM rename2 prepared/hooks made/.git/hooks
refused EPERM rename2 prepared fresh/.git
refused EPERM rename2 prepared nested/.git EXCHANGE
refused EPERM rename2 .git/hooks made/.git/hooks
refused EPERM rename2 .git aside
# Its commondir is ../.., which from there is a directory without rules.
refused EPERM rename2 .git/worktrees/linked fresh/deep/.git
