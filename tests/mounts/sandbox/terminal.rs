//! Interactive use, on a terminal that the test makes.

use super::as_both_users;
use crate::support::{Scratch, have};

/// Runs Python in `$SRC`, beside `editor.py`. It can import `terminal.py`.
#[track_caller]
fn on_a_terminal(scratch: &Scratch, script: &str) {
    scratch.add_script("terminal.py", include_str!("terminal/terminal.py"));
    std::fs::write(scratch.src.join("editor.py"), include_str!("terminal/editor.py")).unwrap();
    scratch.host_py(script);
}

#[test]
fn interrupt_resize_and_job_control_work_alone_in_a_pipeline_and_in_a_script() {
    as_both_users(|scratch| {
        on_a_terminal(
            scratch,
            include_str!("terminal/interrupt_resize_and_job_control_work_alone_in_a_pipeline_and_in_a_script.py"),
        );
    });
}

#[test]
fn a_shell_in_the_sandbox_has_job_control_and_gives_the_terminal_back() {
    as_both_users(|scratch| {
        on_a_terminal(
            scratch,
            include_str!("terminal/a_shell_in_the_sandbox_has_job_control_and_gives_the_terminal_back.py"),
        );
    });
}

#[test]
fn the_command_cannot_type_into_the_terminal() {
    if !have("cc") {
        return;
    }
    as_both_users(|scratch| {
        std::fs::write(scratch.src.join("typist.c"), include_str!("terminal/typist.c")).unwrap();
        scratch.host("cc -no-pie -o typist typist.c");
        on_a_terminal(
            scratch,
            r#"
            from terminal import Terminal
            tty = Terminal()
            errors = tty.type("rootbound run -- ./typist 2>&1\n", "host> ").split()
            # A kernel without 32-bit system calls kills the typist at its last attempt.
            errors = [int(word) for word in errors if word.isdigit()]
            assert len(errors) >= 3 and set(errors) == {EPERM}, errors"#,
        );
    });
}
