//! Checks what a change puts into the root, and what it finds there, whatever the rules are.

use foldhash::HashMap;

use crate::changes::diff::unreadable;
use crate::changes::plan::{Author, Plan, Step};
use crate::contain::door::Surroundings;
use crate::contain::link::{self, Verdict, World};
use crate::sys::backing::Kind;
use crate::sys::path::{Escaped, RelPath, ancestors};

impl Plan {
    /// The host may have put something in the way that the change was not made to replace. Not even `--force` decides that.
    pub(super) fn check_destination(&self, step: &Step) -> Result<(), String> {
        let change = &step.change;
        if change.new.is_none() {
            return Ok(());
        }
        let Some(old) = &change.old else {
            return self.check_parents(&change.path);
        };
        let (began_with_link, give_up) = match &step.author {
            _ if change.conflict.is_none() => return Ok(()),
            Author::Caller { began_with_link } => (*began_with_link, "discard"),
            Author::Reviewed(review) => (review.began_with_link, "drop"),
            // What it replaces is kept, so another `undo` brings that back.
            Author::Restored(_) => return Ok(()),
        };
        match old.stat.kind() {
            Kind::Link if !began_with_link => Err(format!(
                "it has become a symlink in the root; remove that link, or {give_up} this path"
            )),
            // Other plans list what is in the directory as conflicts too. A review has shown none of it.
            Kind::Dir if step.is_reviewed() => {
                Err("the host has a directory there; remove that, or drop this path".into())
            }
            _ => Ok(()),
        }
    }

    /// The nearest thing above `path` must be a directory, or become one.
    fn check_parents(&self, path: &RelPath) -> Result<(), String> {
        for above in ancestors(path).filter(|above| !above.is_root()) {
            if self.step_at(&above).is_some_and(|step| step.change.leaves_dir()) {
                break;
            }
            let found = self.policy.root.dir().descend_to_parent(&above);
            match found.and_then(|(dir, name)| dir.stat(name)) {
                Ok(stat) if stat.kind() == Kind::Dir => break,
                Ok(_) => {
                    return Err(format!("{above} is no directory in the root any more"));
                }
                Err(_) => {}
            }
        }
        Ok(())
    }
}

/// No device lands, and nothing that would run with another's rights. A mount lets no caller make those, but it does copy
/// one of the host's that a caller changes, and somebody may have tampered with a store.
pub(super) fn check_privileges(step: &Step) -> Result<(), String> {
    let Some(new) = &step.change.new else { return Ok(()) };
    if let Author::Restored(origin) = &step.author {
        // The host's setuid file comes back without the bit.
        if new.stat.is_device() && origin.survives_at().is_none() {
            return Err("it was a device node; make it yourself".into());
        }
        return Ok(());
    }
    // Without a source it has the attributes of a file of the host's, and lands without a setuid or setgid bit.
    let Some(source) = &step.source else { return Ok(()) };
    let (object, _) = source.pin().map_err(unreadable)?;
    if object.is_privileged(&new.stat) {
        return Err(match step.author {
            Author::Reviewed(_) => "it is a device, setuid or setgid".into(),
            _ if new.stat.is_device() => "it is a device node".into(),
            _ => "it is setuid or setgid, or has file capabilities".into(),
        });
    }
    // A file that cannot be read should stop the run now, and not halfway through writing.
    if new.stat.is_regular() {
        source.open().map_err(unreadable)?;
    }
    Ok(())
}

/// Follows new links through the tree as it will be, since one new link may lead through another.
pub(super) struct Links<'a> {
    plan: &'a Plan,
    present: Surroundings<'a>,
    /// For each text, the depths of the links with it that the plan takes out of the root.
    leaving: HashMap<&'a [u8], Vec<usize>>,
}

impl World for Links<'_> {
    fn link_at(&self, path: &RelPath) -> Option<Vec<u8>> {
        match self.plan.step_at(path) {
            Some(step) => step.change.new.as_ref()?.link.clone(),
            None => self.present.link_at(path),
        }
    }

    fn allows(&self, target: &RelPath) -> bool {
        self.present.allows(target)
    }
}

impl<'a> Links<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let mut leaving = HashMap::<_, Vec<_>>::default();
        for old in plan.steps.iter().filter_map(|step| step.change.old.as_ref()) {
            if let Some(text) = &old.link {
                leaving.entry(&text[..]).or_default().push(old.at.depth() - 1);
            }
        }
        let present = Surroundings {
            root: &plan.policy.root,
            allowed: &plan.policy.config.allowed,
            guard: None,
        };
        Self { plan, present, leaving }
    }

    pub fn check(&mut self, step: &Step) -> Result<(), String> {
        let Some(text) = step.change.new.as_ref().and_then(|new| new.link.as_ref()) else {
            return Ok(());
        };
        // The host's links may lead anywhere. `origins` sees to it that one which comes back leads nowhere new.
        if step.origin().is_some() {
            return Ok(());
        }
        let dir = step.change.path.parent();
        let verdict = self.plan.policy.config.scope.judge_new(&dir, text, self);
        if matches!(verdict, Verdict::Verbatim(_) | Verdict::Allowed(_)) {
            return Ok(());
        }
        // A caller may move a link that the host made, as long as it leads nowhere new.
        if step.is_callers()
            && let Some(depths) = self.leaving.get_mut(&text[..])
            && let Some(found) = (depths.iter()).position(|&depth| !link::move_escapes(text, depth, dir.depth()))
        {
            depths.swap_remove(found);
            return Ok(());
        }
        let remedy = match memchr::memrchr(b'/', text) {
            _ if step.is_reviewed() => "; if that is a file you trust, name its directory with --allow-link-to".into(),
            Some(slash) if slash > 0 && text.starts_with(b"/") => {
                let holder = Escaped(&text[..slash]);
                format!("; if that is a file you trust, add --allow-link-to {holder}")
            }
            _ => String::new(),
        };
        Err(format!("its target {} may lead out of the root{remedy}", Escaped(text)))
    }
}
