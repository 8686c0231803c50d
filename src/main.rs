//! The `rootbound` command.

fn main() -> std::process::ExitCode {
    rootbound::run(std::env::args_os())
}
