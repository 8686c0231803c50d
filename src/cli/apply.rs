//! `rootbound apply`.

use std::path::PathBuf;

use serde::Serialize;

use super::changes::{JsonEntry, as_json};
use super::verdict::{self, Listing};
use super::{findings, output};
use crate::changes::diff::tally;
use crate::changes::overlay::{ApplyChoices, Overlay, Proposal, Use};
use crate::changes::plan::{Blocked, Obstacle};
use crate::config::{Config, GivenFlags, refuse_link_on_the_way};
use crate::git::refs::is_ref_name;
use crate::rules::{Preset, check_pattern};
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, RelPath};

/// Write an overlay's changes to its root
///
/// Checks everything first, and exits with 1 without writing if a change is refused or conflicts with the host's.
/// If it is interrupted, run it again. `rootbound undo` takes it back.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound apply ~/overlays/fix --dry-run
  rootbound apply ~/overlays/fix src/parser.rs tests
  rootbound apply ~/overlays/fix --merge --branch fix")]
pub struct ApplyArgs {
    /// The directory that was given to --overlay
    dir: PathBuf,
    /// Only these paths, relative to the root
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Check and list the changes, and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Overwrite what the host has changed, made or deleted meanwhile. Displaced commits are kept in refs/displaced
    #[arg(long)]
    force: bool,
    /// Merge a text file in which the host has changed other lines
    #[arg(long)]
    merge: bool,
    /// Land the overlay's commits on this new branch, and only its uncommitted changes in the root's files
    #[arg(long, value_name = "NAME", value_parser = branch_ref, conflicts_with = "paths")]
    branch: Option<RelPath>,
    /// Keep nothing of what it replaces, so that it cannot be undone
    #[arg(long)]
    no_undo: bool,
    /// Write to this root, which may have moved, and refuse an overlay that was made for another
    #[arg(long, value_name = "ROOT")]
    root: Option<PathBuf>,
    /// Print one object, with the changes, the refusals and whether anything was written
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    rules: GivenFlags<RuleOptions>,
}

/// The options of a mount that `apply` takes too, with help in its own terms.
#[derive(clap::Args)]
struct RuleOptions {
    /// Allow absolute links to regular files beneath DIR (repeatable)
    #[arg(long, value_name = "DIR", help_heading = RULES)]
    allow_link_to: Vec<PathBuf>,
    /// Read rules and allowed link targets from this TOML file
    #[arg(long, value_name = "FILE", help_heading = RULES)]
    policy: Option<PathBuf>,
    /// Refuse changes to matching paths, and copies of them; with !, exempt them from the preset (repeatable)
    #[arg(long, value_name = "PATTERN", value_parser = check_pattern, help_heading = RULES)]
    hide: Vec<String>,
    /// Refuse changes to matching paths; with !, exempt them from the preset (repeatable)
    #[arg(long, value_name = "PATTERN", value_parser = check_pattern, help_heading = RULES)]
    protect: Vec<String>,
    /// A ready-made set of rules
    #[arg(long, value_name = "NAME", help_heading = RULES)]
    preset: Option<Preset>,
}

const RULES: &str = "Rules (those of the overlay's latest mount hold too)";

/// What `--json` prints, however the command ends. All text is escaped.
#[derive(Default, Serialize)]
struct ApplyReport {
    root: Option<String>,
    /// Whether all of `changes` have landed.
    applied: bool,
    changes: Vec<JsonEntry>,
    refusals: Vec<RefusedChange>,
    /// The paths whose changes are held, and do not land.
    held: Vec<String>,
    error: Option<String>,
}

#[derive(Serialize)]
struct RefusedChange {
    path: String,
    reason: String,
}

pub fn run(args: &ApplyArgs) -> Outcome {
    let mut report = ApplyReport::default();
    let outcome = apply(args, &mut report);
    if args.json {
        report.error = outcome.as_ref().err().map(|failure| failure.message.clone());
        output::json(&report)?;
    }
    outcome
}

fn apply(args: &ApplyArgs, report: &mut ApplyReport) -> Outcome {
    let config = Config::resolve(&args.rules.flags)?;
    config.mount.rules().warnings().for_each(output::note);
    let purpose = if args.dry_run { Use::Read } else { Use::Change };
    let mut overlay = Overlay::load(&args.dir, args.root.as_deref(), purpose)?;
    let root = overlay.root.clone();
    let shown_root = Escaped::path(root.path());
    // A policy file can lift the preset, so the root's users must have had no say in which file is read.
    if let Some(file) = &config.mount.policy {
        refuse_link_on_the_way(file, root.path())?;
    }
    let selection = overlay.select(&args.paths)?;
    let choices = ApplyChoices {
        force: args.force,
        merge: args.merge,
        branch: args.branch.clone(),
        undoable: verdict::undoable(format!("apply {}", args.dir.display()), args.no_undo),
    };
    // The kind of root is read from the root itself, like all else here that the overlay directory could forge.
    let rules = config.for_root(&root, root.path())?;
    let proposal = overlay.propose(&selection, &rules, &choices)?;
    let entries = overlay.entries(proposal.verdict.changes());
    let tally = tally(&entries);
    if args.json {
        let text = |path: &RelPath| path.to_string();
        report.root = Some(shown_root.to_string());
        report.changes = as_json(&overlay, &entries);
        report.held = overlay.held_paths(&selection)?.iter().map(text).collect();
        for obstacle in proposal.verdict.obstacles() {
            if let Obstacle::Refused(path, reason) = obstacle {
                report.refusals.push(RefusedChange {
                    path: text(path),
                    reason: reason.clone(),
                });
            }
        }
    } else if args.dry_run {
        entries.iter().try_for_each(output::line)?;
    }
    let listing = if args.json { Listing::None } else { Listing::Whole };
    let remedy = |blocked| remedies(blocked, &overlay, &proposal);
    let rule_sets = verdict::approve(&proposal.verdict, args.force, listing, root.path(), remedy)?.rule_sets();
    if args.dry_run {
        output::note(format_args!("would apply {tally} to {shown_root}"));
        return Ok(());
    }
    let progress = output::progress(&format!("of {} paths written", proposal.verdict.changes().len()));
    let notes = proposal.notes.clone();
    let watch = findings::watch(root.path(), &rule_sets, proposal.verdict.changes());
    overlay.apply(proposal, &selection, &rules, &choices, &|| progress.inc(1))?;
    progress.finish_and_clear();
    report.applied = true;
    output::note(format_args!("applied {tally} to {shown_root}"));
    notes.iter().for_each(output::note);
    // What has landed may have changed which places are guarded, so the root is looked at afresh.
    if let Some(held) = overlay.hand_on_held(&selection, config.for_root(&root, root.path())?, args.force)? {
        output::note(held);
    }
    findings::tell_after(root.path(), &rule_sets, watch)
}

/// What would get past the obstacles, the gentlest first.
fn remedies(blocked: Blocked, overlay: &Overlay, proposal: &Proposal) -> String {
    let is_ref = |path: &RelPath| {
        let git_dirs = proposal.git_dirs.iter().filter(|dir| path.starts_with(dir));
        let mut tops = git_dirs.filter_map(|dir| path.names().nth(dir.depth()));
        tops.any(|top| matches!(top.bytes(), b"refs" | b"packed-refs" | b"HEAD"))
    };
    let mut remedies = Vec::new();
    if let Blocked::Refusals(_) = blocked {
        remedies.push("apply other paths only");
    } else {
        // In a reftable, a ref has no file to change.
        let in_conflict = proposal.verdict.obstacles().iter().map(|obstacle| obstacle.path());
        if in_conflict
            .chain(proposal.verdict.changes().map(|change| &change.path))
            .any(is_ref)
        {
            remedies.push("land the commits on a new branch with --branch NAME");
        }
        if overlay.can_merge_any(proposal.verdict.changes()) {
            remedies.push("join both sides' edits with --merge");
        }
        remedies.push("overwrite the host's versions with --force");
    }
    remedies.push("drop the overlay's with rootbound discard DIR PATH");
    remedies.join(", or ")
}

fn branch_ref(name: &str) -> Result<RelPath, &'static str> {
    let full = format!("refs/heads/{name}");
    let is_plain = |path: &RelPath| path.bytes() == full.as_bytes() && !name.starts_with('-') && name != "HEAD";
    let path = RelPath::parse(full.as_bytes()).ok();
    let path = path.filter(|path| is_plain(path) && is_ref_name(path));
    path.ok_or("git takes no branch of that name; see git check-ref-format --help")
}
