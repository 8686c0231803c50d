. "$SCRIPTS/prelude.sh"

sed -i s/base/host/ saved
echo host | tee made doomed chmodded emptied/new
rm -r deleted parent
declines "nothing was written"
same "$(grep ^conflict <<<"$output")" "$(printf 'conflict: %s: the host has %s it\n' \
  chmodded changed  deleted deleted  doomed changed  edited changed  emptied/new made  made made \
  parent deleted  parent/f deleted  saved changed)"
declines "conflict: made" --dry-run
rootbound apply "$OVER" clean
declines "9 conflicts"
rootbound apply "$OVER" --force
prints $'base\nmine\nbase\nmine\nmine' cat edited deleted made
absent doomed emptied
