//! Plans on a real root. The new side of each change is a real file too, in a directory beside the root.

mod callers;
mod restored;
mod reviewed;
mod writer;

use std::cell::RefCell;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;
use std::rc::Rc;

use rustix::io::{Errno, Result};

use super::*;
use crate::changes::{Change, Conflict, SourceLayer};
use crate::contain::door::{AllowedTargets, Root, Serial};
use crate::rules::guard::RootSurvey;
use crate::rules::{Preset, RootConfig, RootKind, RuleSet};
use crate::sys::path::Name;
use crate::testing::{TempRoot, TestDoor, rel};

const HOOK: &str = ".git/hooks/pre-commit";
const NOTHING: [&str; 0] = [];

/// What a command line with `--preset agent` gives for `root`. The guard's records lie beside the root.
pub fn config_for(root: &TempRoot) -> RootConfig {
    let pinned = root.open();
    RootConfig {
        scope: TestDoor::limits(&pinned).scope,
        allowed: AllowedTargets::default(),
        kind: RootKind::WorkTree,
        survey: RootSurvey::with_user_configs(&pinned, Some(&root.beside("state")), Vec::new()).unwrap(),
        rule_set: RuleSet {
            preset: Preset::Agent,
            ..RuleSet::default()
        },
        own_files: Vec::new(),
    }
}

/// The lines that the command would print.
pub fn obstacles(verdict: &Verdict) -> Vec<String> {
    verdict.obstacles().iter().map(ToString::to_string).collect()
}

/// There is exactly one of `lines`, and it starts with `start`.
#[track_caller]
pub fn assert_only(lines: Vec<String>, start: &str) {
    assert!(lines.len() == 1 && lines[0].starts_with(start), "{lines:#?}");
}

pub struct Bench {
    pub root: TempRoot,
    config: RootConfig,
    side: PathBuf,
}

impl Bench {
    pub fn new() -> Self {
        Self::of(TempRoot::new())
    }

    pub fn of(root: TempRoot) -> Self {
        let side = root.beside("side");
        fs::create_dir(&side).unwrap();
        let config = config_for(&root);
        Self { root, config, side }
    }

    pub fn side(&self) -> Root {
        Root::open(&self.side, false).unwrap()
    }

    fn in_root(&self, path: &str) -> Option<Item> {
        let (object, _) = self.root.open().dir().inspect(&rel(path)).ok()?;
        Some(Item::of(SourceLayer::Root, &rel(path), &object).unwrap())
    }

    /// The change from what the root has at `path` to what `make` makes.
    pub fn change(&self, path: &str, make: impl FnOnce(&PathBuf)) -> Change {
        let place = self.side.join(path);
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        make(&place);
        let (object, _) = self.side().dir().inspect(&rel(path)).unwrap();
        Change {
            new: Some(Item::of(SourceLayer::Upper, &rel(path), &object).unwrap()),
            ..self.deletion(path)
        }
    }

    pub fn deletion(&self, path: &str) -> Change {
        Change {
            path: rel(path),
            old: self.in_root(path),
            new: None,
            conflict: None,
        }
    }

    pub fn file(&self, path: &str, text: impl AsRef<[u8]>) -> Change {
        self.file_with_mode(path, text, 0o644)
    }

    pub fn file_with_mode(&self, path: &str, text: impl AsRef<[u8]>, mode: u32) -> Change {
        self.change(path, |place| {
            fs::write(place, text).unwrap();
            fs::set_permissions(place, Permissions::from_mode(mode)).unwrap();
        })
    }

    pub fn link(&self, path: &str, text: &str) -> Change {
        self.change(path, |place| symlink(text, place).unwrap())
    }

    pub fn dir(&self, path: &str, mode: u32) -> Change {
        self.change(path, |place| {
            fs::create_dir_all(place).unwrap();
            fs::set_permissions(place, Permissions::from_mode(mode)).unwrap();
        })
    }

    fn step(&self, change: Change, author: Author) -> Step {
        let source = change.new.as_ref().map(|new| Source::of(self.side().dir(), new));
        Step { change, author, source }
    }

    fn by_caller(&self, changes: impl IntoIterator<Item = Change>) -> Plan {
        let step = |change| self.step(change, Author::Caller { began_with_link: false });
        self.plan(changes.into_iter().map(step).collect())
    }

    fn reviewed(&self, changes: impl IntoIterator<Item = Change>) -> Plan {
        let step = |change| self.step(change, Author::Reviewed(Box::default()));
        self.plan(changes.into_iter().map(step).collect())
    }

    /// `change`, whose new side a run with these rules has kept when it was at `from`.
    fn kept(&self, change: Change, from: &str) -> Step {
        let run = KeptBy {
            store: self.side().path().into(),
            rules: vec![self.config.rule_set.clone()],
            guarded: Vec::new(),
        };
        let origin = Origin {
            kept_from: Some(rel(from)),
            kept_by: Some(Rc::new(run)),
            ..Origin::default()
        };
        self.step(change, Author::Restored(Box::new(origin)))
    }

    /// The two steps that move what is at `from` back to `to`.
    fn moved_back(&self, from: &str, to: &str) -> Vec<Step> {
        let leaving = self.step(self.deletion(from), Author::Restored(Box::default()));
        vec![self.arriving(from, to), leaving]
    }

    fn arriving(&self, from: &str, to: &str) -> Step {
        let now = self.in_root(from).unwrap();
        let then = Item {
            layer: SourceLayer::Upper,
            at: rel(to),
            ..now.clone()
        };
        Step {
            change: Change {
                new: Some(then),
                ..self.deletion(to)
            },
            source: Some(Source::of(self.root.open().dir(), &now)),
            author: Author::Restored(Box::new(Origin {
                now_at: Some(rel(from)),
                is_moved_whole: now.is_dir(),
                survivor: Some(Box::new(now)),
                ..Origin::default()
            })),
        }
    }

    fn plan(&self, steps: Vec<Step>) -> Plan {
        let holds = steps.iter().any(Step::is_reviewed);
        let mut policy = Policy::new(&self.root.open(), self.config.clone(), holds);
        policy.add_given(holds).unwrap();
        Plan::new(Rc::new(policy), steps)
    }

    /// Writes with `--force`. Returns the paths in the order in which they have landed.
    fn try_write(&self, verdict: &Verdict) -> std::result::Result<Vec<String>, Stopped> {
        let Ok(plan) = verdict.approve(true) else {
            panic!("{:#?}", obstacles(verdict));
        };
        let root = self.root.open();
        let books = Books::default();
        plan.write(&root, Some(&Serial::new(root.dir()).unwrap()), &books)?;
        Ok(books.0.take())
    }

    fn write(&self, plan: Plan) -> Vec<String> {
        self.try_write(&plan.check().unwrap()).unwrap()
    }

    fn metadata(&self, path: &str) -> fs::Metadata {
        self.root.path().join(path).symlink_metadata().unwrap()
    }

    fn mode(&self, path: &str) -> u32 {
        self.metadata(path).mode() & 0o7777
    }

    fn names(&self, dir: &str) -> Vec<String> {
        let entries = fs::read_dir(self.root.path().join(dir)).unwrap();
        let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    fn open_for_writing(&self, path: &str) -> fs::File {
        fs::File::options()
            .append(true)
            .open(self.root.path().join(path))
            .unwrap()
    }
}

#[derive(Default)]
struct Books(RefCell<Vec<String>>);

impl Bookkeeping for Books {
    fn with_temporary_name(&self, _: &RelPath, work: &mut dyn FnMut(Name<'_>) -> Result<()>) -> Result<()> {
        work(Name::new(b".rootbound-test")?)
    }

    fn landed(&self, path: &RelPath) -> Result<()> {
        self.0.borrow_mut().push(String::from_utf8_lossy(path.bytes()).into());
        Ok(())
    }
}

fn found(plan: Plan) -> Vec<String> {
    obstacles(&plan.check().unwrap())
}

fn in_conflict(change: Change, conflict: Conflict) -> Change {
    let conflict = Some(conflict);
    Change { conflict, ..change }
}

#[test]
fn force_lifts_conflicts_and_never_a_refusal() {
    let bench = Bench::new();
    let conflicting = |path| in_conflict(bench.file(path, "x"), Conflict::Deleted);
    let mut verdict = bench.by_caller([conflicting("a"), conflicting("b")]).check().unwrap();
    assert_eq!(verdict.approve(false).err(), Some(Blocked::Conflicts(2)));
    assert!(verdict.approve(true).is_ok());

    verdict.add(Obstacle::Refused(rel("c"), "no".into()));
    assert_eq!(verdict.approve(true).err(), Some(Blocked::Refusals(1)));
}

#[test]
fn what_the_command_has_refused_or_could_not_read_blocks_the_plan() {
    let mut plan = Bench::new().by_caller([]);
    plan.refusals.push((rel("ref"), "its history is gone".into()));
    plan.unreadable.push((rel(""), Errno::XDEV));
    let expected = [
        "refused: ref: its history is gone",
        "refused: .: another filesystem is mounted there",
    ];
    assert_eq!(found(plan), expected);
}

#[test]
fn a_file_that_is_open_for_writing_is_a_conflict_for_every_author() {
    let bench = Bench::new();
    bench.root.write("log", "old");
    let _writer = bench.open_for_writing("log");
    let change = || bench.file("log", "new");
    let start = "conflict: log: a process has it open for writing";
    assert_only(found(bench.by_caller([change()])), start);
    assert_only(found(bench.reviewed([change()])), start);
    assert_only(found(bench.plan(vec![bench.kept(change(), "log")])), start);
}

#[test]
fn nothing_lands_beneath_a_file_whoever_wrote_it() {
    let bench = Bench::new();
    bench.root.write("a", "in the way");
    let change = || bench.file("a/b/c", "x");
    let start = "refused: a/b/c: a is no directory in the root any more";
    assert_only(found(bench.by_caller([change()])), start);
    assert_only(found(bench.reviewed([change()])), start);
    assert_only(found(bench.plan(vec![bench.kept(change(), "a/b/c")])), start);
}

#[test]
fn no_author_brings_a_device() {
    let bench = Bench::new();
    let device = || {
        let mut change = bench.file("null", "");
        change.new.as_mut().unwrap().stat.file_type = rustix::fs::FileType::CharacterDevice;
        change
    };
    let unproven = |mut plan: Plan| {
        plan.steps[0].source.as_mut().unwrap().proof = Proof::Private;
        found(plan)
    };
    assert_only(
        unproven(bench.by_caller([device()])),
        "refused: null: it is a device node",
    );
    assert_only(
        unproven(bench.reviewed([device()])),
        "refused: null: it is a device, setuid",
    );
    let restored = bench.plan(vec![bench.kept(device(), "null")]);
    assert_only(unproven(restored), "refused: null: it was a device node");
}

#[test]
fn a_check_leaves_the_root_as_it_is() {
    let bench = Bench::new();
    bench.root.write("old", "old");
    let plan = bench.by_caller([bench.deletion("old"), bench.file("new", "new")]);
    assert_eq!(found(plan), NOTHING);
    assert_eq!(bench.names(""), ["old"]);
}
