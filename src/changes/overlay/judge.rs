//! Decides whether changes may land in the root.
//!
//! The overlay directory is not trusted. What it records can only add rules, so the command line alone says which link
//! targets are allowed, and which paths are exempt from a rule that the command line gives.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Overlay;
use super::changes::Scan;
use super::leftovers::clone_flag;
use super::manifest::Terms;
use super::store::name;
use crate::changes::diff::{Item, PathChange, SourceLayer, unreadable};
use crate::config::Config;
use crate::contain::door::{AllowedTargets, Dir, Surroundings};
use crate::contain::link::{self, Scope, Verdict, World};
use crate::rules::guard::{self, AccessChange, ConfigJudge, RootSurvey};
use crate::rules::{Preset, Restriction, RootKind, Rule, RuleSet, Rules, Ruling, Site};
use crate::sys::backing::Kind;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, RelPath, Subtrees};
use crate::sys::privilege::is_privileged;

const MAX_CONFIG: u64 = 1 << 20;
pub const GIT_DIR: &str = ".git";

pub struct Judge<'a> {
    overlay: &'a Overlay,
    /// The rules of the overlay's latest mount.
    recorded: Rules,
    /// The same as they are with `--hold`, if a mount has used that.
    recorded_holding: Option<Rules>,
    /// The same without the preset. Nothing on the command line lifts these.
    recorded_patterns: Rules,
    /// The rules of the command line. Nothing in the overlay directory lifts these.
    given: Rules,
    /// The preset with the command line's patterns, which shows what the user has exempted from it.
    preset_with_exceptions: Rules,
    /// The preset alone, as it applies to a work tree.
    plain_preset: Rules,
    configs: ConfigJudge,
    survey: Arc<RootSurvey>,
    scope: Scope,
    allowed: AllowedTargets,
    /// The paths that new repositories bring as their own, for each source of rules.
    checkouts: [HashSet<RelPath>; 2],
}

/// The two sets of rules that every change must pass.
#[derive(Clone, Copy)]
enum RuleSource {
    Recorded,
    Given,
}

const RULE_SOURCES: [RuleSource; 2] = [RuleSource::Recorded, RuleSource::Given];

/// The root as it will be.
struct RootAfterApply<'a> {
    changes: HashMap<&'a RelPath, &'a PathChange>,
    present: Surroundings<'a>,
}

impl World for RootAfterApply<'_> {
    fn link_at(&self, path: &RelPath) -> Option<Vec<u8>> {
        match self.changes.get(path) {
            Some(change) => change.new.as_ref()?.link.clone(),
            None => self.present.link_at(path),
        }
    }

    fn allows(&self, target: &RelPath) -> bool {
        self.present.allows(target)
    }
}

impl<'a> Judge<'a> {
    pub fn new(overlay: &'a Overlay, config: &Config) -> Outcome<Self> {
        // The kind of root is read from the root itself, like all else here that the overlay directory could forge.
        let mut root = config.for_root(&overlay.root, overlay.root.path())?;
        // A link lands as it is written, and on the host an alias of the root may name something else.
        root.scope.aliases.clear();
        // There the root's real path does lead to the root.
        root.scope.root_is_mount = true;

        let terms = &overlay.store.manifest.terms;
        let recorded = |set, holds| {
            root.compile(set, recorded_files(terms), holds).map_err(|problem| {
                let problem = Escaped(problem.as_bytes());
                Failure::bad_input(format!("the overlay's rules are damaged: {problem}"))
            })
        };
        let with_preset = |preset, set: &RuleSet| RuleSet { preset, ..set.clone() };
        let preset_with_exceptions = root.compile(with_preset(Preset::Agent, &root.rule_set), Vec::new(), false);
        let plain_preset = RootKind::WorkTree.rules(with_preset(Preset::Agent, &RuleSet::default()), Site::default());
        Ok(Self {
            overlay,
            recorded: recorded(terms.rules.clone(), false)?,
            recorded_holding: overlay
                .has_held()
                .then(|| recorded(terms.rules.clone(), true).ok())
                .flatten(),
            recorded_patterns: recorded(with_preset(Preset::None, &terms.rules), false)?,
            given: root.rules(false)?,
            preset_with_exceptions: preset_with_exceptions.map_err(Failure::bad_input)?,
            plain_preset: plain_preset.map_err(Failure::bad_input)?,
            configs: ConfigJudge::new(&overlay.root, Arc::clone(&root.survey), overlay.has_held()),
            survey: root.survey,
            scope: root.scope,
            allowed: root.allowed,
            checkouts: Default::default(),
        })
    }

    /// The changes that must not land, each with the reason. `clones` are the work trees of new repositories.
    pub fn refusals(&mut self, changes: &[PathChange], clones: &[RelPath]) -> Vec<(RelPath, String)> {
        self.note_checkouts(changes, clones);
        // These two guard further paths: the name of a remote that a config loses, and what a link leads to.
        for change in changes.iter().filter(|change| change.path.bytes().ends_with(b"config")) {
            let _ = RULE_SOURCES.map(|source| self.check_rules(source, change));
        }
        let exposing = HashMap::from_iter(
            changes
                .iter()
                .filter_map(|it| Some((&it.path, self.check_exposure(it).err()?))),
        );
        let present = Surroundings {
            root: &self.overlay.root,
            allowed: &self.allowed,
            guard: None,
        };
        let future = RootAfterApply {
            changes: changes.iter().map(|change| (&change.path, change)).collect(),
            present,
        };
        let mut leaving = HashMap::<&[u8], Vec<usize>>::default();
        for old in changes.iter().filter_map(|change| change.old.as_ref()) {
            old.link
                .iter()
                .for_each(|text| leaving.entry(text).or_default().push(old.at.depth() - 1));
        }
        let mut check = |change: &PathChange| {
            self.check_destination(change)?;
            for source in RULE_SOURCES {
                self.check_rules(source, change)?;
            }
            self.check_access(change)?;
            exposing.get(&change.path).cloned().map_or(Ok(()), Err)?;
            let Some(new) = &change.new else { return Ok(()) };
            self.check_item(&change.path, new)?;
            new.link.as_ref().map_or(Ok(()), |text| {
                self.check_link(&change.path, text, &future, &mut leaving)
            })
        };
        changes
            .iter()
            .filter_map(|change| Some((change.path.clone(), check(change).err()?)))
            .collect()
    }

    /// Whether some rule covers a file at `path`.
    pub fn is_ruled(&self, path: &RelPath) -> bool {
        RULE_SOURCES
            .into_iter()
            .any(|source| self.ruling(source, path, Kind::File).is_some())
    }

    /// Whether showing `item` of the root at `path` would take it out from under a rule that hides it.
    pub fn would_reveal(&self, item: &Item, path: &RelPath) -> bool {
        let hides = |source, path| {
            self.ruling(source, path, item.stat.kind())
                .is_some_and(|by| by.restriction == Restriction::Hidden)
        };
        item.layer == SourceLayer::Root
            && RULE_SOURCES
                .into_iter()
                .any(|source| hides(source, &item.at) && !hides(source, path))
    }

    /// The overlay's file was not made to replace a symlink that the host has put there since, so not even `--force`
    /// may decide that.
    fn check_destination(&self, change: &PathChange) -> Result<(), String> {
        let base = self.overlay.ledger.base(&change.path).version;
        let was_link = base.is_some_and(|version| version.file_type() == rustix::fs::FileType::Symlink);
        let is_link = change.old.as_ref().is_some_and(|old| old.link.is_some());
        if is_link && !was_link && change.conflict.is_some() && change.new.is_some() {
            return Err("it has become a symlink in the root; remove that link, or discard this path".into());
        }
        Ok(())
    }

    /// A mount lets no caller make any of these, so they can only come from tampering with the overlay directory.
    fn check_item(&self, path: &RelPath, new: &Item) -> Result<(), String> {
        // This has the attributes of a file of the host's, and lands without a setuid or setgid bit.
        if new.made.is_some() {
            return Ok(());
        }
        let object = self.overlay.pin(new).map_err(unreadable)?;
        if new.stat.is_device() {
            return Err("it is a device node".into());
        }
        if object.is_privileged(&new.stat) {
            return Err("it is setuid or setgid, or has file capabilities".into());
        }
        if self.would_reveal(new, path) {
            return Err(format!("it would show the hidden {}", Escaped(new.at.bytes())));
        }
        // A file that cannot be read should stop the run now, and not halfway through writing.
        if new.stat.is_regular() {
            self.overlay.open(new).map_err(unreadable)?;
        }
        Ok(())
    }

    /// `leaving` holds the depths of the links that these changes take out of the root, by their text.
    fn check_link(
        &self,
        path: &RelPath,
        text: &[u8],
        future: &RootAfterApply<'_>,
        leaving: &mut HashMap<&[u8], Vec<usize>>,
    ) -> Result<(), String> {
        let mut dir = path.clone();
        dir.pop();
        if matches!(
            self.scope.judge_new(&dir, text, future),
            Verdict::Verbatim(_) | Verdict::Allowed(_)
        ) {
            return Ok(());
        }
        // A link that the host made may move, as long as it leads nowhere new.
        if let Some(depths) = leaving.get_mut(text)
            && let Some(found) = depths
                .iter()
                .position(|&depth| !link::move_escapes(text, depth, dir.depth()))
        {
            depths.swap_remove(found);
            return Ok(());
        }
        let holder = memchr::memrchr(b'/', text).filter(|&slash| slash > 0 && text.starts_with(b"/"));
        let remedy = holder.map(|slash| {
            format!(
                "; if that is a file you trust, add --allow-link-to {}",
                Escaped(&text[..slash])
            )
        });
        Err(format!(
            "its target {} may lead out of the root{}",
            Escaped(text),
            remedy.unwrap_or_default()
        ))
    }

    /// Both what goes and what comes must pass, since a rule may depend on whether the path is a directory.
    fn check_rules(&self, source: RuleSource, change: &PathChange) -> Result<(), String> {
        for item in [&change.old, &change.new].into_iter().flatten() {
            let Some(ruling) = self.ruling(source, &change.path, item.stat.kind()) else {
                continue;
            };
            if ruling.restriction != Restriction::GitConfig {
                return Err(describe(&ruling.rule, &change.path));
            }
            let read = |item: &Option<Item>| match item.as_ref().filter(|item| !item.is_dir()) {
                Some(item) => self.overlay.read(item, MAX_CONFIG).map_err(unreadable),
                None => Ok(Vec::new()),
            };
            // The list of harmless keys may have shrunk since the overlay was made, so this names the exception too.
            let (old, new) = (read(&change.old)?, read(&change.new)?);
            let new = change.new.is_some().then_some(&new[..]);
            self.configs.approve(&change.path, &old, new).map_err(|problem| {
                format!(
                    "{problem}; if you trust the change, {}",
                    ruling.rule.remedy(&change.path)
                )
            })?;
        }
        Ok(())
    }

    /// Whether the preset lets a directory have its new mode, owner and ACLs.
    fn check_access(&self, change: &PathChange) -> Result<(), String> {
        let (Some(old), Some(new)) = (&change.old, &change.new) else {
            return Ok(());
        };
        // An interrupted apply leaves a new directory without its mode.
        if !change.is_between_dirs() || !self.has_preset() || self.overlay.ledger.base(&change.path).busy {
            return Ok(());
        }
        let access = match old.has_owner_and_acls_of(new, is_privileged()) {
            true => AccessChange::Mode(new.stat.mode),
            false => AccessChange::OwnerOrAcl,
        };
        let rules = [&self.recorded, &self.given];
        let rule = |rules| guard::rule_on_access(rules, &self.overlay.root, &change.path, &old.stat, access, |_| false);
        match rules.into_iter().find_map(rule).and(rule(&self.preset_with_exceptions)) {
            Some(rule) => Err(describe(&rule, &change.path)),
            None => Ok(()),
        }
    }

    /// A link into a package directory must not bring settings into the project.
    fn check_exposure(&self, change: &PathChange) -> Result<(), String> {
        let text = change.new.as_ref().and_then(|new| new.link.as_ref());
        let Some(text) = text.filter(|text| self.has_preset() && self.survey.may_expose_packages(&change.path, text))
        else {
            return Ok(());
        };
        let admitted = self
            .survey
            .admit_link(&self.overlay.root, &change.path, text, RelPath::clone);
        admitted.map_err(|settings| {
            format!(
                "it would bring {} out of a package directory",
                Escaped(settings.bytes())
            )
        })
    }

    fn has_preset(&self) -> bool {
        [&self.recorded, &self.given]
            .iter()
            .any(|rules| rules.set().preset == Preset::Agent)
    }

    /// A repository that was cloned into an empty place brings its own settings, as in a mount. This notes
    /// which of the new paths those are.
    fn note_checkouts(&mut self, changes: &[PathChange], clones: &[RelPath]) {
        let ledger = &self.overlay.ledger;
        // An interrupted apply may have left no flag in the root. The ledger then says which directories it was making.
        // That is the overlay's own word, so it lifts only the overlay's own rules.
        let half_made = changes
            .iter()
            .filter(|change| change.new.as_ref().is_some_and(Item::is_dir))
            .filter_map(|change| work_tree(&change.path))
            .filter(|top| ledger.base(top).busy);
        let recorded_clones: Subtrees = clones.iter().cloned().chain(half_made).collect();

        let lacks_its_mode = |change: &PathChange| change.is_between_dirs() && ledger.base(&change.path).busy;
        for (source, clones) in [
            (RuleSource::Recorded, recorded_clones),
            (RuleSource::Given, clones.iter().cloned().collect()),
        ] {
            for change in changes {
                let is_new = change.old.is_none() || lacks_its_mode(change);
                let kind = change.new.as_ref().map_or(Kind::File, |new| new.stat.kind());
                let mut tops = clones.tops_above(&change.path);
                if is_new && tops.any(|top| self.is_own_setting(top, &change.path, kind)) {
                    self.checkouts[source as usize].insert(change.path.clone());
                }
            }
        }
    }

    /// Whether `path` is a setting or test secret of the repository at `top`, and of nothing around it.
    ///
    /// Anyone can add a `.git` to an empty directory. If that directory is `.vscode`, then `tasks.json` in it is still
    /// read by an editor that opens the root. So the directory must not be guarded itself. Nor may it be the first half
    /// of a guarded name, such as `.github/hooks`: the path must be guarded for what follows `top` alone.
    fn is_own_setting(&self, top: &RelPath, path: &RelPath, kind: Kind) -> bool {
        let below_top = path.below(top);
        let ruling = self.ask(&self.plain_preset, &below_top, kind);
        ruling.is_some_and(|ruling| ruling.rule.yields_to_checkout())
            && guard::may_hold_clone(&self.plain_preset, &self.overlay.root, top)
    }

    fn ruling(&self, source: RuleSource, path: &RelPath, kind: Kind) -> Option<Ruling> {
        match source {
            RuleSource::Recorded => self.recorded_ruling(path, kind),
            RuleSource::Given => self.ask_as(source, &self.given, path, kind),
        }
    }

    /// The preset grows from release to release, so an overlay may hold a path that it did not guard at the time. An
    /// exception on the command line therefore lifts the recorded preset. It never lifts a recorded pattern, which
    /// means today what it meant then.
    fn recorded_ruling(&self, path: &RelPath, kind: Kind) -> Option<Ruling> {
        // A holding mount keeps guarded files out of the upper layer, and lets the directories for them in.
        if let (Kind::Dir, Some(holding)) = (kind, &self.recorded_holding) {
            self.ask(holding, path, kind)?;
        }
        let recorded = self.ask_as(RuleSource::Recorded, &self.recorded, path, kind)?;
        // A path can be both hidden and protected, and an exception may lift only one of the two.
        let by_preset = match self.ask(&self.preset_with_exceptions, path, kind) {
            Some(remaining) if remaining.restriction < recorded.restriction => Some(remaining),
            Some(_) => Some(recorded),
            None => None,
        };
        let by_pattern = self.ask(&self.recorded_patterns, path, kind);
        by_preset
            .into_iter()
            .chain(by_pattern)
            .max_by_key(|ruling| ruling.restriction)
    }

    fn ask(&self, rules: &Rules, path: &RelPath, kind: Kind) -> Option<Ruling> {
        guard::ruling(rules, &self.overlay.root, path, kind, || false)
    }

    /// The same, with the exemptions for new repositories that `source` grants.
    fn ask_as(&self, source: RuleSource, rules: &Rules, path: &RelPath, kind: Kind) -> Option<Ruling> {
        guard::ruling(rules, &self.overlay.root, path, kind, || {
            self.checkouts[source as usize].contains(path)
        })
    }
}

/// The logs and the policy file that the latest mount had inside the root, which no change may replace.
fn recorded_files(terms: &Terms) -> Vec<(RelPath, Ruling)> {
    let ruling = Ruling {
        restriction: Restriction::Protected,
        rule: Rule::Own("a file of the mount's own"),
    };
    let paths = terms.own_files.iter().map(|file| file.0.clone());
    paths
        .filter_map(|path| RelPath::parse(path.as_os_str().as_bytes()).ok())
        .filter(|path| !path.is_root())
        .map(|path| (path, ruling.clone()))
        .collect()
}

/// Why `rule` keeps `path` from landing, and for the preset the flag that would let it.
fn describe(rule: &Rule, path: &RelPath) -> String {
    match rule {
        Rule::Preset(_) => format!(
            "it is under the rule {rule}, which may be newer than the overlay; if you trust the change, {}",
            rule.remedy(path)
        ),
        _ => format!("it is under the rule {rule}"),
    }
}

impl Overlay {
    /// The work trees of the repositories that `changes` bring to an empty place, or that an interrupted run has
    /// begun to. Outer ones come first.
    pub(super) fn clones(&self, changes: &[PathChange], scan: &Scan) -> Vec<RelPath> {
        let changed = changes
            .iter()
            .filter(|change| change.new.as_ref().is_some_and(Item::is_dir));
        let landed = scan.same.iter().filter(|(item, _)| item.is_dir());
        let dirs = changed
            .map(|change| &change.path)
            .chain(landed.map(|(item, _)| &item.at));
        let vacant = dirs.clone().filter_map(work_tree).filter(|top| self.is_vacant(top));
        let mut tops: Vec<_> = vacant
            .chain(dirs.filter(|top| self.flagged_git_dir(top).is_some()).cloned())
            .collect();
        tops.sort();
        tops.dedup();
        tops
    }

    /// Whether the root has nothing beneath `top`, or only the empty `.git` that is about to get its flag.
    pub(super) fn is_vacant(&self, top: &RelPath) -> bool {
        let holds_at_most = |path: &RelPath, allowed: &str| match self.source_dir(Some(path)) {
            Ok(Some(dir)) => dir.names().is_ok_and(|names| {
                names
                    .iter()
                    .all(|(name, kind)| name.as_name().bytes() == allowed.as_bytes() && kind.is_dir())
            }),
            found => found.is_ok(),
        };
        holds_at_most(top, GIT_DIR) && holds_at_most(&top.join(name(GIT_DIR)), "")
    }

    pub(super) fn flagged_git_dir(&self, top: &RelPath) -> Option<Dir> {
        let git_dir = self.root.dir().descend(&top.join(name(GIT_DIR))).ok()?;
        git_dir
            .stat(clone_flag(&self.upper).as_name())
            .is_ok()
            .then_some(git_dir)
    }
}

/// The directory above `path`, if that is a `.git` and not the root's own.
fn work_tree(path: &RelPath) -> Option<RelPath> {
    let mut above = path.clone();
    (path.names().next_back()?.bytes() == GIT_DIR.as_bytes() && above.pop() && !above.is_root()).then_some(above)
}
