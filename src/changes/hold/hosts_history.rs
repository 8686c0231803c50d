//! Lands the held changes that only check out the host's own history, as after a `git switch` to the user's branch.
//!
//! Git writes the work tree first, then the index, then `HEAD`. So a guarded file is held like any other, and looked at again
//! when one of those has landed. What lands is the content of git's object, and never a file that a caller can write.

use std::collections::BTreeMap;

use gix_hash::ObjectId;
use gix_object::Kind as ObjectKind;
use gix_object::bstr::ByteSlice;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::editing::Editing;
use super::harmless::Harmless;
use super::record::{Content, HeldEntry, HostVersion, TrackedCopy};
use super::work_tree::WorkTree;
use crate::changes::trust::{is_version, parts_of_gone_worktrees};
use crate::changes::{has_writers, trees};
use crate::contain::door::{Object, Writer};
use crate::git::{FileVersion, Index};
use crate::rules::guard::{MAX_CONFIG, PlannedFile};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::RelPath;

/// The part of the record with [`CleanFiles`].
const CLEAN: &str = "clean files";

/// The endings of files that mean the same with either kind of line end, or are for Windows.
const CRLF_IS_HARMLESS: [&str; 9] = [".json", ".yml", ".yaml", ".toml", ".xml", ".md", ".bat", ".cmd", ".ps1"];

/// The stamps of the host's files that are known to have no uncommitted work, by their escaped paths.
type CleanFiles = BTreeMap<String, (u64, FileVersion)>;

#[derive(Clone, Copy, Default)]
pub struct Occasion {
    /// No caller of any mount can make or move a name meanwhile.
    pub has_turn: bool,
    /// A commit at which `HEAD` has just been, if it may have moved since the work tree was written.
    pub earlier_head: Option<ObjectId>,
}

/// One look at one work tree.
struct Settling<'a> {
    harmless: &'a Harmless,
    work_tree: &'a WorkTree,
    editing: Editing<'a>,
    occasion: Occasion,
    index: Index,
    head: Option<ObjectId>,
    clean: CleanFiles,
    needs_turn: bool,
}

impl Harmless {
    /// Lands all that can be. Returns whether there is more, which needs a turn. What fails stays held.
    pub(super) fn settle(&self, occasion: Occasion) -> bool {
        let mut needs_turn = false;
        let groups = self.view.entries.by_work_tree().unwrap_or_default();
        for (work_tree, waiting) in groups.iter().filter(|_| !self.is_read_only) {
            match self.settle_in(work_tree, waiting, occasion) {
                Ok(has_more) => needs_turn |= has_more,
                Err(errno) => tracing::info!("cannot compare what is held in ./{} with git: {errno}", work_tree.top),
            }
        }
        needs_turn
    }

    /// Call this before the `.git` of the work tree at `top` goes. If that is a linked worktree, this is the last moment at
    /// which its guarded files can be compared with its commit. Those that are clean may go once the worktree has.
    pub(super) fn note_clean_files(&self, top: &RelPath) -> Option<()> {
        let work_tree = self.host.work_tree_of(&top.with(".git"))?;
        let WorkTree { trust, repository, .. } = &work_tree;
        let index = (work_tree.top == *top && repository.is_linked()).then(|| repository.index().ok())??;
        let clean_file = |name: &[u8]| {
            let inside = RelPath::parse(name).ok()?;
            let path = top.concat(&inside);
            let (file, stat) = self.host.find(&path).ok()??;
            self.host.is_guarded_file(&path, stat.kind()).then_some(())?;
            let version = work_tree.file_in(work_tree.head(), &path)??;
            let is_clean = trust.is_hosts(repository, &inside, version).ok()? && is_version(&file, &stat, version);
            is_clean.then(|| (inside.to_string(), (stat.stamp(), version)))
        };
        let part = work_tree.part(CLEAN).ok()?;
        let mut clean: CleanFiles = trust.part(&part).ok()?.unwrap_or_default();
        clean.extend(index.entries.iter().filter_map(|(name, _)| clean_file(name)));
        trust.set_part(&part, &clean).ok()
    }

    fn settle_in(&self, work_tree: &WorkTree, waiting: &[(RelPath, HeldEntry)], occasion: Occasion) -> Result<bool> {
        work_tree.end_adoption()?;
        self.host.catch_up(work_tree)?;
        let mut settling = Settling {
            harmless: self,
            work_tree,
            editing: self.view.entries.edit()?,
            occasion,
            index: work_tree.repository.index().or(Err(Errno::BADMSG))?,
            head: work_tree.head(),
            clean: work_tree.trust.part(&work_tree.part(CLEAN)?)?.unwrap_or_default(),
            needs_turn: false,
        };
        // What lies in a directory comes before the directory.
        for (path, entry) in waiting.iter().rev() {
            if self.view.entries.follow_branch(path, entry)? {
                continue;
            }
            if let Err(errno) = settling.settle(path) {
                tracing::warn!("cannot check out {path} on the host: {errno}");
            }
        }
        work_tree.trust.set_part(&work_tree.part(CLEAN)?, &settling.clean)?;
        self.view.entries.note_committed(work_tree, settling.head)?;
        Ok(settling.needs_turn)
    }
}

impl Settling<'_> {
    fn settle(&mut self, path: &RelPath) -> Result<()> {
        let (host, entries) = (&self.harmless.host, &self.harmless.view.entries);
        let mut found = host.find(path)?;
        let stat = found.as_ref().map(|(_, stat)| *stat);
        // What can be held has no ruling here. So this is a rule that refuses outright, such as one of the user's.
        let is_refused = host.guard.ruling(path, Kind::File).is_some();
        let Some(mut entry) = entries.applying(path, stat.as_ref())?.filter(|_| !is_refused) else {
            return Ok(());
        };
        // A caller keeps its own secret in view after the host has changed the file.
        if !entries.host_still_has(path, &entry.host, stat.as_ref()) {
            return Ok(());
        }
        if entry.host == HostVersion::Directory {
            // This fails unless the removal of all that was in it has landed.
            let (dir, name) = host.root.dir().descend_to_parent(path)?;
            if Writer::in_dir(&dir).remove_dir(name).is_err() {
                return Ok(());
            }
            (entry.host, found) = (HostVersion::Absent, None);
            let rest = entry.file.is_some().then(|| entry.clone());
            self.editing.log.put(path, rest)?;
        }
        if entry.file.is_none() && found.as_ref().is_some_and(|it| self.is_of_gone_worktree(&it.0, &it.1)) {
            return self.remove(path);
        }
        // This comes first, so that it is noted while `HEAD` has not moved yet.
        if let Some((file, stat)) = &found
            && !self.is_clean(path, file, stat, entry.secret)?
        {
            return Ok(());
        }
        let inside = path.below(&self.work_tree.top);
        match (&entry.file, self.index.at(inside.bytes())) {
            (None, _) if found.is_some() && self.is_hosts_removal(&inside)? => self.remove(path),
            (Some(_), [(_, staged)]) => self.check_out(path, entry, FileVersion::of_entry(staged), found),
            _ => Ok(()),
        }
    }

    /// Whether the host's `file` has no uncommitted work: `HEAD` has it, or had it, and it has not been touched since.
    fn is_clean(&mut self, path: &RelPath, file: &Object, stat: &Stat, is_secret: bool) -> Result<bool> {
        let WorkTree { trust, repository, .. } = self.work_tree;
        let inside = path.below(&self.work_tree.top);
        let known = self.clean.get(&inside.to_string()).filter(|it| it.0 == stat.stamp());
        let heads = [self.head, self.occasion.earlier_head].into_iter();
        let committed = heads.filter_map(|head| self.work_tree.file_in(head, path)?);
        for version in Vec::from_iter(known.map(|it| it.1).into_iter().chain(committed)) {
            // A caller could commit a guess at a secret, and learn from what lands whether it was right.
            if (!is_secret || trust.is_hosts(repository, &inside, version)?) && is_version(file, stat, version) {
                self.clean.insert(inside.to_string(), (stat.stamp(), version));
                return Ok(has_writers(file) != Ok(true));
            }
        }
        Ok(false)
    }

    /// Whether the host's `file` is still as it was checked out in a worktree that has been removed since.
    fn is_of_gone_worktree(&self, file: &Object, stat: &Stat) -> bool {
        let WorkTree { trust, repository, .. } = self.work_tree;
        let names = parts_of_gone_worktrees(trust, repository).unwrap_or_default();
        let lists = names.iter().filter(|name| name.ends_with(CLEAN));
        let lists = lists.filter_map(|name| trust.part::<CleanFiles>(name).ok()?);
        let mut clean = lists.flat_map(CleanFiles::into_values);
        clean.any(|(stamp, version)| stamp == stat.stamp() && is_version(file, stat, version))
    }

    fn is_hosts_removal(&self, inside: &RelPath) -> Result<bool> {
        let WorkTree { trust, repository, .. } = self.work_tree;
        let Some(head) = self.head.filter(|_| self.index.at(inside.bytes()).is_empty()) else {
            return Ok(false);
        };
        let is_missing = repository.objects().file_in(head, inside) == Ok(None);
        Ok(is_missing && trust.is_hosts_removal(repository, head, inside)?)
    }

    fn remove(&mut self, path: &RelPath) -> Result<()> {
        if !self.adds_nothing_obeyed(path, None) {
            return Ok(());
        }
        let (dir, name) = self.harmless.host.root.dir().descend_to_parent(path)?;
        Writer::in_dir(&dir).unlink(name)?;
        let inside = path.below(&self.work_tree.top);
        self.clean.remove(&inside.to_string());
        self.editing.log.put(path, None)?;
        self.work_tree.trust.accept_removal(&inside)
    }

    /// Lands `entry` if it is the staged `version`, and that is the host's own.
    fn check_out(
        &mut self,
        path: &RelPath,
        entry: HeldEntry,
        version: FileVersion,
        found: Option<(Object, Stat)>,
    ) -> Result<()> {
        let Harmless { host, view, .. } = self.harmless;
        let id = entry.file.clone().ok_or(Errno::NOENT)?;
        let WorkTree { trust, repository, .. } = self.work_tree;
        let inside = path.below(&self.work_tree.top);
        let (held, mut like) = view.store.file(&id)?;
        if !is_version(&held, &like, version) || !trust.is_hosts(repository, &inside, version)? {
            return Ok(());
        }
        let text = repository.objects().read(version.id, ObjectKind::Blob);
        let mut text = text.ok_or(Errno::NOENT)?;
        if like.size != text.len() as u64 {
            text = text.replace("\n", "\r\n");
            if like.size != text.len() as u64 || !may_get_crlf(path, version, found.as_ref()) {
                return Ok(());
            }
        }
        let is_allowed = match like.file_type {
            FileType::Symlink => view.is_contained_link(path, &text),
            _ => self.has_usual_mode(path, &like, version, found.as_ref())?,
        };
        if let Some((_, old)) = found.as_ref().filter(|_| entry.secret && like.is_regular()) {
            like.mode &= old.mode | 0o700;
        }
        let content = text.clone();
        let planned = PlannedFile {
            file_type: like.file_type,
            link: version.is_link().then(|| text.clone()),
            read: Box::new(move || Ok(content.clone())),
        };
        if !is_allowed || !self.adds_nothing_obeyed(path, Some(planned)) {
            return Ok(());
        }
        self.editing.land(path, |dir, name| {
            if !version.is_link() {
                return trees::write_file(&text, &like, dir, name);
            }
            Writer::in_dir(dir).make_symlink(name, &text)?;
            Writer::on(&dir.pin(name)?).take_owner_and_mode(&like)
        })?;
        if self.occasion.has_turn {
            host.guard.survey.await_all_daemons();
        }

        // A caller may have the stand-in open, and the index has its inode. So it stays, as an unchanged one.
        let (landed, stat) = host.find(path)?.ok_or(Errno::NOENT)?;
        self.clean.insert(inside.to_string(), (stat.stamp(), version));
        let host = match entry.secret {
            true => HostVersion::Secret {
                stamp: stat.stamp(),
                tracked: Some(TrackedCopy {
                    content: Content::of_text(like.file_type, like.mode, &text),
                    blob: version.id.to_string(),
                    file: id,
                }),
            },
            false => host.version_of(path, &landed, &stat),
        };
        self.editing.log.put(path, Some(HeldEntry { host, ..entry }))
    }

    /// Whether the `held` file has a mode that git gives with an ordinary umask. A commit says nothing of the other bits.
    fn has_usual_mode(
        &self,
        path: &RelPath,
        held: &Stat,
        version: FileVersion,
        found: Option<&(Object, Stat)>,
    ) -> Result<bool> {
        let dir = self.harmless.host.dir(&path.parent())?.object().stat()?;
        let most = 0o755 | (dir.mode & 0o020) | found.map_or(0, |(_, old)| old.mode & 0o020);
        // A `chmod` alone is no checkout.
        let only_narrows =
            found.is_some_and(|(file, old)| held.mode & 0o044 != 0o044 && is_version(file, old, version));
        Ok(held.mode & !most == 0 && held.mode & 0o600 == 0o600 && !only_narrows)
    }

    /// Whether the host's tools would run or obey no other file of the root if `path` got `file`. The user's own link, `.envrc`
    /// or included config may name an ordinary file, which any caller can have written.
    fn adds_nothing_obeyed(&mut self, path: &RelPath, file: Option<PlannedFile>) -> bool {
        let survey = &self.harmless.host.guard.survey;
        let places = survey.after([(path.clone(), file)].into()).new_places();
        if !places.is_complete {
            return false;
        }
        let host = &self.harmless.host;
        if places
            .files()
            .iter()
            .any(|(path, kind)| !host.is_guarded_file(path, *kind))
        {
            return false;
        }
        // Without a turn, a caller could make such a file before its place is guarded.
        let must_wait = !places.is_empty() && !self.occasion.has_turn;
        self.needs_turn |= must_wait;
        !must_wait
    }
}

/// Whether `version` may take the place of what is `found` with the line ends that `eol=crlf` or `core.autocrlf` give it.
/// A caller can ask for those, and in a shell script they change which commands run.
fn may_get_crlf(path: &RelPath, version: FileVersion, found: Option<&(Object, Stat)>) -> bool {
    let has_crlf = |file: &Object| file.read_all(MAX_CONFIG).is_ok_and(|text| text.contains_str("\r\n"));
    match found {
        _ if version.is_link() => false,
        // New line ends alone are no checkout.
        Some((file, stat)) if is_version(file, stat, version) => false,
        Some((file, _)) if has_crlf(file) => true,
        _ => CRLF_IS_HARMLESS.iter().any(|end| path.bytes().ends_with_str(end)),
    }
}
