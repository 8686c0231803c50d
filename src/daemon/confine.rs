//! The daemon gives up every right that serving does not need, before it starts a thread. That limits what a fault in the
//! door could do.

use std::ffi::CString;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus,
};
use nix::unistd::{Gid, Uid, User, getgrouplist, setfsgid, setfsuid, setgroups};
use rustix::thread::{CapabilitiesSecureBits, CapabilitySet, CapabilitySets};

use super::MountRequest;
use crate::changes::gate::Gate;
use crate::changes::hold::Holding;
use crate::changes::undo::record::UndoKeeper;
use crate::contain::door::Root;
use crate::rules::guard::RootSurvey;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::privilege::effective_capabilities;

/// What it takes to act for any user on the backing store.
const FILE_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::DAC_READ_SEARCH)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::LEASE)
    .union(CapabilitySet::SETFCAP);
const SWITCH_CAPABILITIES: CapabilitySet = CapabilitySet::SETUID.union(CapabilitySet::SETGID);

/// As whom the daemon works on the backing store.
pub enum Rights {
    /// As the user who started it.
    Own,
    /// As itself, but new objects are made as their caller. The kernel has decided access by then.
    Callers,
    /// As the root directory's owner, with no more rights than that user has.
    Owner { uid: Uid, gid: Gid, groups: Vec<Gid> },
}

impl Rights {
    /// Decides this before anything is mounted, so that a lack of privilege is an ordinary error.
    pub fn plan(request: &MountRequest) -> Outcome<Self> {
        let can_switch = effective_capabilities().contains(SWITCH_CAPABILITIES);
        if !request.stores_as_owner() {
            let as_callers = request.config.mount.allow_other && can_switch;
            return Ok(if as_callers { Self::Callers } else { Self::Own });
        }
        let uid = Uid::from_raw(request.root.stat().uid);
        if uid == Uid::effective() {
            return Ok(Self::Own);
        }
        if !can_switch {
            let failure = Failure::bad_input(format!("--as-user stores files as the root's owner, who is user {uid}"));
            return Err(failure.remedy("mount as that user, or as root"));
        }
        Ok(Self::of_owner(uid, Gid::from_raw(request.root.stat().gid)))
    }

    /// The directory's group counts only if its owner is in it. Without an account there is no way to tell, except that
    /// the root group must not be handed out.
    fn of_owner(uid: Uid, dir_gid: Gid) -> Self {
        let account = User::from_uid(uid).ok().flatten();
        let groups = match account.and_then(|user| getgrouplist(&CString::new(user.name).ok()?, user.gid).ok()) {
            Some(groups) => groups,
            None if dir_gid.as_raw() == 0 => vec![Gid::from_raw(uid.as_raw())],
            None => vec![dir_gid],
        };
        let gid = match groups.first() {
            Some(&first) if !groups.contains(&dir_gid) => first,
            _ => dir_gid,
        };
        Self::Owner { uid, gid, groups }
    }

    /// Takes on these rights, and drops every capability that they do not need. This holds for the calling thread and
    /// for those that it starts later.
    pub fn assume(&self) -> Outcome {
        let what = "cannot give up privileges";
        let needed = match self {
            Self::Own => FILE_CAPABILITIES,
            Self::Callers => {
                // A thread switches its filesystem ids to make an object as its caller, and would normally lose its
                // file capabilities with that. The backing store would then check access again, without the caller's
                // groups.
                let bits = rustix::thread::capabilities_secure_bits().or_failed(what)?;
                rustix::thread::set_capabilities_secure_bits(bits | CapabilitiesSecureBits::NO_SETUID_FIXUP)
                    .or_failed(what)?;
                FILE_CAPABILITIES | SWITCH_CAPABILITIES
            }
            Self::Owner { uid, gid, groups } => {
                setgroups(groups).or_failed(what)?;
                // These calls report failure only by what a second call returns.
                let _ = (setfsgid(*gid), setfsuid(*uid));
                if (setfsgid(*gid), setfsuid(*uid)) != (*gid, *uid) {
                    return Err(Failure::failed(format!("cannot act as user {uid}")));
                }
                CapabilitySet::empty()
            }
        };
        // Registering a file for passthrough takes SYS_ADMIN.
        let kept = effective_capabilities() & (needed | CapabilitySet::SYS_ADMIN);
        // FSETID stays permitted but not effective. While it is effective, a write leaves a file's setuid bit on.
        let sets = CapabilitySets {
            effective: kept - CapabilitySet::FSETID,
            permitted: kept,
            inheritable: CapabilitySet::empty(),
        };
        rustix::thread::set_capabilities(None, sets).or_failed(what)?;
        rustix::thread::set_no_new_privs(true).or_failed(what)
    }
}

/// Restricts the process to the root, to what holding and undo use, and to reading `/proc` for the names of callers. Returns
/// false on a kernel whose Landlock is missing, or too old to allow renames between directories.
pub fn landlock(
    root: &Root,
    holding: Option<&Holding>,
    gate: Option<&Gate>,
    keeper: Option<&UndoKeeper>,
    read_only: bool,
) -> Outcome<bool> {
    // Without the `Refer` right, Landlock forbids every rename and link between directories.
    let Ok(ruleset) = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::Refer)
    else {
        return Ok(false);
    };
    let all = AccessFs::from_all(ABI::V5);
    // The daemon neither makes nor controls devices, not even inside the root.
    let never = AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev;
    // Reading includes executing: the kernel opens a passthrough file with the rights of the daemon.
    let beneath_root = if read_only {
        AccessFs::from_read(ABI::V5)
    } else {
        all & !never
    };
    let reading = AccessFs::ReadFile | AccessFs::ReadDir;
    let what = "cannot confine the daemon with Landlock";
    let proc = PathFd::new("/proc").or_failed(what)?;
    let restrict = || {
        let ruleset = ruleset.set_compatibility(CompatLevel::BestEffort).handle_access(all)?;
        let ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V4))?.create()?;
        let ruleset = ruleset.add_rule(PathBeneath::new(&**root.dir().object(), beneath_root))?;
        // An overlay compares its listings with the real root's, and keeps the text of the files that it takes.
        let mut ruleset = ruleset.add_rule(PathBeneath::new(&**root.real().dir().object(), reading))?;
        if let Some(upper) = root.layer().and_then(|layer| layer.upper_half()) {
            ruleset = ruleset.add_rule(PathBeneath::new(&*upper, AccessFs::ReadDir))?;
        }
        if let Some(keeper) = keeper {
            ruleset = ruleset.add_rule(PathBeneath::new(&**keeper.store_dir().object(), all & !never))?;
            if let Some(git_dir) = keeper.outer_git_dir() {
                ruleset = ruleset.add_rule(PathBeneath::new(&**git_dir.object(), reading))?;
            }
        }
        if let Some(holding) = holding {
            ruleset = ruleset.add_rule(PathBeneath::new(&**holding.store().dir().object(), all & !never))?;
            for dir in holding.git_dirs() {
                ruleset = ruleset.add_rule(PathBeneath::new(&**dir.object(), reading))?;
            }
        }
        if let Some(records) = gate.and_then(|gate| gate.checks().trust.as_ref()) {
            ruleset = ruleset.add_rule(PathBeneath::new(&**records.store().dir().object(), all & !never))?;
        }
        for dir in gate.iter().flat_map(|gate| gate.git_dirs()) {
            ruleset = ruleset.add_rule(PathBeneath::new(&**dir.object(), reading))?;
        }
        ruleset
            .add_rule(PathBeneath::new(proc, AccessFs::ReadFile))?
            .restrict_self()
    };
    Ok(restrict().or_failed(what)?.ruleset != RulesetStatus::NotEnforced)
}

/// Git replaces a config with a new file, and may include any other. So no narrow Landlock rule could let the daemon follow
/// the user's. One thread reads them instead. With `landlock` it can write only the guard's memory.
pub fn start_outside_thread(survey: &RootSurvey, landlock: bool) -> Outcome {
    let everything = PathFd::new("/").or_failed("cannot open /")?;
    let memory = survey.memory().open().ok();
    let confine = move || {
        let ruleset = Ruleset::default().handle_access(AccessFs::from_all(ABI::V5))?;
        let reading = PathBeneath::new(everything, AccessFs::ReadFile | AccessFs::ReadDir);
        let mut ruleset = ruleset.create()?.add_rule(reading)?;
        if let Some(memory) = memory {
            let writing = AccessFs::MakeReg | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::RemoveFile;
            ruleset = ruleset.add_rule(PathBeneath::new(memory, writing))?;
        }
        ruleset.restrict_self()
    };
    let on_start = move || {
        if landlock && let Err(error) = confine() {
            tracing::warn!("cannot confine the thread that reads git configs with Landlock: {error}");
        }
    };
    let outside = &survey.memory().outside;
    outside.start(on_start).or_failed("cannot start a thread")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_without_an_account_gets_the_directorys_group_unless_that_is_roots() {
        let nobody_known = 4_000_000_123;
        for (of_dir, expected) in [(77, 77), (0, nobody_known)] {
            let rights = Rights::of_owner(Uid::from_raw(nobody_known), Gid::from_raw(of_dir));
            assert!(matches!(rights, Rights::Owner { gid, groups, .. } if gid.as_raw() == expected && groups == [gid]));
        }
    }
}
