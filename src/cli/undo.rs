//! `rootbound undo`.

use std::path::Path;

use super::history::SpanArgs;
use super::run_paths;
use super::verdict::{self, Listing};
use super::{findings, output};
use crate::changes::diff::{counted, fold_away, tally};
use crate::changes::overlay::see_past_modes;
use crate::changes::plan::Blocked;
use crate::changes::undo::record::UndoRequest;
use crate::changes::undo::{Rewind, Span, Target};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, Selection};

/// Which runs and paths `undo` and `changes` are about.
#[derive(clap::Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    pub place: SpanArgs,
    /// This run alone, by its id or name [default: the latest]
    #[arg(long, value_name = "ID", conflicts_with = "since")]
    run: Option<String>,
}

impl RunArgs {
    pub fn target(&self) -> Target {
        let since = self.place.since.clone().map(Target::Since);
        self.run.clone().map(Target::Run).or(since).unwrap_or(Target::Latest)
    }

    pub fn selection(&self, root: &Path, span: &Span) -> Outcome<Selection> {
        let may_be_from_here = self.place.root.is_none() && !self.place.paths.is_empty();
        let here = may_be_from_here
            .then(|| run_paths::current_directory_in(root))
            .flatten();
        run_paths::selection(root, here.as_ref(), span, &self.place.paths)
    }
}

/// Take back what the latest run with --undo has changed
///
/// What you or other runs have written stays. If that is in the same lines, it exits with 1 without writing. An undo is a
/// run itself, so a second one takes it back. If it is interrupted, run it again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound undo
  rootbound undo --run 3
  rootbound undo --dry-run --since 3
  rootbound undo src/parser.rs tests")]
pub struct UndoArgs {
    #[command(flatten)]
    span: RunArgs,
    /// Check and list what would be taken back, and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Also overwrite what the host has changed, made or deleted meanwhile
    #[arg(long)]
    force: bool,
    /// Keep nothing of what it replaces, as for a full disk. It cannot be taken back then
    #[arg(long)]
    no_redo: bool,
}

pub fn run(args: &UndoArgs) -> Outcome {
    let root = args.span.place.root()?;
    let mut target = args.span.target();
    let _only_one = Span::lock_for_undo(&root)?;
    // The latest run is then the interrupted `undo` itself, and the user means to finish it.
    let interrupted = Span::interrupted_undo(&root).filter(|it| [Target::Latest, Target::of(it)].contains(&target));
    let mut unfinished_paths = None;
    if let (Some(request), Target::Latest) = (&interrupted, &target) {
        target = Target::of(request);
        unfinished_paths = args.span.place.paths.is_empty().then(|| request.paths.clone());
    }
    let span = Span::find(&root, &target)?;
    let selection = match unfinished_paths {
        Some(paths) => Selection::new(paths),
        None => args.span.selection(&root, &span)?,
    };
    if span.is_final() {
        let message = format!("run {} was an undo with --no-redo, so it cannot be taken back", span.id);
        return Err(Failure::bad_input(message).remedy("rootbound history lists the others, which --run takes"));
    }
    let request = UndoRequest {
        since: span.id.clone(),
        is_alone: span.is_alone,
        paths: selection.paths().into(),
        continues: interrupted.as_ref().and_then(|request| request.continues),
        is_final: args.no_redo,
    };
    see_past_modes();
    let mut rewind = Rewind::new(&root, span, selection.clone())?;
    let verdict = rewind.check()?;
    let of_repository = rewind.repository.as_mut().map(|it| it.check()).transpose()?;
    let mut entries = rewind.entries_of(verdict.steps());
    let place = format!("in {} {}", Escaped::path(&root), rewind.span.describe());
    let what = match rewind.hidden_among(verdict.steps()) {
        0 => format!("{} {place}", tally(&entries)),
        hidden if entries.is_empty() => format!("{} {place}", counted(hidden, "hidden file")),
        hidden => format!("{} and {} {place}", tally(&entries), counted(hidden, "hidden file")),
    };
    if args.dry_run {
        let folded = fold_away(&mut entries, &[rewind.root.dir()], &selection);
        entries.iter().try_for_each(output::line)?;
        folded.iter().try_for_each(output::line)?;
    }
    let remedy = |blocked| match blocked {
        Blocked::Refusals(_) => "deal with those, or name other paths only".into(),
        Blocked::Conflicts(_) => {
            "name other paths only, or add --force; another undo then brings the host's versions back".into()
        }
    };
    let plan = verdict::approve(&verdict, args.force, Listing::Whole, &root, remedy)?;
    let halves = of_repository.as_ref().zip(rewind.repository.as_ref());
    let its_plan =
        halves.map(|(verdict, it)| verdict::approve(verdict, args.force, Listing::Whole, it.root.path(), remedy));
    let its_plan = its_plan.transpose()?;
    for (path, why) in of_repository.iter().chain([&verdict]).flat_map(|it| &it.left_out) {
        output::note(format_args!("left out: {path}: {why}"));
    }
    for path in &rewind.overlaps {
        output::note(format_args!(
            "{path} gets back a version of the host's that the run destroyed; where both had changed it, the host's lines count"
        ));
    }
    let rule_sets = plan.rule_sets();
    let watch = (!args.dry_run)
        .then(|| findings::watch(&root, &rule_sets, verdict.changes()))
        .flatten();
    let skipped = rewind.span.skipped_names().join(", ");
    rewind.git.lines.iter().for_each(output::note);
    if of_repository.iter().chain([&verdict]).all(|it| it.steps().is_empty()) && request.continues.is_none() {
        output::note(format_args!("there is nothing to take back {place}"));
        if !skipped.is_empty() {
            output::note(format_args!(
                "changes under {skipped} are not recorded; for an earlier run, see rootbound history and add --run ID"
            ));
        }
    } else if args.dry_run {
        output::note(format_args!("would take back {what}"));
    } else {
        let progress = output::progress(&format!("of {} paths written", verdict.steps().len()));
        if rewind.span.has_acceptance() {
            // A full disk must not keep the files from coming back.
            if let Err(failure) = findings::withdraw(&root, verdict.changes()) {
                output::note(format_args!(
                    "warning: what you had accepted stays so in git: {}",
                    failure.message
                ));
            }
        }
        rewind.restore(&plan, its_plan.as_ref(), request, &|| progress.inc(1))?;
        progress.finish_and_clear();
        if args.no_redo {
            output::note(format_args!("took back {what}"));
        } else {
            output::note(format_args!("took back {what}; another undo brings that back"));
        }
    }
    findings::tell_after(&root, &rule_sets, watch)
}
