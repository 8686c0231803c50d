//! `rootbound check`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use crate::backing::Root;
use crate::check::Checker;
use crate::daemon;
use crate::failure::{Exit, Failure, Outcome};
use crate::mirror::Surroundings;
use crate::options::MountOptions;
use crate::rules::{Rules, Site};

/// List escaping links and other hazards in ROOT, without mounting it
///
/// Takes the options of mount, so that it judges links and rules as that mount would. Exits with 1 if it finds
/// anything.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound check ~/project
  rootbound check --json --preset agent --allow-link-to /usr/bin .")]
pub struct Args {
    /// The directory to check
    root: PathBuf,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: MountOptions,
}

pub fn run(args: Args) -> Outcome<ExitCode> {
    let options = crate::policy::apply(args.options)?;
    let root = Root::open(&args.root, options.cross_mounts)?;
    let scope = daemon::scope(root.path(), &args.root, &options.alias)?;
    let allowed = daemon::allowed_targets(root.path(), &options.allow_link_to)?;
    let rules = Rules::new(options.rules(), Site::default()).map_err(Failure::bad_input)?;

    let progress = output::progress("entries checked");
    let findings = Checker::new(
        &scope,
        Surroundings {
            root: &root,
            allowed: &allowed,
            rules: None,
        },
        &rules,
    )
    .run(|| progress.inc(1));
    progress.finish_and_clear();
    if args.json {
        output::json(&findings)?;
    } else {
        for finding in &findings {
            let target = finding
                .target
                .as_ref()
                .map(|target| format!(" -> {target}"))
                .unwrap_or_default();
            output::line(format_args!(
                "{}: {}{target}\n  {}",
                output::name_of(&finding.kind),
                finding.path,
                finding.detail
            ))?;
        }
        output::note(format_args!(
            "checked {} entries, found {}",
            progress.position(),
            findings.len()
        ));
    }
    Ok(if findings.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(Exit::Findings as u8)
    })
}
