//! `rootbound stores`.

use std::io::stdin;
use std::path::PathBuf;

use bytesize::ByteSize;
use rustix::termios::tcgetattr;
use serde::Serialize;

use super::changes::find_root;
use super::{output, review};
use crate::changes::diff::counted;
use crate::changes::store::{Inventory, KeptThing, Owner, RootStores};
use crate::changes::undo::record::History;
use crate::changes::undo::recorded_root_around;
use crate::daemon::control::registry::Registry;
use crate::sys::failure::{Exit, Failure, Outcome};
use crate::sys::path::Escaped;

/// List all that is kept outside the roots, with sizes, or remove some of it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  rootbound stores
  rootbound stores prune
  rootbound stores forget 3 4")]
pub struct StoresArgs {
    #[arg(value_enum, default_value_t)]
    action: StoresAction,
    /// The runs to forget, as rootbound history numbers them
    #[arg(value_name = "RUN", required_if_eq("action", "forget"))]
    runs: Vec<u64>,
    /// The root whose runs to forget [default: the one that the current directory is in]
    #[arg(long, value_name = "DIR", requires = "runs")]
    root: Option<PathBuf>,
    /// Print the list as an array of objects
    #[arg(long)]
    json: bool,
    /// Only show what prune would remove
    #[arg(short = 'n', long, conflicts_with = "runs")]
    dry_run: bool,
    /// Prune without asking, and also where changes wait for a review
    #[arg(long, conflicts_with = "runs")]
    force: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum StoresAction {
    /// Name each root, and what is kept for it
    #[default]
    List,
    /// Show what is kept for roots that are gone, and remove it
    Prune,
    /// Remove runs from a root's history, which frees the room of what they have deleted
    Forget,
}

/// All text is escaped.
#[derive(Serialize)]
struct ListedRoot {
    #[serde(skip)]
    owner: Owner,
    root: Option<String>,
    root_is_gone: bool,
    in_use: bool,
    awaits_review: bool,
    bytes: u64,
    stores: Vec<ListedPlace>,
}

#[derive(Serialize)]
struct ListedPlace {
    kind: String,
    path: String,
    bytes: u64,
    in_use: bool,
    /// How many held changes wait in it. `None` if it cannot be read, or is of another kind.
    waiting: Option<usize>,
}

pub fn run(args: &StoresArgs) -> Outcome {
    match args.action {
        StoresAction::Forget => forget(args),
        _ if !args.runs.is_empty() => Err(Failure::bad_input("only rootbound stores forget takes runs")),
        StoresAction::List => output::list(&list(|_| true)?, args.json, "nothing is kept", ListedRoot::describe),
        StoresAction::Prune => prune(args),
    }
}

fn list(is_wanted: impl Fn(&Owner) -> bool) -> Outcome<Vec<ListedRoot>> {
    // A root that has moved is found again only when it is looked up.
    for dir in std::env::current_dir().unwrap_or_default().ancestors() {
        let _ = RootStores::find(dir);
    }
    let mounts = Registry::open().map(|all| all.records()).unwrap_or_default();
    let mut listed = Vec::new();
    for (owner, things) in Inventory::take()?.0 {
        if !is_wanted(&owner) {
            continue;
        }
        let root = match &owner {
            Owner::Root { path, .. } => Some(path),
            _ => None,
        };
        let stores = Vec::from_iter(things.iter().map(ListedPlace::of));
        listed.push(ListedRoot {
            root: root.map(|root| Escaped::path(root).to_string()),
            root_is_gone: owner.is_gone(),
            // A mount may use the guard's memory, or the record of a repository in its root, without a lock.
            in_use: stores.iter().any(|store| store.in_use)
                || mounts
                    .iter()
                    .any(|mount| root.is_some_and(|root| root.starts_with(&mount.root))),
            awaits_review: things.iter().any(KeptThing::may_await_review),
            bytes: stores.iter().map(|store| store.bytes).sum(),
            stores,
            owner,
        });
    }
    Ok(listed)
}

fn prune(args: &StoresArgs) -> Outcome {
    let mut gone = list(Owner::is_gone)?;
    output::list(&gone, args.json, "no root is gone", ListedRoot::describe)?;
    gone.retain(|root| !root.in_use);
    if gone.is_empty() || args.dry_run {
        return Ok(());
    }
    let if_moved = "if a root has only moved, run rootbound stores in it first; if its disk is not mounted, mount that";
    let mut spared = 0;
    match tcgetattr(stdin()) {
        _ if args.force => {}
        Ok(terminal) if review::has_a_user() => {
            output::note(if_moved);
            if review::ask(&terminal, "remove these for good? [y/N]", &["yes", "no"])? == "no" {
                return Ok(());
            }
        }
        _ => spared = gone.extract_if(.., |root| root.awaits_review).count(),
    }
    let pruned = Inventory::prune(&Vec::from_iter(gone.iter().map(|root| &root.owner)))?;
    gone.retain(|root| pruned.contains(&root.owner));
    if !gone.is_empty() {
        let bytes = ByteSize(gone.iter().map(|root| root.bytes).sum());
        output::note(format_args!(
            "removed {bytes} that was kept for {}",
            counted(gone.len(), "root")
        ));
    }
    if spared > 0 {
        let message = format!(
            "changes wait for a review in {}, whose stores stay",
            counted(spared, "root")
        );
        let failure = Failure::new(Exit::Findings, message).remedy(if_moved);
        return Err(failure.remedy("to remove them all the same, add --force"));
    }
    Ok(())
}

fn forget(args: &StoresArgs) -> Outcome {
    let root = find_root(args.root.as_deref(), recorded_root_around)?;
    let Some(history) = History::open(&root)? else {
        return Err(Failure::bad_input(format!(
            "nothing is recorded for {}",
            Escaped::path(&root)
        )));
    };
    for run in history.forget(&args.runs)? {
        output::note(format_args!("forgot {run}"));
    }
    Ok(())
}

impl ListedRoot {
    fn describe(&self) -> String {
        let name = match (&self.root, &self.owner) {
            (Some(root), _) => root,
            (None, Owner::Unknown(_)) => "a root that version 0.1.0 has left no path of",
            (None, _) => "not of one root",
        };
        let gone = if self.root_is_gone { " (no longer there)" } else { "" };
        let in_use = if self.in_use { " (in use)" } else { "" };
        let review = if self.awaits_review { " (awaits a review)" } else { "" };
        let mut text = format!("{name}{gone}{in_use}{review}: {}", ByteSize(self.bytes));
        for store in &self.stores {
            text += &format!(
                "\n  {:8}{:>10}  {}",
                store.kind,
                ByteSize(store.bytes).to_string(),
                store.path
            );
            if let Some(waiting @ 1..) = store.waiting {
                text += &format!(" ({} to review)", counted(waiting, "held change"));
            }
        }
        text
    }
}

impl ListedPlace {
    fn of(thing: &KeptThing) -> Self {
        Self {
            kind: thing.kind.clone(),
            path: Escaped::path(&thing.place).to_string(),
            bytes: thing.bytes(),
            in_use: thing.is_in_use(),
            waiting: thing.waiting(),
        }
    }
}
