//! Shows a secret that git tracks as the index has it, from the repository's objects.
//!
//! The caller could read those objects anyway, and git then finds the file unchanged without any special treatment. The
//! host's own file is not opened, and nothing of it is compared with what the caller has written.

use std::num::NonZeroUsize;

use foldhash::HashMap;
use gix_index::entry::{Flags, Mode};
use gix_object::Kind as ObjectKind;
use lru::LruCache;
use rustix::fs::FileType;
use rustix::io::Result;

use super::View;
use super::record::{Content, FileId, HeldEntry, HostVersion, TrackedCopy};
use crate::changes::trees;
use crate::contain::door::{AllowedTargets, Dir, Surroundings, Writer};
use crate::contain::link::Verdict;
use crate::git::{Index, Repository};
use crate::rules::ruling_by_name;
use crate::sys::backing::{Identity, Kind, Stat};
use crate::sys::path::{Name, RelPath, ancestors};

pub(super) const MAX_INDEXES: NonZeroUsize = NonZeroUsize::new(8).unwrap();

/// The entries of one index that may be guarded, by their path in the work tree.
type GuardedEntries = HashMap<Vec<u8>, gix_index::Entry>;

/// An index by its identity and stamp, and the path that was asked for if its name alone does not make it a secret.
type IndexKey = (Identity, u64, Option<RelPath>);

/// The indexes that were used last.
pub(super) type Indexes = LruCache<IndexKey, GuardedEntries>;

impl View {
    /// Gives the secret at `path`, of which the host has `host`, a stand-in with what git tracks there, if anything.
    pub(super) fn stand_in_from_index(&self, path: &RelPath, host: &Stat) -> Result<Option<HeldEntry>> {
        let is_hidden = |file: &RelPath| self.host.is_hidden_by_user(file);
        let Some((repository, tracked)) = self.tracked(path, &is_hidden) else {
            return Ok(None);
        };
        let Some(text) = repository.objects().read(tracked.id, ObjectKind::Blob) else {
            return Ok(None);
        };
        // The caller may have written this text, and a rename would carry the link into the root as if the host had made it.
        if tracked.mode == Mode::SYMLINK && !self.is_contained_link(path, &text) {
            return Ok(None);
        }
        let editing = self.entries.edit()?;
        // Another request may have made one meanwhile, and its caller may have changed it.
        let standing = self.entries.applying(path, Some(host))?;
        if let Some(entry) = standing.filter(|entry| !self.is_behind(entry, &tracked)) {
            return Ok(Some(entry));
        }

        editing.keep_earlier(path)?;

        // Whoever cannot enter the git directory could not read the object, and must not read this.
        let git_dir = repository.common_dir().object().stat()?;
        let readers = ((git_dir.mode & 0o011) * 7) | 0o700;
        let (file_type, mode) = match tracked.mode {
            Mode::SYMLINK => (FileType::Symlink, 0o777),
            Mode::FILE_EXECUTABLE => (FileType::RegularFile, 0o755 & readers),
            _ => (FileType::RegularFile, 0o644 & readers),
        };
        let like = Stat {
            file_type,
            mode,
            ..git_dir
        };
        let mut make = |dir: &Dir, name: Name<'_>| match file_type {
            FileType::Symlink => Writer::in_dir(dir)
                .make_symlink(name, &text)
                .and_then(|()| Writer::on(&dir.pin(name)?).take_owner_and_mode(&like)),
            _ => trees::write_file(&text, &like, dir, name),
        };
        let file = FileId::random()?;
        let tracked = Some(TrackedCopy {
            content: Content::of_text(file_type, mode, &text),
            blob: tracked.id.to_string(),
            file: file.clone(),
        });
        let stamp = host.stamp();
        let mut entry = HeldEntry::without_file(HostVersion::Secret { stamp, tracked });
        entry.secret = true;
        editing.hold_under(&file, path, entry, &mut make)?;
        self.store.entry(path)
    }

    /// Whether a caller could make a link with `text` at `path`, without any allowed target.
    pub(super) fn is_contained_link(&self, path: &RelPath, text: &[u8]) -> bool {
        let world = Surroundings {
            root: &self.host.root,
            allowed: &AllowedTargets::default(),
            guard: None,
        };
        path.split_last()
            .is_some_and(|(dir, _)| matches!(self.host.scope.judge_new(&dir, text, &world), Verdict::Verbatim(_)))
    }

    /// Whether the host's git has staged another version since `entry` was made from the index. Left as it is, the
    /// stand-in would look like a change, and a commit inside would take the host's work back.
    pub(super) fn is_outdated_copy(&self, path: &RelPath, entry: &HeldEntry) -> bool {
        let is_hidden = |file: &RelPath| self.host.is_hidden_by_user(file);
        let is_copy = matches!(entry.host, HostVersion::Secret { tracked: Some(_), .. });
        is_copy && matches!(self.tracked(path, &is_hidden), Some((_, tracked)) if self.is_behind(entry, &tracked))
    }

    fn is_behind(&self, entry: &HeldEntry, tracked: &gix_index::Entry) -> bool {
        let HostVersion::Secret {
            tracked: Some(copy), ..
        } = &entry.host
        else {
            return false;
        };
        // Git inside stages either this very file, or none at all, as in a reset. Either leaves the file as it is.
        let is_of_another_file = || {
            let inode = self.store.file(&copy.file).map(|(_, stat)| stat.identity.ino as u32);
            tracked.stat.ino != 0 && inode.is_ok_and(|inode| inode != tracked.stat.ino)
        };
        entry.file.as_ref() == Some(&copy.file)
            && tracked.id != *copy.blob
            && is_of_another_file()
            && self.store.is_unchanged(entry)
            && !self.store.is_being_written(entry)
    }

    /// The nearest repository above `path`, and the entry of its index for that file.
    fn tracked<'a>(
        &self,
        path: &RelPath,
        is_hidden: &'a dyn Fn(&RelPath) -> bool,
    ) -> Option<(Repository<'a>, gix_index::Entry)> {
        let (repository, inside) = ancestors(path).find_map(|top| {
            let work_tree = self.host.scope.root.concat(&top);
            let repository = self.host.git_places.repository_at(&work_tree, is_hidden)?;
            Some((repository, path.below(&top)))
        })?;

        let file = repository.index_file().ok()?;
        let stat = file.stat().ok()?;
        // Asking the rules about every entry would have them look into every directory.
        let has_guarded_name = |path: &RelPath| ruling_by_name(path, Kind::File).is_some();
        let unusual = (!has_guarded_name(&inside)).then(|| inside.clone());
        let read = || {
            let index = Index::of_file(repository.git_dir(), &file).unwrap_or_default();
            let is_file = |entry: &gix_index::Entry| {
                [Mode::FILE, Mode::FILE_EXECUTABLE, Mode::SYMLINK].contains(&entry.mode)
                    && !entry.flags.contains(Flags::INTENT_TO_ADD)
                    // In a conflict, "ours" is what was checked out.
                    && matches!(entry.stage_raw(), 0 | 2)
            };
            let may_hold =
                |path: &[u8]| RelPath::parse(path).is_ok_and(|path| path == inside || has_guarded_name(&path));
            let entries = index.entries.into_iter();
            HashMap::from_iter(entries.filter(|(path, entry)| is_file(entry) && may_hold(path)))
        };
        // Git asks from many threads at once. They wait here while the first one reads.
        let mut kept = self.indexes.lock();
        let entries = kept.get_or_insert((stat.identity, stat.stamp(), unusual), read);
        Some((repository.clone(), entries.get(inside.bytes())?.clone()))
    }
}
