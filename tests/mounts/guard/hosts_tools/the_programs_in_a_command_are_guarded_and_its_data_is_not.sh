. "$SCRIPTS/prelude.sh"

repository .
put package.json '{}'
n=0 script=''
for key in pager.log remote.o.{receivepack,uploadpack} trailer.x.cmd {diff,merge}tool.x.{cmd,path} core.gitProxy \
  core.alternateRefsCommand gpg.ssh.defaultKeyCommand sendemail.{to,cc,header}Cmd; do
  git config "$key" "s/p$((++n))"
done
for value in 'sh @' '$(git rev-parse --show-toplevel)/@' '"$PWD/@"' 'sh -c "@ %f"' 'cat|@' 'cd s && ../@'; do
  n=$((n + 1))
  git config "filter.f$n.clean" "${value/@/s/p$n}"
done
mkdir s
for ((; n > 0; n--)); do script+="put s/p$n x || true; "; done
inside "$script"
prints '' ls s
if is_holding; then rootbound held drop; fi

python3 -m venv --without-pip .venv
git config filter.nb.clean "\"$PWD/.venv/bin/python3\" -m nbstripout"
git config filter.p.clean 'prettier --config package.json'
lands 'echo >>package.json; rm -rf .venv; python3 -m venv --without-pip .venv'
contains "$output" "filter.nb.clean in .git/config has your git run packages"
