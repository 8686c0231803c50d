//! Judges what an `undo` writes where it lands, by who can have written it.
//!
//! The log cannot tell the host from another mount: both are just not this run. But no caller can write under a guarded
//! name. So a file may land at one only if that is where it was found, or if it was found under the same guard. Otherwise a
//! run could move `.git/hooks` aside, delete the hook that another has put there, and move the directory back. `places`
//! deals with the paths that are guarded only at times.

use super::{Provenance, Rewind, RunRules};
use crate::changes::diff::{Item, PathChange};
use crate::contain::link;
use crate::rules::guard;
use crate::rules::{Rule, Rules, Ruling};
use crate::sys::backing::Kind;
use crate::sys::path::{Escaped, RelPath};

/// Why what was at one path must not come to another.
pub(super) enum Crossing {
    /// It is a link, and would lead out of the root from there.
    LeadsOut,
    Rule(Rule),
}

impl Rewind {
    /// Takes out of `changes` what was kept at one path, and must not come back at another. All else can still be undone.
    /// Returns whether there was any.
    pub(super) fn leave_out_crossings(&mut self) -> bool {
        let count = self.changes.len();
        for change in std::mem::take(&mut self.changes) {
            match self.why_left_out(&change) {
                Some(why) => self.left_out.push((change.path, why)),
                None => self.changes.push(change),
            }
        }
        self.changes.len() < count
    }

    /// A directory comes back in any case, but not with a mode, an owner or an ACL that is a caller's.
    pub(super) fn leave_out_access(&mut self) {
        for mut change in std::mem::take(&mut self.changes) {
            if let Some((safe, rule)) = self.with_safe_access(&change) {
                let mode = change.new.replace(safe).map_or(0, |then| then.stat.mode);
                let why =
                    format!("a caller may have set its mode {mode:04o}, owner or ACL, which the rule {rule} guards");
                self.left_out.push((change.path.clone(), why));
            }
            self.changes.push(change);
        }
    }

    fn why_left_out(&self, change: &PathChange) -> Option<String> {
        let (then, origin) = change.new.as_ref().zip(self.origins.get(&change.path))?;
        let why = self.why_crossing(then, origin).or_else(|| {
            let is_only_moved = origin.survivor.is_some() && origin.now_at.as_ref().is_some_and(|at| *at != then.at);
            if then.is_dir() || is_only_moved || self.is_only_time(change, origin) {
                return None;
            }
            let rule = self.later_guard(then, origin)?;
            if self.differs_harmlessly(change) {
                return None;
            }
            Some(format!(
                "it was not guarded when the run changed it, and would come under the rule {rule}"
            ))
        })?;
        Some(match (&then.link, self.place_of_kept(origin)) {
            (Some(text), _) => format!("{why}; its target was {}", Escaped(text)),
            (None, Some(place)) => format!("{why}; if you trust it, copy it from {place}"),
            (None, None) => why,
        })
    }

    fn why_crossing(&self, then: &Item, origin: &Provenance) -> Option<String> {
        let path = &then.at;
        // What the root still has is only moved. That can be refused, since the user can move it first.
        if origin.survivor.is_some() && origin.now_at.is_some() {
            return None;
        }
        // It was changed by another of its names, and this one has stayed. Only the host links to a guarded file.
        if then.stat.nlink > 1 && origin.now_at.as_ref() == Some(path) {
            return None;
        }
        let kind = then.stat.kind();
        Some(match &origin.kept_from {
            Some(from) => match self.crossing(from, path, kind, then.link.as_deref())? {
                Crossing::LeadsOut => format!(
                    "the link was at {}, and would lead out of the root",
                    Escaped(from.bytes())
                ),
                Crossing::Rule(rule) => format!(
                    "it was at {} when the run changed it, and would cross the rule {rule}",
                    Escaped(from.bytes())
                ),
            },
            None => {
                let rule = self
                    .rules
                    .iter()
                    .find_map(|rules| self.ruling(&rules.after, path, kind))?
                    .rule;
                format!("it was changed by another name, and would come under the rule {rule}")
            }
        })
    }

    fn place_of_kept(&self, origin: &Provenance) -> Option<String> {
        let (run, file) = origin.kept?;
        Some(format!("{}/{run}/{file}", Escaped::path(self.span.store.path())))
    }

    /// What stands against bringing a `kind` of thing from `from` to `to`. `link` is its text, if it is a link.
    pub(super) fn crossing(&self, from: &RelPath, to: &RelPath, kind: Kind, link: Option<&[u8]>) -> Option<Crossing> {
        // Rules are about the files in a directory. With `--hold`, the directory itself may be renamed.
        if from == to || kind == Kind::Dir {
            return None;
        }
        if link.is_some_and(|text| link::move_escapes(text, from.depth() - 1, to.depth() - 1)) {
            return Some(Crossing::LeadsOut);
        }
        let crossed = |rules| self.crossed_rule(rules, from, to, kind);
        self.rules.iter().find_map(crossed).map(Crossing::Rule)
    }

    fn crossed_rule(&self, all: &RunRules, from: &RelPath, to: &RelPath, kind: Kind) -> Option<Rule> {
        let rules = &all.after;
        match [self.ruling(&all.now, from, kind), self.ruling(rules, to, kind)] {
            [None, None] => match [from, to].map(|path| rules.stray_head(path, kind, || false)) {
                [None, rule] if self.span.may_have_held() => rule,
                _ => None,
            },
            [Some(before), Some(after)] if before == after && self.can_travel(rules, &after.rule, to) => None,
            [before, after] => after.or(before).map(|ruling| ruling.rule),
        }
    }

    pub(super) fn ruling(&self, rules: &Rules, path: &RelPath, kind: Kind) -> Option<Ruling> {
        guard::ruling(rules, &self.root, path, kind, || false)
    }

    /// Whether a file that `rule` guards at another path is as harmless at `to`.
    fn can_travel(&self, rules: &Rules, rule: &Rule, to: &RelPath) -> bool {
        // A caller can check out settings in a new clone, but never those at the top of the root.
        if rule.yields_to_checkout() {
            return guard::may_hold_clone(rules, &self.root, &to.names().take(1).collect());
        }
        // A caller can make a worktree's `.git`, which is checked only for the place that it is made in.
        !rule.is_redirection()
    }
}
