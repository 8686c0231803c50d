//! Says what applies to a path, without changing anything.

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::RuleGuard;
use crate::contain::door::{Limits, Root, Surroundings};
use crate::contain::link::Verdict;
use crate::refusals::{Reason, Refusal};
use crate::rules::{HeldAs, Restriction};
use crate::sys::backing::Kind;
use crate::sys::path::{Escaped, MAX_LINKS, Name, RelPath, components};

/// All text is escaped already.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    pub path: String,
    /// `writable`, `read-only`, `protected`, `git-config`, `held`, `hidden`, `refused` or `outside`.
    pub access: String,
    pub rule: Option<String>,
    /// What was met on the way, in order.
    pub reasons: Vec<String>,
    pub remedy: Option<String>,
}

impl Explanation {
    fn ending(mut self, access: &str, reason: impl Into<String>) -> Self {
        self.access = access.into();
        self.reasons.push(reason.into());
        self
    }

    fn refused(self, access: &str, refusal: Refusal) -> Self {
        Self {
            rule: Some(refusal.reason.rule()),
            remedy: Some(refusal.remedy()),
            ..self.ending(access, format!("{}: {}", refusal.path, refusal.why()))
        }
    }
}

impl RuleGuard {
    /// Walks `path` from the root as a caller would. A holding mount gives its `view` of the root.
    pub fn explain(
        &self,
        view: Option<&Root>,
        limits: &Limits,
        hides_escaping_links: bool,
        path: &[u8],
    ) -> Explanation {
        let root = view.unwrap_or(&self.root);
        let world = Surroundings {
            root,
            allowed: &limits.allowed,
            guard: Some(self),
        };
        let access = if limits.read_only { "read-only" } else { "writable" };
        let mut told = Explanation {
            path: Escaped(if path.is_empty() { b"." } else { path }).to_string(),
            access: access.into(),
            ..Explanation::default()
        };
        let mut ahead: Vec<Vec<u8>> = components(path).rev().map(Vec::from).collect();
        let mut at = RelPath::default();
        let mut kind = Kind::Dir;
        let mut links = 0;
        while let Some(part) = ahead.pop() {
            let Ok(name) = Name::new(&part) else {
                if at.pop() {
                    continue;
                }
                let why = "its own .. leaves the mount, which only rootbound run or a container prevents";
                return told.ending("outside", why);
            };
            let dir = at.clone();
            at.push(name);
            let found = root.dir().descend(&dir).and_then(|dir| Ok((dir.stat(name)?, dir)));
            let presumed = if ahead.is_empty() && !path.ends_with(b"/") {
                Kind::File
            } else {
                Kind::Dir
            };
            kind = found.as_ref().map_or(presumed, |(stat, _)| stat.kind());
            if let Some(ruling) = self.ruling(&at, kind).filter(|ruling| ruling.hides()) {
                return told.refused("hidden", Reason::Hidden(ruling.rule).at(at));
            }
            let text = match found {
                Err(Errno::XDEV) => return told.refused("refused", Reason::NestedMount.at(at)),
                Ok(_) if kind == Kind::Link && links == MAX_LINKS => {
                    told.reasons.truncate(2);
                    let why = "the links form a loop, or a chain that is too long to follow";
                    return told.ending("refused", why);
                }
                Ok((_, parent)) if kind == Kind::Link => parent.read_link(name).unwrap_or_default(),
                Ok((stat, _)) if stat.is_device() || stat.is_setid() => {
                    let why = "it is a device, setuid or setgid: that has no effect in the mount, \
                               and it cannot be hard-linked or given wider access";
                    told.reasons.push(why.into());
                    continue;
                }
                Err(Errno::NOENT) if ahead.is_empty() => {
                    told.reasons.push(format!("{at} does not exist"));
                    continue;
                }
                Err(errno) if ahead.is_empty() => {
                    told.reasons.push(format!("{at}: {errno}"));
                    continue;
                }
                _ => continue,
            };
            links += 1;
            let link = format!("{} is a link to {}", at, Escaped(&text));
            match limits.scope.judge(&dir, &text, &world) {
                Verdict::Escapes(_) => {
                    told.reasons.push(link);
                    let access = if hides_escaping_links { "hidden" } else { "refused" };
                    return told.refused(access, Reason::ExistingEscapingLink.at(at).to(&text));
                }
                _ if limits.refuse_readlink => return told.refused("refused", Reason::NoFollow.at(at)),
                Verdict::Allowed(_) => {
                    return told.ending("outside", format!("{link}, an allowed target outside the root"));
                }
                Verdict::Verbatim(served) | Verdict::Rewritten(served) => {
                    let rewritten = (*served != *text).then(|| format!(", served as {}", Escaped(&served)));
                    told.reasons.push(link + &rewritten.unwrap_or_default());
                    ahead.extend(components(&served).rev().map(Vec::from));
                    (at, kind) = (dir, Kind::Dir);
                }
            }
        }
        self.explain_end(root, limits, told, at, kind)
    }

    fn explain_end(&self, root: &Root, limits: &Limits, mut told: Explanation, at: RelPath, kind: Kind) -> Explanation {
        match self.ruling(&at, kind) {
            Some(ruling) if ruling.restriction == Restriction::GitConfig && !limits.read_only => {
                told.reasons
                    .push("git may replace it with a config that differs only in harmless settings".into());
                told.refused("git-config", Reason::Protected(ruling.rule).at(at))
            }
            Some(ruling) => told.refused("protected", Reason::Protected(ruling.rule).at(at)),
            None if !limits.read_only
                && let Some((held_as, rule)) = self.held_as(&at, kind) =>
            {
                let what = match held_as {
                    HeldAs::Secret => "the host's file is hidden; what git tracks of it shows, and a change is held",
                    HeldAs::GitConfig => "harmless settings reach the host, and any other change is held",
                    HeldAs::Settings | HeldAs::Git => "a change succeeds in the mount, and is held",
                };
                told.reasons.push(format!("{at}: {rule} applies: {what}"));
                let identity_in = |root: &Root| root.dir().inspect(&at).ok().map(|(_, stat)| stat.identity);
                if identity_in(root) != identity_in(&self.root) {
                    told.reasons
                        .push("the mount shows another version than the host has".into());
                }
                Explanation {
                    access: "held".into(),
                    rule: Some(rule.to_string()),
                    remedy: Some(self.how_to_review()),
                    ..told
                }
            }
            None => {
                told.reasons.push(match self.rules().preset_rule(&at, kind) {
                    _ if limits.read_only => "the mount is read-only".into(),
                    Some(rule) if self.clones.is_checked_out(&self.root, &at) => format!(
                        "{rule} does not apply, because git checked it out in a repository that was made through this mount"
                    ),
                    Some(rule) => format!("{rule} does not apply, because a negated pattern exempts it"),
                    None => "no rule applies".into(),
                });
                told
            }
        }
    }
}
