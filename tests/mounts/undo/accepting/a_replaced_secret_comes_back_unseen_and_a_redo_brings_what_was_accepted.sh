. "$SCRIPTS/prelude.sh"

put .env KEY=hush; chmod 600 .env; before=$(tree)
rootbound mount . "$MNT" --preset agent --hold --undo
echo F=1 >>"$MNT/.env"
exits 1 rootbound held accept; contains "$output" 'add --append'
rootbound held accept --force; holds .env F=1
is_unseen() {
  for command in changes 'changes --all --json' 'undo --dry-run' 'held diff'; do
    # shellcheck disable=SC2086 # It is several words.
    exits 0 rootbound $command; [[ $output != *hush* ]]
  done
  fails grep -rs hush "$MNT"; same "$output" ''
}
is_unseen
exits 0 rootbound undo; contains "$output" 'took back 1 hidden file'; is "$before"; is_unseen
rootbound undo; holds .env F=1; is_unseen
rootbound undo; is "$before"
