//! `rootbound held`.

use std::io::Write;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::Serialize;

use super::changes::{JsonEntry, as_json, find_root, json_entry, patch_text, print_counts, selection_in, write_patch};
use super::findings::{self, InGit};
use super::output;
use super::review::Dialogue;
use super::verdict::{self, Listing};
use crate::changes::diff::{DiffEntry, tally};
use crate::changes::findings::Search;
use crate::changes::hold::on_host::{HeldReview, holding_root_around};
use crate::changes::hold::{CANNOT_READ, HeldChange, HeldContents, ObeyedFiles, lost_roots, move_stores};
use crate::changes::overlay::see_past_modes;
use crate::changes::plan::Blocked;
use crate::config::{Config, GivenFlags, refuse_link_on_the_way};
use crate::rules::check_pattern;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, RelPath, Selection, real_location, shell_word};

const OBEYED: &str = "it is in the root already, and your tools would come to run or obey it through these changes";
pub(super) const CANNOT_RECORD: &str = "cannot record the review";

/// Review the changes to guarded files that --hold has kept from the root
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound held
  rootbound held review
  rootbound held diff
  rootbound held accept .vscode/settings.json
  rootbound held accept --append .env
  rootbound held diff --in-git
  rootbound held drop --root ~/project")]
pub struct HeldArgs {
    #[arg(value_enum, default_value_t)]
    action: HeldAction,
    /// Only these paths, relative to the root
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The root [default: the one that the current directory is in]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Print the changes as an array of objects
    #[arg(long)]
    json: bool,
    /// List, show or accept the unreviewed versions that branches, stashes or an index have, instead of the held changes
    #[arg(long)]
    in_git: bool,
    #[command(flatten)]
    how: AcceptOptions,
    /// Take over what was kept for this path, if the root was restored or has come from another filesystem
    #[arg(long, value_name = "OLD")]
    moved_from: Option<PathBuf>,
    #[command(flatten)]
    rules: GivenFlags<HeldRuleOptions>,
}

#[derive(Default, clap::Args)]
pub(super) struct AcceptOptions {
    /// Accept even what overwrites the host's later change or a hidden file, or what no diff can show
    #[arg(long)]
    force: bool,
    /// Add the held lines to the end of a hidden file of the host's, instead of replacing it
    #[arg(long)]
    append: bool,
    /// Keep nothing of what accept replaces, so that it cannot be undone
    #[arg(long)]
    no_undo: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum HeldAction {
    /// Name each change that waits
    #[default]
    List,
    /// Show them as a patch
    Diff,
    /// Page through them on a terminal, and accept or drop them together or one by one
    Review,
    /// Write them to the root. Exits with 1, and writes nothing, if one is refused or conflicts
    Accept,
    /// Forget them
    Drop,
}

/// The options of a mount that `held` takes too, with help in its own terms.
#[derive(clap::Args)]
struct HeldRuleOptions {
    /// Accept absolute links to regular files beneath DIR (repeatable)
    #[arg(long, value_name = "DIR", help_heading = "Rules")]
    allow_link_to: Vec<PathBuf>,
    /// Read rules and allowed link targets from this TOML file
    #[arg(long, value_name = "FILE", help_heading = "Rules")]
    policy: Option<PathBuf>,
    /// Neither show nor change the host's matching files (repeatable)
    #[arg(long, value_name = "PATTERN", value_parser = check_pattern, help_heading = "Rules")]
    hide: Vec<String>,
    /// Accept no change to matching paths (repeatable)
    #[arg(long, value_name = "PATTERN", value_parser = check_pattern, help_heading = "Rules")]
    protect: Vec<String>,
}

pub fn run(args: &HeldArgs) -> Outcome {
    let config = Config::resolve(&args.rules.flags)?;
    // A directory that takes over a store has none yet, and one above it is not meant.
    let root = find_root(args.root.as_deref(), |dir| match args.moved_from {
        Some(_) => None,
        None => holding_root_around(dir),
    })?;
    // A policy file can allow links, so the root's users must have had no say in which file is read.
    if let Some(file) = &config.mount.policy {
        refuse_link_on_the_way(file, &root)?;
    }
    let selected = selection_in(&root, &args.paths)?;
    if let Some(old) = &args.moved_from {
        for store in move_stores(&real_location(old)?, &root)? {
            let store = Escaped::path(&store);
            output::note(format_args!(
                "{store} stays as it is, since this root has such a store of its own"
            ));
        }
    }
    let review = config.held_review(&root)?;
    if args.in_git {
        return in_git(args, &InGit::find(&root, &config, &selected, args.json)?);
    }
    let Some(review) = review else {
        refuse_unknown(&selected, &[])?;
        if args.json {
            output::line("[]")?;
        }
        note_nothing(&root);
        findings::warn(&root, &findings::of_root(&root, &config, Search::Everywhere)?);
        return Ok(());
    };
    see_past_modes();
    let changes = review.changes(&selected)?;
    refuse_unknown(&selected, &changes)?;
    if args.action == HeldAction::Review && !changes.is_empty() {
        return Dialogue::on_this_terminal(&review)?.decide(&changes);
    }
    let contents = review.contents(&changes);
    let entries = entries(&changes);
    // This comes first, since a reader may stop at the first line. But a full disk must not keep the list from the user.
    let listed = match args.action {
        HeldAction::List => review.mark_listed(&selected, &changes),
        _ => Ok(()),
    };
    if args.json && args.action != HeldAction::Diff {
        output::json(&as_json(&contents, &entries))?;
    }
    match args.action {
        HeldAction::Review => {}
        HeldAction::List if args.json => {}
        HeldAction::List => print_counts(&contents, &entries)?,
        HeldAction::Diff => show(&review, &changes, &selected, args.json, output::bytes)?,
        HeldAction::Accept => accept_with(&review, &changes, &args.how)?,
        HeldAction::Drop => drop_changes(&review, &changes, &selected)?,
    }
    if matches!(args.action, HeldAction::Accept | HeldAction::Drop) && selected.paths().is_empty() {
        review.end_review().or_failed(CANNOT_RECORD)?;
    }
    match args.action {
        _ if changes.is_empty() => note_nothing(&root),
        HeldAction::List => output::note(format_args!("held: {}; {}", tally(&entries), review.how_to_review())),
        _ => {}
    }
    if args.action == HeldAction::List {
        for change in &changes {
            if let Some(remark) = change.remark() {
                output::note(format_args!("warning: {}: {remark}", change.path));
            }
        }
        for entry in review.obeyed_through(&changes).or_failed(CANNOT_READ)?.entries() {
            output::note(format_args!("warning: {}: {OBEYED}", entry.path));
        }
    }
    let is_thorough = matches!(args.action, HeldAction::List | HeldAction::Drop);
    let search = if is_thorough { Search::Everywhere } else { Search::Known };
    let mut found = findings::of_root(&root, &config, search)?;
    if is_thorough {
        found.extend(review.exposed_secrets()?);
        found.sort();
        found.dedup();
    }
    findings::warn(&root, &found);
    listed.or_failed(CANNOT_RECORD)
}

fn in_git(args: &HeldArgs, versions: &InGit) -> Outcome {
    match args.action {
        HeldAction::List => versions.list(),
        HeldAction::Diff | HeldAction::Review => versions.show(),
        HeldAction::Accept => versions.accept(args.how.force),
        HeldAction::Drop => Err(Failure::bad_input("only git can drop what git has")
            .remedy("delete the refs that rootbound held --in-git names, or take the file out of them")),
    }
}

/// One object of `diff --json`.
#[derive(Serialize)]
struct ShownChange {
    #[serde(flatten)]
    entry: JsonEntry,
    /// What `diff` prints for it on a terminal, without colours.
    patch: String,
}

/// Prints `changes`, which are all that is `selected`. From then on, only what was printed can be accepted.
pub(super) fn show(
    review: &HeldReview,
    changes: &[HeldChange],
    selected: &Selection,
    json: bool,
    print: impl FnOnce(&[u8]) -> Outcome,
) -> Outcome {
    review.begin_review(selected).or_failed(CANNOT_RECORD)?;
    let contents = review.contents(changes);
    let obeyed = review.obeyed_through(changes).or_failed(CANNOT_READ)?;
    let obeyed_lines = obeyed_comments(&obeyed)?;
    if json {
        let mut shown = Vec::new();
        for change in changes {
            let entry = json_entry(&contents, &change.entry());
            let mut patch = patch_text(&contents, &change.entry())?;
            patch.extend(comments(&contents, change).into_iter().map(|line| line + "\n"));
            shown.push(ShownChange { entry, patch });
        }
        if let Some(last) = shown.last_mut() {
            last.patch.extend(obeyed_lines.into_iter().map(|line| line + "\n"));
        }
        output::json(&shown)?;
    } else {
        let mut text = Vec::new();
        let mut write = || {
            for change in changes {
                write_patch(&mut text, &contents, &[change.entry()])?;
                comments(&contents, change)
                    .iter()
                    .try_for_each(|line| writeln!(text, "{line}"))?;
            }
            obeyed_lines.iter().try_for_each(|line| writeln!(text, "{line}"))
        };
        write().or_failed("cannot make a patch")?;
        print(&text)?;
    }
    obeyed.mark_shown().or_failed(CANNOT_RECORD)?;
    contents.mark_shown().or_failed(CANNOT_RECORD)
}

/// The lines that follow the last patch. They are comments, since accepting does not write those files.
fn obeyed_comments(obeyed: &ObeyedFiles<'_>) -> Outcome<Vec<String>> {
    let mut lines = Vec::new();
    for entry in obeyed.entries() {
        lines.push(format!("# {}: {OBEYED}", entry.path));
        lines.extend(patch_text(obeyed, &entry)?.lines().map(|line| format!("#   {line}")));
    }
    Ok(lines)
}

/// The lines that follow the patch of `change`.
fn comments(contents: &HeldContents<'_>, change: &HeldChange) -> Vec<String> {
    let mut comments = contents.config_keys(change);
    if change.replaces_secret {
        comments.push("the host's file is hidden, and its content is not shown".into());
    }
    comments.extend(change.remark());
    let path = &change.path;
    comments.iter().map(|comment| format!("# {path}: {comment}")).collect()
}

/// Forgets `changes`, which are all that is `selected`.
pub(super) fn drop_changes(review: &HeldReview, changes: &[HeldChange], selected: &Selection) -> Outcome {
    review.drop_changes(selected, changes).map_err(cannot_drop)?;
    if !changes.is_empty() {
        output::note(format_args!("dropped {}", tally(&entries(changes))));
    }
    Ok(())
}

fn cannot_drop(errno: Errno) -> Failure {
    match errno {
        Errno::NOTDIR => Failure::bad_input("a held file has taken the place of a directory above that path")
            .remedy("drop that file too, or leave both"),
        Errno::STALE => {
            Failure::failed("a caller has just changed what is held, so nothing was dropped").remedy("run it again")
        }
        errno => Failure::failed(format!("cannot drop the held changes: {errno}")),
    }
}

pub(super) fn accept(review: &HeldReview, changes: &[HeldChange], force: bool) -> Outcome {
    let how = AcceptOptions {
        force,
        ..AcceptOptions::default()
    };
    accept_with(review, changes, &how)
}

/// The same, but adds lines to a hidden file where it can.
pub(super) fn append(review: &HeldReview, changes: &[HeldChange]) -> Outcome {
    let how = AcceptOptions {
        append: true,
        ..AcceptOptions::default()
    };
    accept_with(review, changes, &how)
}

fn accept_with(review: &HeldReview, changes: &[HeldChange], how: &AcceptOptions) -> Outcome {
    let mut acceptance = review.check_with(changes, how.append)?;
    acceptance.undoable = verdict::undoable("held accept".into(), how.no_undo);
    let plan = verdict::approve(
        &acceptance.verdict,
        how.force,
        Listing::Notes,
        review.root(),
        |blocked| {
            let remedy = match blocked {
                Blocked::Refusals(_) => "accept other paths only",
                Blocked::Conflicts(_) if !how.append && changes.iter().any(|change| review.can_append(change)) => {
                    "to add the held lines to your hidden file, add --append; to replace it, add --force"
                }
                Blocked::Conflicts(_) => "if that is what you want, add --force",
            };
            format!("{remedy}, or forget a change with rootbound held drop PATH")
        },
    )?;
    if !changes.is_empty() {
        acceptance.write(&plan)?;
        let root = Escaped::path(review.root());
        output::note(format_args!("accepted {} in {root}", tally(&entries(changes))));
    }
    Ok(())
}

fn entries(changes: &[HeldChange]) -> Vec<DiffEntry<'_>> {
    changes.iter().map(HeldChange::entry).collect()
}

/// A mistyped path must not look like one that has been dealt with.
fn refuse_unknown(selected: &Selection, changes: &[HeldChange]) -> Outcome {
    let is_held = |path: &RelPath| changes.iter().any(|change| change.path.starts_with(path));
    if let Some(path) = selected.paths().iter().find(|path| !path.is_root() && !is_held(path)) {
        let failure = Failure::bad_input(format!("no change to {path} is held"));
        return Err(failure.remedy("write the path relative to the root, as rootbound held lists it"));
    }
    Ok(())
}

fn note_nothing(root: &Path) {
    output::note(format_args!("nothing is held for {}", Escaped::path(root)));
    for old in lost_roots(root).unwrap_or_default() {
        let old = shell_word(&old);
        output::note(format_args!(
            "changes wait for a directory that was at {old}; if this is a copy of it, add --moved-from {old}"
        ));
    }
}
