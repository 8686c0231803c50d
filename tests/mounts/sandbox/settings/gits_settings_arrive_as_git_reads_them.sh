. "$SCRIPTS/prelude.sh"

cat >>~/.gitconfig <<'END'
[alias]
    odd = "!f() { echo \"a\\b\";\n echo '#;' HEAD@{1}..@{u}; git push -u origin a:b; }; f"
    lg = log --pretty=format:'%an <%ae>' --author=me
[diff "a \"b\\.c"]
    binary
[url "https://example.com/"]
    insteadOf = git@example.com:
    insteadOf = ex:
[interactive]
    singleKey = true
[commit]
    gpgSign = false
END
printf '[user]\nname = caf\351\n' >>~/.gitconfig
# shellcheck disable=SC2154 # `with_both_homes` sets `home`.
exits 0 rootbound run "${home[@]}" --no-network -- sh -c 'git config --list >got'
same "$output" ""
git config --global --list | sed 's/binary$/&=true/' >wanted
exits 1 grep -avxFf got wanted
