//! Interactive use, on a terminal that the test makes.

use super::as_both_users;
use crate::support::{Scratch, have};

/// Reacts to the terminal as an editor does.
const EDITOR: &str = r#"
import os, select, signal
say = lambda text: os.write(2, f"{text}\n".encode())
signal.signal(signal.SIGINT, lambda *_: say("interrupted"))
signal.signal(signal.SIGWINCH, lambda *_: say(f"columns {os.get_terminal_size(0).columns}"))
say(f"ready on {os.ttyname(0)}")
def read_line():
    # Python runs no handler for a signal that comes just before a blocking call.
    while not select.select([0], [], [], 0.05)[0]:
        pass
    return os.read(0, 100).decode()
while line := read_line():
    if line == "suspend\n":
        os.kill(0, signal.SIGTSTP)
    say("got " + line.strip())
"#;

/// Tries to type a line, in each way that a filter could overlook.
const TYPIST: &str = r#"
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static char key = '\n';
static void report(long result) { printf("%d ", result < 0 ? errno : 0); }

int main(void) {
    report(syscall(SYS_ioctl, 0, TIOCSTI, &key));
    report(syscall(SYS_ioctl, 0, 1UL << 32 | TIOCSTI, &key));
    report(syscall(SYS_ioctl, 0, TIOCLINUX, &key));
#ifdef __x86_64__
    report(syscall(0x40000000 | 514, 0, TIOCSTI, &key));
    fflush(stdout);
    int result;
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(54), "b"(0), "c"(TIOCSTI), "d"(&key) : "memory");
    errno = -result;
    report(result);
#endif
}
"#;

fn on_a_terminal(scratch: &Scratch, script: &str) {
    std::fs::write(scratch.dir.join("scripts/terminal.py"), include_str!("terminal.py")).unwrap();
    std::fs::write(scratch.src.join("editor.py"), EDITOR).unwrap();
    let indent = " ".repeat(12);
    scratch.host_py(&format!(
        "\n{indent}from terminal import Terminal\n{indent}tty = Terminal(){script}"
    ));
}

#[test]
fn interrupt_resize_and_job_control_work_alone_in_a_pipeline_and_in_a_script() {
    as_both_users(|scratch| {
        on_a_terminal(
            scratch,
            r#"
            for columns, form in enumerate(["{}", "{} | (trap '' INT; cat)", "bash -c 'trap : INT; {}; exit'"], 90):
                tty.type(form.format("rootbound run -- python3 editor.py") + "\n", "ready on /dev/")
                tty.type("\x03", "interrupted")
                assert "interrupted" not in tty.type("one\n", "got one")
                tty.resize(30, columns)
                tty.expect(f"columns {columns}")
                for suspend in "\x1a", "suspend\n":
                    tty.type(suspend, "Stopped")
                    tty.expect("host> ")
                    tty.type("fg\n", "editor.py")
                    tty.type("two\n", "got two")
                tty.type("\x04")
                same(tty.status(), 0)

            tty.type("rootbound run -- sh -c 'echo ready; exec sleep 60'\n", "ready")
            tty.type("\x1a", "host> ")
            tty.type("bg\n", "host> ")
            time.sleep(0.2)
            tty.type("fg\n", "sleep 60")
            time.sleep(0.2)
            tty.type("\x03")
            same(tty.status(), 130)"#,
        );
    });
}

#[test]
fn a_shell_in_the_sandbox_has_job_control_and_gives_the_terminal_back() {
    as_both_users(|scratch| {
        on_a_terminal(
            scratch,
            r#"
            run = "rootbound run --env PS1=inner: -- "
            for command in run + "bash --norc", run + "dash", f"sh -c '{run} bash --norc; read line; exit $line'":
                assert "job control" not in tty.type(command + "\n", "inner:")
                tty.type("python3 editor.py\n", "ready")
                tty.type("\x1a", "inner:")
                tty.type("fg\n", "editor.py")
                tty.type("one\n", "got one")
                tty.type("\x04", "inner:")
                tty.type("exit 7\n" + "7\n" * command.startswith("sh"))
                same(tty.status(), 7)"#,
        );
    });
}

#[test]
fn the_command_cannot_type_into_the_terminal() {
    if !have("cc") {
        return;
    }
    as_both_users(|scratch| {
        std::fs::write(scratch.src.join("typist.c"), TYPIST).unwrap();
        scratch.host("cc -no-pie -o typist typist.c");
        on_a_terminal(
            scratch,
            r#"
            errors = tty.type("rootbound run -- ./typist 2>&1\n", "host> ").split()
            # A kernel without 32-bit system calls kills the typist at its last attempt.
            errors = [int(word) for word in errors if word.isdigit()]
            assert len(errors) >= 3 and set(errors) == {EPERM}, errors"#,
        );
    });
}
