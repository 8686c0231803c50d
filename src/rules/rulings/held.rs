//! What the rules mean with `--hold`: which paths are held, and as what.

use super::{Among, Rules};
use crate::rules::patterns::spelling::fold;
use crate::rules::{HOOK_NAMES, PRIVATE_PREFIX, Preset, Restriction, Rule, Ruling, preset};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath};

/// With `objects` and `refs` beside it, such a file makes any directory a repository, with a config of its own.
const STRAY_HEAD: &str = "HEAD outside a git directory";

/// Why changes to a path are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeldAs {
    /// The host's file is never shown.
    Secret,
    /// Settings of an editor, an agent or the like, which mean the same wherever their directory moves.
    Settings,
    /// Its harmless keys land at once.
    GitConfig,
    /// Any other file that steers the host's git.
    Git,
}

/// Directories are never held. Most of them do no harm either, so only one that git would mistake is still refused.
pub(super) fn can_hold(rule: &Rule, kind: Kind) -> bool {
    matches!(rule, Rule::Preset(_)) && (kind != Kind::Dir || !rule.is_redirection())
}

impl Rules {
    pub fn holds(&self) -> bool {
        self.site.holds
    }

    /// False for most paths, and only if [`Self::held_as`] has nothing for `path`.
    pub fn may_hold(&self, path: &RelPath) -> bool {
        self.site.is_git_dir
            || preset::may_apply(path.bytes())
            || may_be_head(path)
            || self.places_at(path, Kind::Link).is_some()
    }

    /// How the preset guards a `kind` of thing at `path`, and by which rule. `None` without `--hold`.
    /// `folds_case` is as for [`Self::ruling`].
    pub fn held_as(&self, path: &RelPath, kind: Kind, folds_case: impl Fn() -> bool) -> Option<(HeldAs, Rule)> {
        if !self.site.holds || !self.may_hold(path) {
            return None;
        }
        let Some(Ruling { restriction, rule }) = self.decide(path, kind, Among::Held, &folds_case) else {
            return Some((HeldAs::Settings, self.stray_head(path, kind, folds_case)?));
        };
        let held_as = match restriction {
            _ if !matches!(rule, Rule::Preset(_)) => return None,
            Restriction::Hidden => HeldAs::Secret,
            Restriction::GitConfig => HeldAs::GitConfig,
            Restriction::Protected if rule.yields_to_checkout() || !self.is_in_git_by_name(path, kind, &rule) => {
                HeldAs::Settings
            }
            Restriction::Protected => HeldAs::Git,
        };
        Some((held_as, rule))
    }

    /// False for a hook or an include in the work tree, which can be moved like any settings.
    fn is_in_git_by_name(&self, path: &RelPath, kind: Kind, rule: &Rule) -> bool {
        self.site.is_git_dir
            || rule.is_redirection()
            || self.places_at(path, kind).is_none()
            || preset::in_git_dir(path)
    }

    /// The rule that only `--hold` has, for a path that the preset leaves alone otherwise.
    pub fn stray_head(&self, path: &RelPath, kind: Kind, folds_case: impl Fn() -> bool) -> Option<Rule> {
        let may_be = kind != Kind::Dir && self.set.preset == Preset::Agent;
        (may_be && self.makes_repository(path, kind, folds_case)).then_some(Rule::Preset(STRAY_HEAD))
    }

    /// Whether the file at `path` would help to make a repository of a directory whose config nobody guards.
    fn makes_repository(&self, path: &RelPath, kind: Kind, folds_case: impl Fn() -> bool) -> bool {
        let Some((dir, name)) = path.split_last() else {
            return false;
        };
        let is = |wanted: &[u8]| name.bytes() == wanted || (fold(name.bytes()) == fold(wanted) && folds_case());
        let has_guarded_config = || self.preset_rule(&dir.with("config"), Kind::File).is_some();
        // Where git keeps a `HEAD` of its own accord, the other half is held instead.
        let is_needed = match self.keeps_other_head(&dir) {
            true => is(b"config") || is(b"commondir"),
            false => is(b"HEAD") && !has_guarded_config(),
        };
        let is_hook = || {
            let is_in_hooks = |(above, hooks): (RelPath, Name<'_>)| {
                *fold(hooks.bytes()) == *b"hooks" && self.keeps_other_head(&above)
            };
            dir.split_last().is_some_and(is_in_hooks) && HOOK_NAMES.iter().any(|hook| is(hook.as_bytes()))
        };
        (is_needed || is_hook()) && !self.is_exempt(path, kind)
    }

    /// Whether `dir` is for a git directory's logs, or for the branches of one of its remotes.
    fn keeps_other_head(&self, dir: &RelPath) -> bool {
        let names = Vec::from_iter(dir.names().map(Name::bytes));
        // That is the rule for any link in a git directory.
        let is_in_git_dir = || {
            self.preset_rule(dir, Kind::Link)
                .is_some_and(|rule| rule.is_redirection())
        };
        matches!(names[..], [.., b"logs"] | [.., b"refs", b"remotes", _]) && is_in_git_dir()
    }

    /// What leaves the store, or comes back by an `undo`, waits under a temporary name in any directory. A caller who got at
    /// it there could swap what lands at a guarded path.
    pub(super) fn temporary_file(&self, path: &RelPath) -> Option<Ruling> {
        if self.set.preset == Preset::None {
            return None;
        }
        let name = path.names().next_back()?.bytes();
        let may_be = name.first().is_some_and(|first| *first == b'.' || !first.is_ascii());
        let is_temporary = may_be && fold(name).starts_with(PRIVATE_PREFIX.as_bytes());
        is_temporary.then_some(Restriction::Hidden.by(Rule::Own("temporary file")))
    }
}

/// Whether the last name is `HEAD` in some spelling.
fn may_be_head(path: &RelPath) -> bool {
    let name = path.bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case(b"head")) && *fold(name) == *b"head"
}
