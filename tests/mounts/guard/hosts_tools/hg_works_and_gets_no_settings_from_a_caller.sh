. "$SCRIPTS/prelude.sh"

lands 'hg init mercurial; cd mercurial; put f 1; hg commit -qAm one -u a'
contains "$(hg -R mercurial log)" one
guarded mercurial/.hg/hgrc
