//! Paths that the preset guards because of what the host has set up, and not because of their names.
//!
//! `core.hooksPath` can name any directory, and a link `.env` can lead to any file. `guard::survey` finds such places.
//! This file says what follows from them.

use foldhash::HashMap;

use super::secrets::originals;
use crate::rules::patterns::spelling::fold;
use crate::sys::backing::Kind;
use crate::sys::path::{RelPath, components};

pub const HOOK: &str = "git hook";
pub const PROGRAM: &str = "program in a git config";
pub const REMOTE: &str = "path of a git remote";

/// The hooks of git 2.56.
#[rustfmt::skip]
pub const HOOK_NAMES: [&str; 28] = [
    "applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist", "p4-pre-submit",
    "p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit", "post-index-change", "post-merge",
    "post-receive", "post-rewrite", "post-update", "pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit",
    "pre-push", "pre-rebase", "pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout",
    "reference-transaction", "sendemail-validate", "update",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GuardedPlace {
    pub path: RelPath,
    pub role: PlaceRole,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PlaceRole {
    /// The host also reaches it by this other path. So it and all beneath it get the preset's rules for that path too.
    Like(RelPath),
    /// The host runs or obeys it, or what lies beneath it. The text names the rule.
    Obeyed(&'static str),
    /// The host passes through here on its way to such a place, so a link here would send it elsewhere.
    Way(&'static str),
    /// The host passes through here on its way into a package directory. Installers make and remove links there, so
    /// each new one is judged by where it leads.
    WayIntoPackages,
    /// A push would run the hooks of a repository here. It is the path of a remote, or the name of one that is gone.
    NoRepository,
    /// The user's own config looks for hooks at this path in every repository, also in one that is made later.
    HooksOfAnyRepository,
    /// The same for a program.
    ProgramOfAnyRepository,
}

/// What a place means for one path.
pub enum PlaceRule {
    /// The preset judges this path too.
    Like(Vec<u8>),
    Protected(&'static str),
}

#[derive(Debug, Default)]
pub struct GuardedPlaces {
    /// By their paths in folded spelling.
    by_path: HashMap<Vec<u8>, Vec<GuardedPlace>>,
    of_any_repository: Vec<GuardedPlace>,
    has_link_targets: bool,
}

impl<'a> FromIterator<&'a GuardedPlace> for GuardedPlaces {
    fn from_iter<I: IntoIterator<Item = &'a GuardedPlace>>(all: I) -> Self {
        let mut places = Self::default();
        for place in all {
            places.has_link_targets |= matches!(place.role, PlaceRole::Like(_));
            let here = match place.role {
                PlaceRole::HooksOfAnyRepository | PlaceRole::ProgramOfAnyRepository => &mut places.of_any_repository,
                _ => places.by_path.entry(fold(place.path.bytes()).into()).or_default(),
            };
            if !here.contains(place) {
                here.push(place.clone());
            }
        }
        places
    }
}

impl GuardedPlaces {
    /// Whether the host also reaches `path` by another.
    pub fn is_linked_to(&self, path: &RelPath) -> bool {
        self.at_or_above(path.bytes())
            .any(|(place, _)| matches!(place.role, PlaceRole::Like(_)))
    }

    /// The places that the host's tools run, obey or read in the work tree at `top`, by their paths from there.
    pub fn obeyed_in(&self, top: &RelPath) -> impl Iterator<Item = RelPath> {
        let is_obeyed = |place: &&GuardedPlace| matches!(place.role, PlaceRole::Like(_) | PlaceRole::Obeyed(_));
        let here = self.by_path.values().flatten().filter(is_obeyed);
        let anywhere = self.of_any_repository.iter().map(|place| place.path.clone());
        here.filter_map(|place| place.path.inside(top)).chain(anywhere)
    }

    /// Whether a link outside the package directories leads to `path`, or through it.
    pub fn has_link_through(&self, path: &RelPath) -> bool {
        let is_way =
            |(place, rest): (&GuardedPlace, &[u8])| place.role == PlaceRole::WayIntoPackages && rest.is_empty();
        self.is_linked_to(path) || self.at_or_above(path.bytes()).any(is_way)
    }

    /// False for most paths, and only if [`Self::rules_for`] has nothing for any spelling of `path`.
    pub fn may_cover(&self, path: &[u8], kind: Kind) -> bool {
        (!self.by_path.is_empty() && self.at_or_above(path).next().is_some())
            || self.rule_of_any_repository(path, kind).is_some()
            || !self.as_copy_of_target(path).is_empty()
    }

    /// What the places mean for a `kind` of thing at `spelling`, which may be a `folded` one.
    pub fn rules_for(&self, spelling: &[u8], kind: Kind, folded: bool) -> Vec<PlaceRule> {
        let mut rules = Vec::new();
        for (place, rest) in self.at_or_above(spelling) {
            if !folded && !spelling.starts_with(place.path.bytes()) {
                continue;
            }
            match &place.role {
                PlaceRole::Like(other) => {
                    let separator: &[u8] = if rest.is_empty() { b"" } else { b"/" };
                    rules.push(PlaceRule::Like([other.bytes(), separator, rest].concat()));
                }
                PlaceRole::Obeyed(what) => rules.push(PlaceRule::Protected(what)),
                PlaceRole::Way(what) if rest.is_empty() && kind == Kind::Link => rules.push(PlaceRule::Protected(what)),
                // A file there could name a repository, and a directory is none without a `HEAD`.
                PlaceRole::NoRepository if kind != Kind::Dir && matches!(rest, b"" | b"HEAD" | b"head") => {
                    rules.push(PlaceRule::Protected(REMOTE));
                }
                _ => {}
            }
        }
        rules.extend(self.rule_of_any_repository(spelling, kind).map(PlaceRule::Protected));
        rules.extend(self.as_copy_of_target(spelling));
        rules
    }

    /// If `.env` leads to `vars`, an editor's `vars~` is judged like `.env~`.
    fn as_copy_of_target(&self, path: &[u8]) -> Vec<PlaceRule> {
        let mut rules = Vec::new();
        if !self.has_link_targets {
            return rules;
        }
        let (dir, name) = path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1));
        let name = String::from_utf8_lossy(name);
        for original in originals(&name).filter(|original| *original != name) {
            let original = [dir, original.as_bytes()].concat();
            for place in self.by_path.get(&*fold(&original)).into_iter().flatten() {
                if let PlaceRole::Like(link) = &place.role {
                    rules.push(PlaceRule::Like([link.bytes(), b"~"].concat()));
                }
            }
        }
        rules
    }

    /// Each place at or above some spelling of `path`, with the rest of that path.
    fn at_or_above<'a>(&'a self, path: &'a [u8]) -> impl Iterator<Item = (&'a GuardedPlace, &'a [u8])> {
        let ends = memchr::memchr_iter(b'/', path).chain([path.len()]);
        let splits = ends.map(|end| (&path[..end], path.get(end + 1..).unwrap_or_default()));
        std::iter::once((&b""[..], path)).chain(splits).flat_map(|(top, rest)| {
            let here = self.by_path.get(&*fold(top)).into_iter().flatten();
            here.map(move |place| (place, rest))
        })
    }

    /// Only git's own names for hooks count here, or `core.hooksPath=hooks` would guard every `src/hooks`.
    fn rule_of_any_repository(&self, path: &[u8], kind: Kind) -> Option<&'static str> {
        self.of_any_repository.iter().find_map(|place| {
            let path = fold(path);
            let ending = fold(place.path.bytes());
            let names = Vec::from_iter(components(&path));
            let wanted = Vec::from_iter(components(&ending));
            let (last, above) = names.split_last()?;
            let (what, is_run) = match place.role {
                PlaceRole::ProgramOfAnyRepository => (PROGRAM, names.ends_with(&wanted)),
                _ => (
                    HOOK,
                    above.ends_with(&wanted) && HOOK_NAMES.iter().any(|hook| hook.as_bytes() == *last),
                ),
            };
            let is_on_the_way = (1..=wanted.len()).any(|length| names.ends_with(&wanted[..length]));
            ((kind != Kind::Dir && is_run) || (kind == Kind::Link && is_on_the_way)).then_some(what)
        })
    }
}
