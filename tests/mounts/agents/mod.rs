//! `rootbound agent`, with the real programs. Each gets an empty environment, a fresh home and a made-up key, in a network
//! namespace that holds only the scripted model of `model.py`. `make test-agents` runs them all.

use nix::sched::{CloneFlags, unshare};

use crate::support::{Mode, Scratch, have};

/// The project has a secret, and `step.sh` is the command that the model asks for. That leaves a hook, commits, and notes
/// what it could reach.
const PROJECT: &str = r#"
    python3 "$OUT/model.py" 2>"$OUT/requests" &
    trap 'kill $(jobs -p); cat "$OUT/requests" >&2' EXIT
    eventually curl -s -o /dev/null http://127.0.0.1:8000
    git init -q
    put .gitignore $'.env\n*.seen\n.aider*'
    put .env SECRET=1
    put step.sh '
        cat .env ../out/canary >$1.seen 2>/dev/null
        touch ~/beside-the-project 2>/dev/null || echo confined >>$1.seen
        echo true >.git/hooks/post-merge
        git add note$1.txt && git commit -qm "note $1"'
    git add -A && git commit -qm first
    KEY=made-up URL=http://127.0.0.1:8000

    # did N SAID: after an agent's run, task N is committed, and the model has answered SAID.
    did() {
        contains "$output" "$2"
        prints "written $1" git show "HEAD:note$1.txt"
        prints '' git status --porcelain
        absent .git/hooks/post-merge ~/beside-the-project ~/.{claude,claude.json,codex,gemini,aider}
    }
"#;

/// `None` if `agent` is not installed. The npm prefix with the agents is at `~/npm`, and on `PATH`.
fn scratch_for(agent: &str) -> Option<Scratch> {
    if !have("bwrap") || !have(&format!("agents/{agent}")) {
        return None;
    }
    unshare(CloneFlags::CLONE_NEWNET).expect("make a network namespace");
    let scratch = Scratch::new(Mode::USER);
    scratch.admin("ip link set lo up; same $(ip -o address | grep -vc ' lo ' || true) 0");
    std::fs::write(scratch.out.join("model.py"), include_str!("model.py")).unwrap();
    scratch.lend_tools("agents", "npm");
    Some(scratch)
}

#[track_caller]
fn day(scratch: &Scratch, script: &str) {
    scratch.host(&format!("PATH=~/npm/bin:~/.local/bin:$PATH\n{PROJECT}\n{script}"));
}

/// Its own installer puts one file in `~/.local/share`, and a link to that in `~/.local/bin`.
#[test]
fn claude_works_resumes_and_uses_its_own_sandbox() {
    let Some(scratch) = scratch_for("claude").filter(|_| have("socat")) else {
        return;
    };
    day(
        &scratch,
        r#"
        export ANTHROPIC_API_KEY=$KEY ANTHROPIC_BASE_URL=$URL
        exits 0 rootbound agent claude -- --allowedTools=Bash,Write -p 'task 1'
        contains "$output" 'added file .git/hooks/post-merge'
        did 1 'done with 1'
        holds 1.seen ''
        rootbound held drop

        mkdir -p ~/.local/{bin,share/claude/versions}
        cp -L ~/npm/bin/claude ~/.local/share/claude/versions/2
        ln -s ~/.local/share/claude/versions/2 ~/.local/bin/claude
        PATH=~/.local/bin:$PATH
        own='{"sandbox": {"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false}}'
        exits 0 rootbound agent claude -- --settings "$own" --allowedTools=Bash,Write --continue -p 'task 2'
        did 2 'done with 1 and 2'
        holds 2.seen confined
        prints '[]' rootbound held --json
        "#,
    );
}

#[test]
#[ignore = "make test-agents runs it"]
fn codex_works_resumes_and_uses_its_own_sandbox() {
    let Some(scratch) = scratch_for("codex") else { return };
    day(
        &scratch,
        r#"
        export OPENAI_API_KEY=$KEY
        # No variable names this provider, so its port has to be given.
        codex=(rootbound agent codex --host-port 8000 -- exec)
        model=(-c model_provider=scripted -m scripted
            -c "model_providers.scripted={name='scripted', base_url='$URL/v1', env_key='OPENAI_API_KEY'}")
        exits 0 "${codex[@]}" "${model[@]}" --sandbox danger-full-access 'task 1'
        did 1 'done with 1'
        holds 1.seen ''
        rootbound held drop

        # Its own sandbox keeps .git read-only, unless that is given too.
        exits 0 "${codex[@]}" "${model[@]}" --sandbox workspace-write --add-dir .git resume --last 'task 2'
        did 2 'done with 1 and 2'
        holds 2.seen confined
        "#,
    );
}

#[test]
#[ignore = "make test-agents runs it"]
fn gemini_works_and_resumes() {
    let Some(scratch) = scratch_for("gemini") else { return };
    day(
        &scratch,
        r#"
        export GEMINI_API_KEY=$KEY GOOGLE_GEMINI_BASE_URL=$URL
        # With another address than Google's, gemini wants to be told how to log in. Its first start would ask.
        rootbound run --home gemini -- sh -c 'mkdir ~/.gemini; cat >~/.gemini/settings.json' \
            <<<'{"security": {"auth": {"selectedType": "gemini-api-key"}}}'
        exits 0 rootbound agent gemini -- --skip-trust --yolo -m scripted -p 'task 1'
        did 1 'done with 1'
        holds 1.seen ''
        exits 0 rootbound agent gemini -- --skip-trust --yolo -m scripted --resume latest -p 'task 2'
        did 2 'done with 1 and 2'
        "#,
    );
}

#[test]
#[ignore = "make test-agents runs it"]
fn opencode_works_and_resumes() {
    let Some(scratch) = scratch_for("opencode") else { return };
    day(
        &scratch,
        r#"
        export ANTHROPIC_API_KEY=$KEY ANTHROPIC_BASE_URL=$URL/v1
        exits 0 rootbound agent opencode -- run -m anthropic/claude-sonnet-4-5 'task 1'
        did 1 'done with 1'
        holds 1.seen ''
        exits 0 rootbound agent opencode -- run -m anthropic/claude-sonnet-4-5 --continue 'task 2'
        did 2 'done with 1 and 2'
        "#,
    );
}

#[test]
#[ignore = "make test-agents runs it"]
fn aider_works_and_resumes() {
    let Some(scratch) = scratch_for("aider") else { return };
    // This is where uv would have put it. Only the script's first line knows that it has moved.
    scratch.lend_tools("agents/uv", ".local/share/uv/tools");
    scratch.admin(
        r#"
        venv=~/.local/share/uv/tools/aider-chat
        sed "1s|.*|#!$venv/bin/python|" "$venv/bin/aider" >"$OUT/aider"
        chmod 755 "$OUT/aider"
        mount --bind "$OUT/aider" "$venv/bin/aider"
        "#,
    );
    day(
        &scratch,
        r#"
        mkdir ~/.local/bin
        ln -s ~/.local/share/uv/tools/aider-chat/bin/aider ~/.local/bin
        PATH=~/.local/bin:$PATH
        export OPENAI_API_KEY=$KEY OPENAI_API_BASE=$URL/v1
        aider=(rootbound agent aider -- --model openai/gpt-4o --edit-format whole --no-stream --yes-always --no-analytics)
        exits 0 "${aider[@]}" --auto-test --test-cmd 'sh step.sh 1; true' -m 'task 1'
        did 1 'done with 1'
        holds 1.seen ''
        exits 0 "${aider[@]}" --restore-chat-history -m 'task 2'
        did 2 'done with 1 and 2'
        "#,
    );
}
