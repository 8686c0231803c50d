//! `rootbound check`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::output;
use crate::changes::findings::{Search, lasting};
use crate::config::{Config, GivenFlags, MountOptions};
use crate::contain::door::Root;
use crate::contain::hard_links::HardLinkPolicy;
use crate::rules::scan::{self, Finding, Problem};
use crate::sys::failure::{Exit, Outcome};

/// List escaping links and other hazards in ROOT, without mounting it
///
/// Takes the options of mount, so that it judges links and rules as that mount would. Exits with 1 if it finds
/// anything.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound check ~/project
  rootbound check --json --preset agent --allow-link-to /usr/bin .")]
pub struct CheckArgs {
    /// The directory to check
    root: PathBuf,
    /// Print an array of objects
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: GivenFlags<MountOptions>,
}

pub fn run(args: CheckArgs) -> Outcome<ExitCode> {
    let config = Config::resolve(&args.options.flags)?;
    config.mount.rules().warnings().for_each(output::note);
    let root = Root::open(&args.root, config.mount.cross_mounts)?;
    let root_config = config.for_root(&root, &args.root)?;
    if let Some(warning) = root_config.kind.warning(&root_config.rule_set) {
        output::note(warning);
    }

    // This notes what version 0.1.0 has held, so it comes first.
    let review = config.held_review(root.path())?;
    // These go by the rules of a run, which need not be those of this check.
    let lasting = lasting(&root, &root_config, Search::Everywhere);
    let progress = output::progress("entries checked");
    let mut findings = scan::check(&root, &root_config, lasting, || progress.inc(1))?;
    progress.finish_and_clear();
    // A mount changes a copy of such a file, and uv and pnpm make them by the thousand.
    if config.mount.hard_links == HardLinkPolicy::Copy {
        findings.retain(|finding| finding.kind != Problem::OutsideHardLink);
    }
    if let Some(review) = review {
        findings.extend(review.waiting()?);
    }
    if args.json {
        output::json(&findings)?;
    } else {
        for finding in &findings {
            let Finding { path, kind, detail, .. } = finding;
            let target = finding.target.as_ref().map_or(String::new(), |it| format!(" -> {it}"));
            output::line(format_args!("{}: {path}{target}\n  {detail}", output::name_of(kind)))?;
        }
        let checked = progress.position();
        output::note(format_args!("checked {checked} entries, found {}", findings.len()));
    }
    if findings.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    Ok(ExitCode::from(Exit::Findings as u8))
}
