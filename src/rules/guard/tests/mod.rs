//! The real door with the real guard, on a real directory.

mod git;
mod paths;
mod root_kind;
mod survey;

use std::fmt::Debug;

use rustix::fs::OFlags;

use super::*;
use crate::refusals::{Error, Reason, Result};
use crate::rules::RuleSet;
use crate::testing::{TempRoot, TestDoor, rel};

/// What a mount of `root` would be, without the kernel. The user's git config is the file `gitconfig` beside the root.
struct Guarded {
    door: TestDoor,
    guard: Arc<RuleGuard>,
}

impl Guarded {
    fn agent(root: &TempRoot) -> Self {
        Self::new(root, RuleSet::agent())
    }

    fn new(root: &TempRoot, set: RuleSet) -> Self {
        let pinned = Arc::new(root.open());
        let survey =
            RootSurvey::with_user_configs(&pinned, Some(&root.beside("state")), vec![root.beside("gitconfig")]);
        let survey = survey.unwrap();
        let rules = RootKind::of(&pinned).unwrap().rules(set, survey.site()).unwrap();
        let scope = TestDoor::limits(&pinned).scope;
        let guard = Arc::new(RuleGuard::new(pinned, rules, survey, scope, None).unwrap());
        let door = TestDoor::new(root.open(), guard.clone());
        Self { door, guard }
    }

    fn is_hidden(&self, path: &str) -> bool {
        let opened = self.door.open(path, OFlags::RDONLY);
        matches!(opened, Err(Error::Refused(refusal)) if matches!(refusal.reason, Reason::HiddenName(_)))
    }

    /// Whether writing the file is refused by a rule that protects it. Any other failure fails the test.
    fn is_protected(&self, path: &str) -> bool {
        match self.door.write(path, "by a caller") {
            Err(Error::Refused(refusal)) if matches!(refusal.reason, Reason::Protected(_)) => true,
            written => written.map(|()| false).unwrap(),
        }
    }

    /// Changes `.git/config` as git does.
    fn replace_config(&self, text: &str) -> Result<()> {
        self.door.write(".git/config.lock", text)?;
        let renamed = self.door.rename(".git/config.lock", ".git/config");
        let _ = self.door.unlink(".git/config.lock");
        renamed
    }
}

fn patterns(hide: &[&str], protect: &[&str]) -> RuleSet {
    RuleSet {
        hide: hide.iter().map(|pattern| pattern.to_string()).collect(),
        protect: protect.iter().map(|pattern| pattern.to_string()).collect(),
        preset: Preset::None,
    }
}

#[track_caller]
fn reason<T: Debug>(result: Result<T>) -> Reason {
    match result {
        Err(Error::Refused(refusal)) => refusal.reason,
        other => panic!("it was not refused: {other:?}"),
    }
}

/// The path for whose rule a move was refused.
#[track_caller]
fn crossed(result: Result<()>) -> RelPath {
    match reason(result) {
        Reason::CrossesRule { path, .. } => path,
        other => panic!("it was refused for another reason: {other:?}"),
    }
}
