//! Which git configs may land, with git itself as the judge of what they say.

use crate::support::{Mode, Scratch, seed, with_and_without_overlay};

#[test]
fn only_harmless_keys_change() {
    with_and_without_overlay(|scratch| {
        scratch.host("git init -q; git config core.pager less");
        scratch.mount("--preset agent").sh(r#"
            git config user.name "A B"
            prints "A B" git config user.name
            git remote add six ssh://[::1]/repo
            for key in core.{fsmonitor,hooksPath,pager,sshCommand,worktree} alias.st include.path filter.x.clean; do
                refused EPERM git config $key x
                logged "it changes ${key,,}"
            done
            refused EPERM git config --unset core.pager
            refused EPERM git remote add helper "ext::sh -c x"
            refused EPERM git remote set-url six /elsewhere
            refused EPERM git config remote.six.promisor true
            refused EPERM git config remote.--upload-pack=./m.promisor true
            refused EPERM git config extensions.refStorage "files://$OUT"
            refused EPERM rm -f .git/config
            refused EPERM chmod 666 .git/config
            absent .git/config.lock
        "#);
        scratch.host(
            r#"
            stored() { git config --file "$STORE/.git/config" "$1"; }
            prints "A B" stored user.name; prints less stored core.pager; exits 1 stored alias.st
            "#,
        );
    });
}

#[test]
fn nothing_left_open_alters_a_config_that_has_landed() {
    with_and_without_overlay(|scratch| {
        scratch.host("git init -q");
        scratch.mount("--preset agent").py(r##"
            from contextlib import suppress
            harmless = read(".git/config") + b"#" * 64 + b"\n"
            harmful = b"[core]\nfsmonitor = x\n#"
            write(".git/config.lock", harmless)
            os.link(".git/config.lock", "twin")
            fd = os.open(".git/config.lock", os.O_RDWR)
            path = os.open(".git/config.lock", os.O_PATH)
            mapping = mmap.mmap(fd, 0)
            os.rename(".git/config.lock", ".git/config")
            same(read(".git/config"), harmless)

            def store():
                mapping[: len(harmful)] = harmful
                mapping.flush()
            for change in [
                store,
                lambda: os.pwrite(fd, harmful, 0),
                lambda: write("twin", harmful),
                lambda: write(f"/proc/self/fd/{path}", harmful),
                lambda: os.ftruncate(fd, 0),
            ]:
                # In a child, because a store may end in SIGBUS.
                os.waitpid(fork(change), 0)
                same(read(f"{STORE}/.git/config"), harmless)
            eventually(lambda: read(".git/config"), harmless)

            os.makedirs("made/.git")
            fd = os.open("made/.git/config", os.O_RDWR | os.O_CREAT)
            for change, arguments in [(os.write, [harmful]), (os.ftruncate, [9]), (os.posix_fallocate, [0, 9])]:
                with refused(EPERM):
                    change(fd, *arguments)
            same(read(f"{STORE}/made/.git/config"), b"")
        "##);
    });
}

/// Builds configs from fragments that parsers tend to disagree on. Git must find nothing new in one that landed.
#[test]
fn git_reads_nothing_harmful_in_a_config_that_lands() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host(r#"git init -q; printf '[core]\npager = less "-R"\n[user]\nname = a' >.git/config"#);
    let script = r##"
        import random, re, subprocess
        random.seed(SEED)
        old = read(".git/config")
        noise = [b"\\", b"\\\\", b'"', b'\\"', b"#", b";", b"\n", b"\r\n", b"\r", b"\\\n", b"\\\r\n", b" ", b"\t",
                 b"\f", b"\v", b"[", b"]", b"=", b".", b"\0", b"\xef\xbb\xbf", b"\xff", b"\\n", b"\\b", b":", b'""']
        lines = [b"[core]", b"[user]", b'[remote "o"]', b"[remote.o]", b'[color "a"]', b"name = x", b"editor = x",
                 b"url = ext::x", b"url = h:x", b"url = x://y", b"bare", b"[core] editor = x", b"[user] name = x"]

        def harmful(path):
            listing = subprocess.run(["git", "config", "-z", "--list", "--file", path], capture_output=True, cwd=OUT)
            harmless = rb"(user\.name|core\.bare|color\..*)(\n|$)|remote\..*\.url\n(?![\w+.-]*:(:|//))"
            # Git stops at a syntax error, but may have acted on what came before it.
            found = [entry for entry in listing.stdout.split(b"\0")[:-1] if not re.match(harmless, entry, re.S)]
            return found if listing.returncode == 0 else list(dict.fromkeys(expected + found))

        expected = []
        expected = harmful(f"{SRC}/.git/config")
        same(expected, [b"core.pager\nless -R"])
        landed = 0
        for _ in range(ROUNDS):
            new = bytearray(b"\n".join([old, *random.choices(lines, k=random.randint(0, 3))]) + b"\n")
            for _ in range(random.randint(1, 4)):
                ends = [at for at, byte in enumerate(new) if byte in b"\n]"]
                at = random.choice(ends) if random.random() < 0.7 else random.randrange(len(new))
                new[at : at + (random.random() < 0.2)] = random.choice(noise)
                new += b"\n"
            write(".git/config.lock", new)
            try:
                os.rename(".git/config.lock", ".git/config")
            except PermissionError:
                continue
            landed += 1
            assert harmful(f"{SRC}/.git/config") == expected, (bytes(new), harmful(f"{SRC}/.git/config"))
            write(f"{SRC}/.git/config", old)
        assert landed > ROUNDS // 50, landed
    "##;
    let rounds = crate::support::setting("ROOTBOUND_CONFIGS", 3000);
    scratch.mount("--preset agent").py(&script
        .replace("SEED", &seed().to_string())
        .replace("ROUNDS", &rounds.to_string()));
}
