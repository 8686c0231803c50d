. "$SCRIPTS/prelude.sh"

mkdir ~/.cargo
cat >~/.cargo/config.toml <<'END'
            alias = { up = ["publish", "--token", "hunter2"], t = ["test", "--workspace"] }
            build = { jobs = 3, rustflags = ["--cfg", 'from="https://me:hunter2@host.invalid"'] }
            http.headers = [{ name = "X-Mine", value = "hunter2" }]
            registries.private.index = "sparse+https://host.invalid/?token=hunter2"
            registries.public.index = "sparse+https://host.invalid/public/"
            source."git+https://me:hunter2@host.invalid/r".replace-with = "vendored"
END
inside '
    exits 1 grep -R hunter2 ~
    for setting in --workspace "jobs = 3" host.invalid/public; do grep -e "$setting" ~/.cargo/config.toml; done'
