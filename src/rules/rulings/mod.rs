//! Combines the user's patterns, the preset and the daemon's own files into one answer for a path.

mod git_files;
mod held;
mod object_files;

use std::sync::Arc;

pub use git_files::GitFile;
pub use held::HeldAs;
pub use object_files::{NOT_NAMED_BY_CHECKSUM, ObjectFile, Truth};

use super::patterns::spelling::{fold, has_short_name};
use super::preset::places::PlaceRule;
use super::preset::{self, PathFacts};
use super::{GuardedPlaces, PatternMatch, Patterns, Preset, Restriction, Rule, RuleSet, Ruling, Site};
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

/// Which rules a question is about.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Among {
    All,
    /// Those that hold even for what git has checked out in a new repository.
    InClone,
    /// Those that refuse even with `--hold`.
    NotHeld,
    /// The preset's alone.
    Held,
}

/// A [`RuleSet`] with its patterns compiled, together with the rules that follow from the [`Site`].
pub struct Rules {
    set: RuleSet,
    site: Site,
    hide: Patterns,
    protect: Patterns,
}

impl Rules {
    pub fn new(set: RuleSet, site: Site) -> Result<Self, String> {
        if site.holds && set.preset == Preset::None {
            return Err("--hold holds what the preset would refuse, and there is no preset; add --preset agent".into());
        }
        Ok(Self {
            hide: Patterns::new(&set.hide)?,
            protect: Patterns::new(&set.protect)?,
            set,
            site,
        })
    }

    /// The rules that hold once the user has chosen `set` instead.
    pub fn replaced_by(&self, set: RuleSet) -> Result<Self, String> {
        Self::new(set, self.site.clone())
    }

    pub fn set(&self) -> &RuleSet {
        &self.set
    }

    pub fn is_empty(&self) -> bool {
        self.set.preset == Preset::None && self.hide.is_empty() && self.protect.is_empty() && self.site.own.is_empty()
    }

    /// The strictest rule that refuses, for a `kind` of thing at `path`. `folds_case` says whether the filesystem takes other
    /// spellings for the same name. It is asked only if another spelling of the path is more restricted.
    pub fn ruling(&self, path: &RelPath, kind: Kind, folds_case: impl Fn() -> bool) -> Option<Ruling> {
        if let Some(ruling) = self.temporary_file(path) {
            return Some(ruling);
        }
        let ruling = self.decide(path, kind, Among::All, &folds_case)?;
        if self.site.holds && matches!(ruling.rule, Rule::Preset(_)) {
            // A rule of the user's may have been standing behind that one.
            return self.decide(path, kind, Among::NotHeld, folds_case);
        }
        Some(ruling)
    }

    /// The same for what git has checked out in a new repository. Only the rules that do not yield to that hold.
    pub fn ruling_in_clone(&self, path: &RelPath, kind: Kind, folds_case: impl FnOnce() -> bool) -> Option<Ruling> {
        self.decide(path, kind, Among::InClone, folds_case)
    }

    fn decide(&self, path: &RelPath, kind: Kind, among: Among, folds_case: impl FnOnce() -> bool) -> Option<Ruling> {
        if self.is_empty() || path.is_root() {
            return None;
        }
        let places = self.places_at(path, kind);
        let places = places.as_deref();
        let preset = self.set.preset == Preset::Agent
            && (self.site.is_git_dir || places.is_some() || preset::may_apply(path.bytes()));
        let may_be_alias = has_short_name(path.bytes());
        if !preset && !may_be_alias && self.hide.is_empty() && self.protect.is_empty() && self.site.own.is_empty() {
            return None;
        }
        // Where the filesystem ignores case, `.GIT` opens `.git`. So the path is judged both as it is spelled and in
        // folded form. A DOS short name such as `GIT~1` could stand for any file there, so it is hidden outright.
        let exact = self.strictest(among, path.bytes(), kind, false, preset, places);
        let spelling = fold(path.bytes());
        let folded = if may_be_alias {
            Some(Restriction::Hidden.by(Rule::Own("DOS short name")))
        } else if *spelling != *path.bytes() || places.is_some() || self.spelling_may_differ(path) {
            self.strictest(among, &spelling, kind, true, preset, places)
        } else {
            return exact;
        };
        let restriction = |ruling: &Option<Ruling>| ruling.as_ref().map(|ruling| ruling.restriction);
        if restriction(&folded) > restriction(&exact) && folds_case() {
            folded
        } else {
            exact
        }
    }

    /// The root's places, if one of them may matter for a `kind` of thing at `path`.
    pub fn places_at(&self, path: &RelPath, kind: Kind) -> Option<Arc<GuardedPlaces>> {
        let places = self.places_around(path, kind);
        places.filter(|places| places.may_cover(path.bytes(), kind))
    }

    /// All of the root's places that are known, once the directories above `path` have been looked at.
    pub fn places_around(&self, path: &RelPath, kind: Kind) -> Option<Arc<GuardedPlaces>> {
        let survey = self.site.survey.as_ref()?;
        (self.set.preset != Preset::None).then(|| survey.places_around(path, kind))
    }

    /// The rule by which the preset refuses or holds a change to a `kind` of thing at `path`.
    pub fn preset_guard(&self, path: &RelPath, kind: Kind, folds_case: impl FnOnce() -> bool) -> Option<Rule> {
        let rule = self.decide(path, kind, Among::Held, folds_case)?.rule;
        matches!(rule, Rule::Preset(_)).then_some(rule)
    }

    /// Whether the user has lifted the preset's protection from a `kind` of thing at `path`.
    pub fn is_exempt(&self, path: &RelPath, kind: Kind) -> bool {
        matches!(self.protect.find(path.bytes(), kind, false), PatternMatch::Exempt)
    }

    /// The rule for what the host's tools reach through the directory `path`.
    pub fn rule_beyond(&self, path: &RelPath, folds_case: impl Fn() -> bool) -> Option<Rule> {
        let config = path.with("config");
        if self.preset_guard(&config, Kind::File, &folds_case).is_some() {
            return Some(Rule::Preset(preset::GIT_DIRECTORY));
        }
        // Where a link could lead them astray, a closed directory stops them. But no link at all may be in a git
        // directory, and a virtual environment may be called `.env`.
        match self.preset_guard(path, Kind::Link, folds_case)? {
            rule if rule.is_redirection() || rule.is_symlink_probe() => None,
            Rule::Preset(what) if preset::SECRETS.contains(&what) => None,
            rule => Some(rule),
        }
    }

    /// The preset's rule for `path`, whether or not it is lifted there.
    pub fn preset_rule(&self, path: &RelPath, kind: Kind) -> Option<Rule> {
        if self.set.preset != Preset::Agent {
            return None;
        }
        let [hidden, protected] = preset::rulings(path.bytes(), kind, self.facts(false));
        let by_place = || self.ruling_by_place(&*self.places_at(path, kind)?, path.bytes(), kind, false, |_| true);
        Some(hidden.or(protected).or_else(by_place)?.rule)
    }

    fn facts(&self, folded: bool) -> PathFacts {
        let in_git_dir = self.site.is_git_dir;
        PathFacts { folded, in_git_dir }
    }

    /// Whether some rule is not spelled in folded form. The preset's only such name, `HEAD`, is at the top.
    fn spelling_may_differ(&self, path: &RelPath) -> bool {
        self.hide.has_unfolded || self.protect.has_unfolded || !self.site.own.is_empty() || path.depth() == 1
    }

    /// The strictest rule `among` some, for one `spelling` of a path. `preset` is false if the preset cannot apply to it.
    fn strictest(
        &self,
        among: Among,
        spelling: &[u8],
        kind: Kind,
        folded: bool,
        preset: bool,
        places: Option<&GuardedPlaces>,
    ) -> Option<Ruling> {
        let hide = self.hide.find(spelling, kind, folded);
        let protect = self.protect.find(spelling, kind, folded);
        let facts = self.facts(folded);
        // A rule of the preset gives way to a `!` pattern of the user's of the same kind. In a new clone, so does one
        // about files that a repository may track.
        let stands = |ruling: &Ruling| {
            let own_patterns = if ruling.hides() { &hide } else { &protect };
            let is_negated = matches!((&ruling.rule, own_patterns), (Rule::Preset(_), PatternMatch::Exempt));
            let counts = match among {
                Among::All | Among::Held => true,
                Among::InClone => !ruling.rule.yields_to_checkout(),
                Among::NotHeld => !held::can_hold(&ruling.rule, kind),
            };
            counts && !is_negated
        };
        let preset = preset.then(|| {
            let by_name = preset::rulings(spelling, kind, facts)
                .into_iter()
                .flatten()
                .find(stands);
            let by_place = places.and_then(|places| self.ruling_by_place(places, spelling, kind, folded, stands));
            // Between equals the last counts. A rule that does not yield to a checkout must not be lost behind one that does.
            let both = by_place.into_iter().chain(by_name);
            both.max_by_key(|ruling| (ruling.restriction, !ruling.rule.yields_to_checkout()))
        });
        if among == Among::Held {
            return preset.flatten();
        }
        let hide = hide.into_ruling(Restriction::Hidden, Rule::Hide);
        let protect = protect.into_ruling(Restriction::Protected, Rule::Protect);
        [preset.flatten(), protect, hide, self.own(spelling, kind, folded)]
            .into_iter()
            .flatten()
            .max_by_key(|ruling| ruling.restriction)
    }

    /// The strictest rule that `stands`, of those that the `places` give a path.
    fn ruling_by_place(
        &self,
        places: &GuardedPlaces,
        spelling: &[u8],
        kind: Kind,
        folded: bool,
        stands: impl Fn(&Ruling) -> bool,
    ) -> Option<Ruling> {
        let mut rulings = Vec::new();
        for rule in places.rules_for(spelling, kind, folded) {
            match rule {
                PlaceRule::Protected(what) => rulings.push(Restriction::Protected.by(Rule::Preset(what))),
                PlaceRule::Like(other) => {
                    let in_git_dir = false;
                    // Whoever exempts the link `.env` means its target too.
                    let [hidden, protected] = preset::rulings(&other, kind, PathFacts { folded, in_git_dir });
                    for (ruling, patterns) in [(hidden, &self.hide), (protected, &self.protect)] {
                        if !matches!(patterns.find(&other, kind, folded), PatternMatch::Exempt) {
                            rulings.extend(ruling);
                        }
                    }
                }
            }
        }
        let standing = rulings.into_iter().filter(stands);
        standing.max_by_key(|ruling| (ruling.restriction, !ruling.rule.yields_to_checkout()))
    }

    /// The rule for one of the daemon's own files, or for anything beneath one.
    fn own(&self, spelling: &[u8], kind: Kind, folded: bool) -> Option<Ruling> {
        let beneath = |path: &[u8], top: &[u8]| matches!(path.strip_prefix(top), Some([] | [b'/', ..]));
        self.site.own.iter().find_map(|(own, ruling)| {
            let own = if folded { fold(own.bytes()) } else { own.bytes().into() };
            if beneath(spelling, &own) {
                return Some(ruling.clone());
            }
            // A symlink on the way to such a file is protected too, since changing it would redirect the daemon's path.
            (kind == Kind::Link && beneath(&own, spelling)).then(|| Restriction::Protected.by(ruling.rule.clone()))
        })
    }
}

impl Rule {
    /// Whether the rule is about files that a repository may track.
    pub fn yields_to_checkout(&self) -> bool {
        matches!(self, Self::Preset(what) if preset::TRACKABLE.contains(what))
    }
}

#[cfg(test)]
mod tests;
