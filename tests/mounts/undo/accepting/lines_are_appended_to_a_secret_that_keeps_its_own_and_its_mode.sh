. "$SCRIPTS/prelude.sh"

git init -q; put .env.production KEY=default; git add .env.production
printf KEY=hush | tee .env >.env.production; chmod 600 .env; before=$(tree)
inside --hold 'echo F=1 | tee -a .env >>.env.production; put .mcp.json held'
exits 0 rootbound held accept --append; [[ $output != *hush* ]]
for file in .env .env.production; do holds $file $'KEY=hush\nF=1'; done
prints 600 stat -c %a .env; holds .mcp.json held; prints '[]' rootbound held --json
inside --hold 'absent .env'
undoes "$before"

# What was not added at the end cannot be appended.
inside --hold 'put .env.production KEY=other'; rootbound held diff
exits 1 rootbound held accept --append; contains "$output" 'it would replace a hidden file'; is "$before"
