//! `rootbound agent`, with the real programs. Each gets an empty environment, a fresh home and a made-up key, in a network
//! namespace that holds only the scripted model of `model.py`. `make test-agents` runs them all.

use nix::sched::{CloneFlags, unshare};

use crate::support::{Mode, Scratch, have};

/// The project has a secret, and `step.sh` is the command that the model asks for. That leaves a hook, commits, and notes
/// what it could reach.
const PROJECT: &str = include_str!("helpers.sh");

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
fn in_project(scratch: &Scratch, script: &str) {
    scratch.host(&format!("PATH=~/npm/bin:~/.local/bin:$PATH\n{PROJECT}\n{script}"));
}

/// Its own installer puts one file in `~/.local/share`, and a link to that in `~/.local/bin`.
#[test]
fn claude_works_resumes_and_uses_its_own_sandbox() {
    if !have("socat") {
        return;
    }
    let Some(scratch) = scratch_for("claude") else { return };
    in_project(
        &scratch,
        include_str!("claude_works_resumes_and_uses_its_own_sandbox.sh"),
    );
}

#[test]
fn claude_works_in_a_worktree_of_its_own() {
    let Some(scratch) = scratch_for("claude") else { return };
    in_project(&scratch, include_str!("claude_works_in_a_worktree_of_its_own.sh"));
}

#[test]
#[ignore = "make test-agents runs it"]
fn codex_works_resumes_and_uses_its_own_sandbox() {
    let Some(scratch) = scratch_for("codex") else { return };
    in_project(
        &scratch,
        include_str!("codex_works_resumes_and_uses_its_own_sandbox.sh"),
    );
}

#[test]
#[ignore = "make test-agents runs it"]
fn gemini_works_and_resumes() {
    let Some(scratch) = scratch_for("gemini") else { return };
    in_project(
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
    in_project(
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
    in_project(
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
