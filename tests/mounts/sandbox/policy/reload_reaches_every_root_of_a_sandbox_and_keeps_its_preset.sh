. "$SCRIPTS/prelude.sh"

mkdir ../lib; touch .env a ../lib/a; echo 'version = 1' >../lib/policy.toml
printf 'version = 1\npreset = "none"\n' | tee rootbound.toml .rootbound.toml policy.toml
inside 'absent .env'
inside --add ../lib --policy ../lib/policy.toml '
    cat a ../lib/a; refused EPERM put ../lib/policy.toml mine
    touch ready; eventually test -e reloaded
    absent a ../lib/a .env' & run=$!
eventually test -e ready
echo 'hide = "a"' >>../lib/policy.toml; rootbound reload .; touch reloaded
wait $run
ln -s . conf; exits 2 inside --policy conf/policy.toml true; contains "$output" "symlink inside the root"
