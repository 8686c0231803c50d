//! Applies the path rules to names and nodes.

use smallvec::SmallVec;

use super::git::{is_git, is_plain_config};
use super::locate::Located;
use super::{Caller, Mirror, Namespace};
use crate::backing::{Dir, Stat};
use crate::error::{Error, Result};
use crate::guard::git::worktrees::needed_by_worktree;
use crate::path::{Name, RelPath};
use crate::refusal::Reason;
use crate::rules::{Access, Rule, RuleSet, Ruling};
use crate::tree::{Kind, NodeId};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edit {
    Any,
    /// Flips the owner's execute bit, which is how git finds out whether modes are kept.
    ProbeMode,
}

impl Mirror {
    pub fn rules(&self) -> RuleSet {
        self.namespace.read().rules.set().clone()
    }

    /// Puts `set` in force, and returns once the kernel has dropped what the old rules let it cache.
    pub fn replace_rules(&self, set: RuleSet) -> std::result::Result<(), String> {
        let rules = self.namespace.read().rules.replaced_by(set)?;
        self.namespace.write().rules = rules;
        self.recheck_everything();
        Ok(())
    }

    pub(super) fn ruling(&self, namespace: &Namespace, path: &RelPath, kind: Kind) -> Option<Ruling> {
        let here = match namespace.rules.ruling(path, kind, || self.folds_case_above(path)) {
            Some(ruling) if ruling.rule.yields_to_checkout() && self.clones.is_checked_out(&self.root, path) => {
                namespace
                    .rules
                    .ruling_in_clone(path, kind, || self.folds_case_above(path))
            }
            ruling => ruling,
        };
        // The host may add a file to a directory that an overlay has renamed.
        let source = self.root.source_of(path);
        let there = source.and_then(|path| namespace.rules.ruling(&path, kind, || self.folds_case_above(&path)));
        there.into_iter().chain(here).max_by_key(|ruling| ruling.access)
    }

    /// Whether what a linked worktree of the host's needs would be lost with `path`.
    pub(super) fn spare_worktrees(&self, namespace: &Namespace, path: &RelPath) -> Result<()> {
        let is_guarded = |file: &RelPath| {
            let ruling = self.ruling(namespace, file, Kind::File);
            ruling.is_some_and(|ruling| matches!(ruling.rule, Rule::Preset(_)))
        };
        let Some(top) = needed_by_worktree(&self.root, &self.settings.scope, path, is_guarded) else {
            return Ok(());
        };
        let rule = Rule::Preset("git worktree");
        Err(Reason::CrossesRule { path: top, rule }.at(path.clone()).into())
    }

    /// Any directory on the way may be the one that ignores case.
    fn folds_case_above(&self, path: &RelPath) -> bool {
        let mut above = path.clone();
        let dirs = std::iter::from_fn(|| above.pop().then(|| self.root.real().dir().descend(&above)));
        dirs.flatten().any(|dir| dir.folds_case())
    }

    pub(super) fn ruling_in(&self, namespace: &Namespace, dir: &Located, name: Name<'_>, kind: Kind) -> Option<Ruling> {
        if namespace.rules.is_empty() {
            None
        } else {
            self.ruling(namespace, &dir.path.join(name), kind)
        }
    }

    pub(super) fn hidden_by(&self, namespace: &Namespace, dir: &Located, name: Name<'_>, kind: Kind) -> Option<Rule> {
        if namespace.rules.is_empty() {
            return None;
        }
        let ruling = self.ruling(namespace, &dir.path.join(name), kind);
        ruling
            .filter(|ruling| ruling.access == Access::Hidden)
            .map(|ruling| ruling.rule)
    }

    /// Whether a `kind` of thing may be made or removed under `name`.
    pub(super) fn may_touch(&self, namespace: &Namespace, dir: &Located, name: Name<'_>, kind: Kind) -> Result<()> {
        self.ruling_in(namespace, dir, name, kind)
            .map_or(Ok(()), |ruling| Err(refuse(ruling, dir.path.join(name))))
    }

    /// Runs `make` if the rules allow a new `kind` of thing under `name`.
    pub(super) fn make_if_allowed<T>(
        &self,
        namespace: &Namespace,
        caller: Caller,
        (dir, name): (&Located, Name<'_>),
        kind: Kind,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some(ruling) = self.ruling_in(namespace, dir, name, kind) else {
            return make();
        };
        let path = dir.path.join(name);
        let is_checkout = ruling.rule.yields_to_checkout() && is_git(caller) && matches!(dir.dir.find(name), Ok(None));
        if !(is_checkout && self.clones.has_room_for(&self.root, &path)) {
            return Err(refuse(ruling, path));
        }
        // A weaker rule may have been standing behind that one.
        if let Some(ruling) = namespace
            .rules
            .ruling_in_clone(&path, kind, || self.folds_case_above(&path))
        {
            return Err(refuse(ruling, path));
        }
        make().inspect(|_| self.clones.add_checkout(&self.root, &path))
    }

    /// Why the rename of a directory above it may not carry `name` in `dir` from the path `old` to `new`. What
    /// could not be removed here and made there cannot be moved either.
    pub(super) fn bars_carrying(
        &self,
        namespace: &Namespace,
        (dir, name): (&Dir, Name<'_>),
        kind: Kind,
        (old, new): (RelPath, RelPath),
    ) -> Option<Reason> {
        let is_config = |ruling: &Ruling| ruling.access == Access::GitConfig;
        let after = match self.clones.is_checked_out(&self.root, &old) {
            true => namespace
                .rules
                .ruling_in_clone(&new, kind, || self.folds_case_above(&new)),
            false => namespace.rules.ruling(&new, kind, || self.folds_case_above(&new)),
        };
        match (self.ruling(namespace, &old, kind), after) {
            (None, None) => None,
            (Some(before), Some(after)) if is_config(&before) && is_config(&after) && is_plain_config(dir, name) => {
                None
            }
            (Some(ruling), _) => Some(Reason::CrossesRule {
                path: old,
                rule: ruling.rule,
            }),
            (None, Some(ruling)) => Some(Reason::CrossesRule {
                path: new,
                rule: ruling.rule,
            }),
        }
    }

    pub(super) fn may_read(&self, namespace: &Namespace, id: NodeId) -> Result<()> {
        if namespace.rules.is_empty() {
            return Ok(());
        }
        let paths = self.paths_of(id);
        // Anyone can make a hidden node lose its name, by looking it up. That must not lift the rule.
        if paths.is_empty() && self.state.lock().tree.node(id)?.is_veiled() {
            return Err(Error::STALE);
        }
        match self.strictest(namespace, id, &paths) {
            Some((path, ruling)) if ruling.access == Access::Hidden => Err(refuse(ruling, path)),
            _ => Ok(()),
        }
    }

    pub(super) fn may_change(&self, namespace: &Namespace, id: NodeId, stat: &Stat, edit: Edit) -> Result<()> {
        if namespace.rules.is_empty() {
            return Ok(());
        }
        let paths = self.paths_of(id);
        // The file has names that are not known here, and any of them may be protected.
        if paths.is_empty() && stat.nlink > 0 && !self.handles.is_written(id) {
            return Err(Error::STALE);
        }
        match self.strictest(namespace, id, &paths) {
            Some((_, ruling)) if ruling.access == Access::GitConfig && edit == Edit::ProbeMode => Ok(()),
            Some((path, ruling)) => Err(refuse(ruling, path)),
            None => Ok(()),
        }
    }

    /// A path of `id`, for messages.
    pub(super) fn path_of(&self, id: NodeId) -> RelPath {
        self.state.lock().tree.path(id).unwrap_or_default()
    }

    /// A request on a file does not say which of its names was used, so all that are known count.
    fn paths_of(&self, id: NodeId) -> SmallVec<[RelPath; 1]> {
        let state = self.state.lock();
        let places = state.tree.node(id).map(|node| node.places()).unwrap_or_default();
        let paths = places.iter().filter_map(|place| {
            let mut path = state.tree.path(place.parent).ok()?;
            path.push(place.name.as_name());
            Some(path)
        });
        paths.chain((id == NodeId::ROOT).then(RelPath::default)).collect()
    }

    fn strictest(&self, namespace: &Namespace, id: NodeId, paths: &[RelPath]) -> Option<(RelPath, Ruling)> {
        let kind = self.state.lock().tree.node(id).ok()?.identity().kind;
        let rulings = paths
            .iter()
            .filter_map(|path| Some((path, self.ruling(namespace, path, kind)?)));
        rulings
            .max_by_key(|(_, ruling)| ruling.access)
            .map(|(path, ruling)| (path.clone(), ruling))
    }
}

pub(super) fn refuse(ruling: Ruling, path: RelPath) -> Error {
    let reason = match ruling.access {
        Access::Hidden => Reason::Hidden(ruling.rule),
        Access::Protected | Access::GitConfig => Reason::Protected(ruling.rule),
    };
    reason.at(path).into()
}
