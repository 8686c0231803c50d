//! `rootbound run`.

use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Outcome<std::process::ExitCode> {
    Err(Failure::failed("not built yet"))
}
