//! Puts the parts of one mount together, and answers the commands that need several of them.
//!
//! ```text
//! kernel ── Mirror ── Access, the door ── Root
//!             │          ├── guard: the host's servers, then the gates, then the held changes, then the rules
//!             │          └── separator: copies a file that has a name outside the root
//!             └── hooks: the rules, the held changes, the gate
//! ```

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::hooks::GitHabits;
use super::prepare::Prepared;
use crate::changes::gate::{Checks, Gate};
use crate::changes::hold::Holding;
use crate::changes::objects::ObjectGate;
use crate::changes::undo::record::UndoKeeper;
use crate::contain::door::{Access, Guard, Root, Separator};
use crate::contain::hard_links::{HardLinks, MountLinks};
use crate::fs::hooks::{Hooks, Replayer};
use crate::fs::{EscapingLinks, Mirror, NodeTables};
use crate::refusals::log::RefusalLog;
use crate::rules::guard::{Explanation, RuleGuard};
use crate::rules::host::{HostGuard, ProcessProbe};
use crate::rules::{Restriction, RootKind, RuleSet};
use crate::sys::backing::{Creator, Stat};
use crate::sys::path::RelPath;

pub struct Parts {
    pub root: Arc<Root>,
    pub mirror: Arc<Mirror>,
    pub guard: Arc<RuleGuard>,
    pub holding: Option<Arc<Holding>>,
    pub gate: Option<Arc<ObjectGate>>,
    pub refusal_log: Arc<RefusalLog>,
    access: Arc<Access>,
    keeper: Option<&'static UndoKeeper>,
    /// What the root was when it was mounted. A reload does not look again, since the mount's users have been at it. It is
    /// locked during a reload, so that each answer speaks of the rules that its client sent.
    root_kind: Mutex<RootKind>,
}

impl Parts {
    pub fn assemble(
        root: Arc<Root>,
        prepared: Prepared,
        keeper: Option<&'static UndoKeeper>,
        refusal_log: Arc<RefusalLog>,
        replayer: Option<Box<dyn Replayer>>,
        probe: ProcessProbe,
    ) -> io::Result<Self> {
        let mut settings = prepared.settings;
        let limits = prepared.limits;
        settings.raises_events &= replayer.is_some();
        settings.warms &= replayer.is_some();
        let tables = NodeTables::new(&settings);

        let scope = limits.scope.clone();
        let guard = RuleGuard::new(
            root.clone(),
            prepared.rules,
            prepared.survey,
            scope,
            settings.shown_owner,
        )?;
        let guard = Arc::new(guard);
        let mut holding = None;
        if let Some(places) = prepared.held {
            let scope = limits.scope.clone();
            let refusal_log = Some(refusal_log.clone());
            let held = Holding::new(
                root.clone(),
                places,
                guard.clone(),
                scope,
                refusal_log,
                limits.read_only,
            )?;
            holding = Some(Arc::new(held));
        }
        let mut separator = None;
        if prepared.copies_linked_files {
            separator = Some(hard_link_separator(&root, &guard, holding.as_deref(), &tables)?);
        }

        // With `--hold`, callers see the root with their held changes in it, and the holder asks the rules.
        let (mut view, mut rules): (_, Arc<dyn Guard>) = match &holding {
            Some(holding) => (Arc::new(holding.shown_root()), holding.door_guard()),
            None => (root.clone(), guard.clone()),
        };
        let mut gate = None;
        if let Some(mut git_places) = prepared.gated {
            git_places.add(limits.scope.root.clone(), root.dir().clone());
            let checks = Checks {
                root: root.clone(),
                guard: guard.clone(),
                git_places,
                trust: prepared.trust,
                holding: holding.clone(),
                files_with_bit: Default::default(),
            };
            let new = Arc::new(Gate::new(checks, &view, rules, refusal_log.clone()));
            let new = Arc::new(ObjectGate::new(root.clone(), guard.clone(), new, refusal_log.clone()));
            view = Arc::new(root.viewed_through(new.clone()));
            rules = new.clone();
            gate = Some(new);
        }
        let door_guard = Arc::new(HostGuard {
            rules,
            root: view.clone(),
            probe,
        });
        let creator = Creator::new(prepared.creates_as_caller);
        let access = Access::new(view, limits, creator, door_guard, Box::new(tables.clone()), separator)?;
        let access = Arc::new(access);

        if let Some(keeper) = keeper {
            keeper.log_refusals_in(refusal_log.clone());
        }
        let hooks = Hooks {
            rules: guard.clone(),
            habits: Box::new(GitHabits),
            stand_ins: holding.as_ref().map(|holding| holding.view.clone() as _),
            copies: gate.clone().map(|gate| gate as _),
        };
        let mirror = Mirror::new(access.clone(), tables, settings, hooks, refusal_log.clone(), replayer)?;
        Ok(Self {
            root,
            mirror: Arc::new(mirror),
            guard,
            holding,
            gate,
            refusal_log,
            access,
            keeper,
            root_kind: Mutex::new(prepared.root_kind),
        })
    }

    /// Finishes the audit log and the run of `--undo`. Call it when the mount ends.
    pub fn end_records(&self) {
        if let Some(gate) = &self.gate {
            gate.end();
        }
        self.refusal_log.flush();
        if let Some(keeper) = self.keeper {
            keeper.end();
        }
    }

    /// Says what applies to `path`, without changing anything.
    pub fn explain(&self, path: &[u8]) -> Explanation {
        let view = self.holding.as_deref().map(Holding::shown_root);
        let hides_links = self.mirror.settings().escaping_links == EscapingLinks::Hide;
        let limits = self.access.limits();
        self.guard.explain(view.as_ref(), limits, hides_links, path)
    }

    /// Returns the new checkpoint's id.
    pub fn checkpoint(&self, name: Option<String>) -> Result<String, String> {
        let no_undo = "this mount records no changes\n  start it with --undo, and without --overlay or --read-only";
        let keeper = self.keeper.ok_or(no_undo)?;
        self.mirror.write_back_mappings();
        let marked = self.access.between_requests(|| keeper.checkpoint(name));
        marked.map_err(|errno| format!("cannot record the checkpoint: {errno}\n  make room where --undo keeps things"))
    }

    /// Puts `set` in force, and returns once the kernel has dropped what the old rules let it cache.
    ///
    /// A descriptor cannot be taken back: with passthrough the daemon does not even see its use. So the result names,
    /// escaped, each file that is still open in a way that the new rules refuse.
    pub fn reload(&self, set: RuleSet) -> Result<Vec<String>, String> {
        let root_kind = self.root_kind.lock();
        let rules = self.guard.rules().replaced_by(root_kind.complete(set))?;
        let still_open = self.access.between_requests(|| {
            self.guard.replace_rules(rules);
            self.open_against_rules()
        });
        self.mirror.recheck_everything();
        tracing::info!("new rules are in force");
        Ok(still_open)
    }

    /// The open files that are now hidden, or that are open for writing and now fall under any rule.
    fn open_against_rules(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for handle in self.mirror.open_files() {
            if let Ok(Some((path, ruling))) = self.guard.ruling_for(&self.access, handle.node)
                && (ruling.restriction == Restriction::Hidden || handle.is_writable())
            {
                paths.push(path.to_string());
            }
        }
        paths.sort();
        paths
    }

    /// The files, escaped, that callers could write unseen after the host had made them guarded ones.
    pub fn written_unseen(&self) -> Vec<String> {
        if self.mirror.features().passthrough {
            for writer in self.mirror.open_files().iter().filter(|handle| handle.is_writable()) {
                self.guard.note_unseen_writer(&self.access, writer.node);
            }
        }
        Vec::from_iter(self.guard.written_unseen())
    }
}

fn hard_link_separator(
    root: &Root,
    guard: &Arc<RuleGuard>,
    holding: Option<&Holding>,
    tables: &NodeTables,
) -> io::Result<Box<dyn Separator>> {
    let guard = Arc::clone(guard);
    let is_guarded = move |path: &RelPath, file: &Stat| {
        guard.ruling(path, file.kind()).is_some()
            || guard.held_as(path, file.kind()).is_some()
            || guard.git_file(path).is_some()
            || guard.rules().object_file_at(path).is_some()
    };
    let held_files = holding.map(|holding| holding.store().files.clone());
    Ok(Box::new(MountLinks {
        links: HardLinks::new(root.clone(), held_files, Box::new(is_guarded))?,
        move_readers: Box::new(tables.reader_mover()),
        forget_names: Box::new(tables.name_dropper()),
    }))
}
