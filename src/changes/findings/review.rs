//! Shows the unreviewed versions that git has, and accepts those that were shown. Accepting writes no file of a work tree.

use std::collections::BTreeSet;

use gix_object::Kind as ObjectKind;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::{GitReview, Unreviewed};
use crate::changes::diff::{Contents, Texts};
use crate::changes::marks::Marks;
use crate::changes::trust::{Trust, version_of};
use crate::changes::{Change, Item, SourceLayer};
use crate::git::{FileVersion, Repository};
use crate::rules::guard;
use crate::sys::backing::Stat;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{RelPath, ancestors};

/// The part of the record with what the last `held diff --in-git` of each path has shown.
const SHOWN: &str = "shown versions";
const CANNOT_RECORD: &str = "cannot record the review";
/// As for git's objects.
const MAX_SHOWN: u64 = 16 << 20;

type ShownVersions = BTreeSet<(RelPath, FileVersion)>;

impl GitReview {
    /// What checking out `one` would do to the host's file. A hidden file counts as missing.
    pub fn change_by(&self, one: &Unreviewed) -> Outcome<Change> {
        let path = one.path();
        let (repository, _) = self.reopen(one)?;
        let content = repository.objects().read(one.version.id, ObjectKind::Blob);
        let item = |layer, stat: Stat, content: Option<Vec<u8>>| Item {
            layer,
            at: path.clone(),
            stat,
            link: content.clone().filter(|_| stat.file_type == FileType::Symlink),
            xattrs: Default::default(),
            made: content.map(Into::into),
        };
        let is_link = one.version.is_link();
        let new = Stat {
            file_type: if is_link {
                FileType::Symlink
            } else {
                FileType::RegularFile
            },
            mode: if is_link { 0o777 } else { one.version.mode & 0o777 },
            size: content.as_ref().map_or(0, |content| content.len() as u64),
            ..*self.root.stat()
        };
        let old = self.root.dir().inspect(&path).ok().and_then(|(file, mut stat)| {
            let ruling = guard::ruling(&self.rules, &self.root, &path, stat.kind(), || false);
            let content = file.read_link().or_else(|_| file.read_all(MAX_SHOWN)).ok();
            (stat.uid, stat.gid) = (new.uid, new.gid);
            Some(item(SourceLayer::Root, stat, Some(content?))).filter(|_| !ruling.is_some_and(|it| it.hides()))
        });
        let mut new = item(SourceLayer::Upper, new, content);
        new.stat.identity.kind = crate::sys::backing::Kind::of(new.stat.file_type);
        Ok(Change {
            old,
            new: Some(new),
            path,
            ..Change::default()
        })
    }

    /// Notes that the user has been shown `one`.
    pub fn mark_shown(&self, one: &Unreviewed) -> Outcome {
        self.change_shown(one, |shown| _ = shown.insert((one.file.clone(), one.version)))
    }

    /// Why `one` must not be accepted. With `force`, it may be what no diff can show.
    pub fn objection_to(&self, one: &Unreviewed, force: bool) -> Outcome<Option<String>> {
        let shown: Option<ShownVersions> = self.reopen(one)?.1.part(SHOWN).or_failed(CANNOT_RECORD)?;
        if !shown.unwrap_or_default().contains(&(one.file.clone(), one.version)) {
            return Ok(Some("rootbound held diff --in-git has not shown this version".into()));
        }
        let unshowable = self.texts(None, self.change_by(one)?.new.as_ref()).err();
        let why = unshowable.filter(|_| !force);
        Ok(why.map(|why| format!("no diff can show it: {why}; if you trust it, add --force")))
    }

    /// From now on `one` counts as the host's own.
    pub fn accept(&self, one: &Unreviewed) -> Outcome {
        let (repository, trust) = self.reopen(one)?;
        trust.accept(&one.file, one.version).or_failed(CANNOT_RECORD)?;
        // The host's own git may have the index locked. Then the next command does this.
        let _ = self.marks(&repository, &trust).refresh_all();
        self.change_shown(one, |shown| _ = shown.remove(&(one.file.clone(), one.version)))
    }

    /// Takes back the acceptance of what the host has at `path`. Call it before that file goes.
    pub fn withdraw(&self, path: &RelPath) -> Outcome {
        let Ok((file, stat)) = self.root.dir().inspect(path) else {
            return Ok(());
        };
        let Some((top, (repository, trust))) =
            ancestors(path).find_map(|top| Some(top.clone()).zip(self.open(&top).ok()?))
        else {
            return Ok(());
        };
        match repository.hash().ok().and_then(|hash| version_of(&file, &stat, hash)) {
            Some(version) => trust.withdraw(&path.below(&top), version).or_failed(CANNOT_RECORD),
            None => Ok(()),
        }
    }

    pub(super) fn marks<'a>(&'a self, repository: &'a Repository<'static>, trust: &'a Trust) -> Marks<'a> {
        Marks {
            root: &self.root,
            rules: &self.rules,
            repository,
            trust,
            has_index_lock: &|_| false,
        }
    }

    fn change_shown(&self, one: &Unreviewed, change: impl FnOnce(&mut ShownVersions)) -> Outcome {
        let (_, trust) = self.reopen(one)?;
        let _locked = trust.lock().or_failed(CANNOT_RECORD)?;
        let mut shown = trust.part(SHOWN).or_failed(CANNOT_RECORD)?.unwrap_or_default();
        change(&mut shown);
        trust.set_part(SHOWN, &shown).or_failed(CANNOT_RECORD)
    }

    fn reopen(&self, one: &Unreviewed) -> Outcome<(Repository<'static>, std::sync::Arc<Trust>)> {
        let opened = self.open(&one.repository).map_err(Failure::failed)?;
        opened.ok_or_else(|| Failure::failed(format!("the repository of {} has just gone", one.path())))
    }
}

impl Contents for GitReview {
    fn texts(&self, old: Option<&Item>, new: Option<&Item>) -> Result<Texts, String> {
        let read = |item: &Item, _| item.made.as_deref().map(Vec::from).ok_or(Errno::NOENT);
        // The host's side must not keep the other from being read.
        Texts::read(old, new, read).or_else(|_| Texts::read(None, new, read))
    }
}
