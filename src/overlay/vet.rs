//! Decides whether changes may land in the root. The overlay directory is not trusted: what it records can only
//! add rules, and links are judged by the command line alone.

use std::os::unix::ffi::OsStrExt;

use foldhash::HashMap;
use rustix::io::Errno;

use super::Overlay;
use super::changes::{Change, Item, Layer, Scan};
use super::store::name;
use crate::backing::{AllowedTargets, Dir};
use crate::daemon;
use crate::failure::{Failure, Outcome};
use crate::link::{self, Scope, Verdict, World};
use crate::mirror::Surroundings;
use crate::options::MountOptions;
use crate::path::{Escaped, NameBuf, RelPath};
use crate::rules::{Access, PRIVATE_PREFIX, Rule, Rules, Ruling, Site, vet_git_config};
use crate::tree::Kind;

const MAX_CONFIG: u64 = 1 << 20;
pub const GIT_DIR: &str = ".git";

pub struct Judge<'a> {
    overlay: &'a Overlay,
    /// Those of the latest mount, and the command line's. Neither can make an exception to the other.
    rules: [Rules; 2],
    scope: Scope,
    allowed: AllowedTargets,
}

/// The root as it will be.
struct Future<'a> {
    changes: HashMap<&'a RelPath, &'a Change>,
    present: Surroundings<'a>,
}

impl World for Future<'_> {
    fn entry(&self, path: &RelPath) -> link::Entry {
        let Some(change) = self.changes.get(path) else {
            return self.present.entry(path);
        };
        change
            .new
            .as_ref()
            .and_then(|new| new.link.clone())
            .map_or(link::Entry::Plain, link::Entry::Link)
    }

    fn allows(&self, target: &RelPath) -> bool {
        self.present.allows(target)
    }
}

impl<'a> Judge<'a> {
    pub fn new(overlay: &'a Overlay, options: &MountOptions) -> Outcome<Self> {
        let (terms, root) = (&overlay.store.manifest.terms, overlay.root.path());
        let site = |files: Vec<std::path::PathBuf>| {
            let ruling = Ruling {
                access: Access::Protected,
                rule: Rule::Own("a file of the mount's own"),
            };
            let paths = files
                .iter()
                .filter_map(|file| RelPath::parse(file.as_os_str().as_bytes()).ok());
            Site {
                own: paths
                    .filter(|path| !path.is_root())
                    .map(|path| (path, ruling.clone()))
                    .collect(),
                ..Site::default()
            }
        };
        let recorded = Rules::new(
            terms.rules.clone(),
            site(terms.own_files.iter().map(|file| file.path()).collect()),
        );
        let recorded = recorded.map_err(|problem| {
            Failure::bad_input(format!(
                "the overlay's rules are damaged: {}",
                Escaped(problem.as_bytes())
            ))
        })?;
        let given = Rules::new(options.rules(), site(super::own_files(root, options))).map_err(Failure::bad_input)?;
        let (scope, allowed) = (
            daemon::scope(root, root, &[])?,
            daemon::allowed_targets(root, &options.allow_link_to)?,
        );
        Ok(Self {
            overlay,
            rules: [recorded, given],
            scope,
            allowed,
        })
    }

    /// The changes that must not land, each with the reason. `clones` are the work trees of new repositories.
    pub fn refusals(&self, changes: &[Change], clones: &[RelPath]) -> Vec<(RelPath, String)> {
        self.note_checkouts(changes, clones);
        let present = Surroundings {
            root: &self.overlay.root,
            allowed: &self.allowed,
            rules: None,
        };
        let future = Future {
            changes: changes.iter().map(|change| (&change.path, change)).collect(),
            present,
        };
        let mut leaving = HashMap::<&[u8], Vec<usize>>::default();
        for old in changes.iter().filter_map(|change| change.old.as_ref()) {
            old.link
                .iter()
                .for_each(|text| leaving.entry(text).or_default().push(old.at.depth() - 1));
        }
        let mut vet = |change: &Change| {
            self.vet_destination(change)?;
            self.rules.iter().try_for_each(|rules| self.vet_rules(rules, change))?;
            let Some(new) = &change.new else { return Ok(()) };
            self.vet_item(&change.path, new)?;
            new.link
                .as_ref()
                .map_or(Ok(()), |text| self.vet_link(&change.path, text, &future, &mut leaving))
        };
        changes
            .iter()
            .filter_map(|change| Some((change.path.clone(), vet(change).err()?)))
            .collect()
    }

    /// Whether some rule covers a file at `path`.
    pub fn is_ruled(&self, path: &RelPath) -> bool {
        self.rules
            .iter()
            .any(|rules| self.ruling(rules, path, Kind::File).is_some())
    }

    /// Whether showing `item` of the root at `path` would take it out from under a rule that hides it.
    pub fn would_reveal(&self, item: &Item, path: &RelPath) -> bool {
        let hides = |rules, path| {
            self.ruling(rules, path, item.stat.kind())
                .is_some_and(|by| by.access == Access::Hidden)
        };
        item.layer == Layer::Root
            && self
                .rules
                .iter()
                .any(|rules| hides(rules, &item.at) && !hides(rules, path))
    }

    fn vet_destination(&self, change: &Change) -> Result<(), String> {
        let base = self.overlay.ledger.base(&change.path).version;
        let was_link = base.is_some_and(|version| version.file_type() == rustix::fs::FileType::Symlink);
        let is_link = change.old.as_ref().is_some_and(|old| old.link.is_some());
        if is_link && !was_link && change.conflict.is_some() && change.new.is_some() {
            return Err("it has become a symlink in the root; remove that link, or discard this path".into());
        }
        Ok(())
    }

    fn vet_item(&self, path: &RelPath, new: &Item) -> Result<(), String> {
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
        new.stat
            .is_regular()
            .then(|| self.overlay.open(new))
            .transpose()
            .map(drop)
            .map_err(unreadable)
    }

    /// `leaving` holds the depths of the links that these changes take out of the root, by their text.
    fn vet_link(
        &self,
        path: &RelPath,
        text: &[u8],
        future: &Future<'_>,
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

    fn vet_rules(&self, rules: &Rules, change: &Change) -> Result<(), String> {
        let items = [&change.old, &change.new];
        for ruling in items
            .into_iter()
            .flatten()
            .filter_map(|item| self.ruling(rules, &change.path, item.stat.kind()))
        {
            if ruling.access != Access::GitConfig {
                return Err(format!("it is under the rule {}", ruling.rule));
            }
            let read = |item: &Option<Item>| match item.as_ref().filter(|item| !item.is_dir()) {
                Some(item) => self.overlay.read(item, MAX_CONFIG).map_err(unreadable),
                None => Ok(Vec::new()),
            };
            vet_git_config(&read(&change.old)?, &read(&change.new)?)?;
        }
        Ok(())
    }

    /// A repository that was cloned into an empty place brings its own settings, as in a mount.
    fn note_checkouts(&self, changes: &[Change], clones: &[RelPath]) {
        let ([recorded, _], ledger) = (&self.rules, &self.overlay.ledger);
        for top in clones {
            self.rules.iter().for_each(|rules| rules.note_new_repository(top));
        }
        // An interrupted apply may have left no flag. This is the overlay's word, so it lifts only its own rules.
        let dirs = changes
            .iter()
            .filter(|change| change.new.as_ref().is_some_and(Item::is_dir));
        for top in dirs
            .filter_map(|change| work_tree(&change.path))
            .filter(|top| ledger.base(top).busy)
        {
            recorded.note_new_repository(&top);
        }
        let lacks_its_mode = |change: &Change| change.is_between_dirs() && ledger.base(&change.path).busy;
        for change in changes
            .iter()
            .filter(|change| change.old.is_none() || lacks_its_mode(change))
        {
            let kind = change.new.as_ref().map_or(Kind::File, |new| new.stat.kind());
            for rules in &self.rules {
                if self
                    .ruling(rules, &change.path, kind)
                    .is_some_and(|ruling| ruling.rule.yields_to_checkout())
                {
                    rules.note_checkout(&change.path);
                }
            }
        }
    }

    fn ruling(&self, rules: &Rules, path: &RelPath, kind: Kind) -> Option<Ruling> {
        rules.ruling(path, kind, || {
            let mut above = path.clone();
            let dirs = std::iter::from_fn(|| above.pop().then(|| self.overlay.root.dir().descend(&above)));
            dirs.flatten().any(|dir| dir.folds_case())
        })
    }
}

impl Overlay {
    /// The work trees of the repositories that `changes` bring to an empty place, or that an interrupted run has
    /// begun to. Outer ones come first.
    pub(super) fn clones(&self, changes: &[Change], scan: &Scan) -> Vec<RelPath> {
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

    /// The name of an empty file in a clone's `.git`, which says that `apply` found the place empty. The proof lies
    /// in the root because the overlay directory could forge it. The preset lets no mount or overlay make such a name.
    pub(super) fn clone_flag(&self) -> NameBuf {
        let upper = self.upper.stat().identity;
        name(&format!("{PRIVATE_PREFIX}clone-{:x}-{:x}", upper.ino, upper.birth)).to_buf()
    }

    pub(super) fn flagged_git_dir(&self, top: &RelPath) -> Option<Dir> {
        let git_dir = self.root.dir().descend(&top.join(name(GIT_DIR))).ok()?;
        git_dir.stat(self.clone_flag().as_name()).is_ok().then_some(git_dir)
    }
}

/// The directory above `path`, if that is a `.git` and not the root's own.
fn work_tree(path: &RelPath) -> Option<RelPath> {
    let mut above = path.clone();
    (path.names().next_back()?.bytes() == GIT_DIR.as_bytes() && above.pop() && !above.is_root()).then_some(above)
}

pub fn unreadable(errno: Errno) -> String {
    match errno {
        Errno::XDEV => "another filesystem is mounted there".into(),
        Errno::STALE => "it changed while it was being read".into(),
        errno => format!("it cannot be read: {errno}"),
    }
}
