//! The thread that chooses the replayer's system calls for each edit.
//!
//! | the host has | the replayer calls | which raises |
//! | --- | --- | --- |
//! | written a file | `utimensat`, or else `fallocate` | `IN_MODIFY` |
//! | made a name | `mknod` or `mkdir` | `IN_CREATE` |
//! | removed a name | `unlink` or `rmdir` | `IN_DELETE` |
//! | renamed a file | `rename` | `IN_MOVED_FROM` and `IN_MOVED_TO` |

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use lru::LruCache;

use super::Events;
use super::answers::{Answers, PRIVATE_DIR, Shown};
use crate::contain::door::Target;
use crate::contain::tree::{NodeId, Place, Slot};
use crate::fs::cache::{HostEdit, Next};
use crate::fs::hooks::Replay;
use crate::fs::mount::Mount;
use crate::fs::open::Handle;
use crate::sys::backing::{Identity, Kind, Stat};
use crate::sys::path::{Name, RelPath};

/// How long a change to a file waits if a caller may be making it. Most writers have closed their file by then, which
/// shows whose change it was.
const WRITER_TIME: Duration = Duration::from_millis(20);
/// How often a removal is tried, while callers keep making the kernel remember the name as missing.
const TRIES: usize = 4;
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

struct Announcer<'a> {
    events: &'a Events,
    mount: &'a Mount,
    /// The written files that wait for [`WRITER_TIME`], and until when.
    delayed: HashMap<Place, Instant>,
    /// The files whose loss of a name has been announced. The tree lists such a name for as long as the node lives, so
    /// without this every later edit of the name would announce it again.
    announced_losses: LruCache<(Identity, Place), ()>,
}

/// A name that callers may hear of.
struct VisibleName {
    place: Place,
    path: RelPath,
    /// What the root has there now.
    found: Option<Stat>,
}

impl Events {
    pub fn run_announcer(&self) {
        // If the replayer's `unlink` were taken for a caller's, it would delete a real file. Only a request with the
        // replayer's pid finds the private directory, so this lookup proves that its requests are recognized.
        let is_recognized = self.call(&Replay::Find(self.private_dir.as_name().into()), Answers::default());
        self.is_recognized.get_or_init(|| is_recognized);
        if !is_recognized && self.replayer.is_some() && !self.has_exited.load(Ordering::Relaxed) {
            tracing::warn!("the host's edits raise no inotify events in the mount: the replayer cannot be told apart");
        }
        let announcer = Announcer {
            events: self,
            mount: &self.mount,
            delayed: HashMap::default(),
            announced_losses: LruCache::new(REMEMBERED),
        };
        announcer.run();
    }
}

impl Announcer<'_> {
    fn run(mut self) {
        while let Some(next) = self.events.cache.edits.next(self.delayed.values().min().copied()) {
            if !self.events.has_replayer() {
                self.delayed.clear();
                continue;
            }
            match next {
                Next::Edit(edit) => self.announce(edit),
                Next::LostSince(time) => self.announce_all_since(time),
                Next::TimedOut => {}
            }
            let now = Instant::now();
            for (place, _) in Vec::from_iter(self.delayed.extract_if(|_, due| *due <= now)) {
                self.announce_write(place, false);
            }
        }
    }

    fn announce(&mut self, edit: HostEdit) {
        let own = &self.events.own;
        let served = |place: &Place| self.mount.tree().current(place.slot()).map(|(_, node)| node.identity());
        // The name that is gone, with what it was, and the name that is new.
        let (old, kind, new) = match edit {
            // Most edits are a caller's own, and need no look at the root. If the host has changed the name since, that
            // comes as a further edit, and by then the tree has given up the caller's node.
            HostEdit::Removed(place, _) if own.explains_name(place.slot(), None) => return,
            HostEdit::Made(at) if served(&at).is_some_and(|it| own.explains_name(at.slot(), Some(it))) => return,
            HostEdit::Written(place) => return self.announce_write(place, true),
            HostEdit::Made(place) => (None, Kind::File, Some(place)),
            HostEdit::Removed(place, kind) => (Some(place), kind, None),
            HostEdit::Renamed(from, to) => (Some(from), Kind::File, Some(to)),
        };
        let old = old.and_then(|place| self.changed_by_host(place, kind));
        let new = new.and_then(|place| self.changed_by_host(place, kind));
        if let (Some(from), Some(to)) = (&old, &new)
            && self.announce_rename(from, to)
        {
            return;
        }
        if let Some(old) = old {
            self.announce_removal(&old, kind);
        }
        if let Some(new) = new {
            self.announce_creation(&new);
        }
    }

    /// Looks at `place` in the root. `None` if an event would reveal a name that is hidden from callers. `kind` is what
    /// the rules are to take it for if nothing is there.
    fn look_at(&self, place: Place, kind: Kind) -> Option<VisibleName> {
        let name = place.name.as_name();
        let dir = self.mount.search(place.parent).ok()?;
        let path = dir.path().join(name);
        let found = dir.stat(name).ok();
        let is_left_out =
            |stat| self.mount.hides_escaping_links() && !dir.see(name, stat).is_ok_and(|seen| !seen.escapes());
        let is_hidden = |kind| self.mount.hooks.rules.hides_from_events(&path, kind);
        if is_hidden(found.map_or(kind, |stat| stat.kind())) || found.is_some_and(is_left_out) {
            return None;
        }
        // A pattern that ends in a slash hides a directory that was removed, and not the file that has taken its place.
        (kind != Kind::Dir || !is_hidden(kind)).then_some(VisibleName { place, path, found })
    }

    /// The same, and also `None` if the name is as a caller's request has left it.
    fn changed_by_host(&self, place: Place, kind: Kind) -> Option<VisibleName> {
        let unless_own = |place| {
            let name = self.look_at(place, kind)?;
            let now = name.found.map(|stat| stat.identity);
            (!self.events.own.explains_name(name.place.slot(), now)).then_some(name)
        };
        let name = unless_own(place)?;
        // A request may have changed the name, and not yet have recorded that. So wait for it, and look again.
        self.mount.access.between_requests(|| ());
        let name = unless_own(name.place)?;
        self.events.own.forget_name(name.place.slot());
        Some(name)
    }

    /// Announces a change to the content or the attributes of what is at `place`, unless a caller has made it.
    fn announce_write(&mut self, place: Place, may_delay: bool) {
        let Events { own, files, .. } = self.events;
        let Some(name) = self.look_at(place, Kind::File) else {
            return;
        };
        let Some(stat) = name.found else { return };
        // `utimensat` would look a new directory up. The kernel then knows it, and the `mkdir` that is to announce it fails.
        if stat.kind() == Kind::Dir && self.mount.node_at(name.place.slot()).is_none() {
            return;
        }
        let node = self.mount.tree().file(stat.identity);
        // `RELEASE` records the file's state first, and removes its handle second. Looking in the other order, this
        // finds at least one of the two.
        let has_writer = node.is_some_and(|id| files.handles.has(id, Handle::is_writable));
        if own.explains_file(&stat) {
            return;
        }
        if may_delay && (has_writer || own.has_file(stat.identity)) {
            self.delayed.entry(name.place).or_insert(Instant::now() + WRITER_TIME);
            return;
        }
        own.forget_file(stat.identity);
        self.raise_modify(&name.path, &stat);
    }

    /// Raises `IN_MODIFY`. `utimensat` could give zeros to a caller who is reading the file (see [`Events::pretend_touch`]),
    /// so for a file that is open it is only the last resort.
    fn raise_modify(&self, path: &RelPath, stat: &Stat) {
        let touch = Replay::Touch(path.clone());
        let unless_open = Answers {
            refuses_touch_if_open: true,
            ..Answers::default()
        };
        if self.events.call(&touch, unless_open) {
            return;
        }
        // `fallocate` needs the file open for writing, and for that long nobody could start it as a program.
        let may_open = stat.is_regular() && stat.mode & 0o111 == 0;
        if !may_open || !self.events.call(&Replay::Allocate(path.clone()), Answers::default()) {
            self.events.call(&touch, Answers::default());
        }
    }

    fn announce_creation(&mut self, name: &VisibleName) {
        let Some(stat) = name.found else { return };
        self.announce_to_former_files(name, false);
        let answers = Answers::new(None, Some(name.place.clone()));
        // This fails if a caller has looked the name up already.
        if !self.events.call(&Replay::Make(name.path.clone(), stat.kind()), answers) {
            self.raise_modify(&name.path, &stat);
        }
    }

    fn announce_removal(&mut self, name: &VisibleName, kind: Kind) {
        if !self.announce_to_former_files(name, false) {
            let remove = Replay::Remove(name.path.clone(), kind);
            self.call_to_remove(&remove, name, Shown::MadeUp(kind), None);
        }
    }

    /// False if it has to be announced as a removal and a creation instead.
    fn announce_rename(&mut self, from: &VisibleName, to: &VisibleName) -> bool {
        if from.found.is_some() || to.found.is_none_or(|stat| stat.kind() == Kind::Dir) {
            return false;
        }
        self.announce_to_former_files(from, true);
        self.announce_to_former_files(to, false);
        let rename = Replay::Rename(from.path.clone(), to.path.clone());
        self.call_to_remove(&rename, from, Shown::MadeUp(Kind::File), Some(&to.place))
    }

    /// Has the replayer remove `name`, where it finds `shown`, or rename it `to` another. Returns whether that succeeded.
    fn call_to_remove(&self, replay: &Replay, name: &VisibleName, shown: Shown, to: Option<&Place>) -> bool {
        let answers = |to: Option<&Place>| Answers::new(Some((name.place.clone(), shown)), to.cloned());
        for _ in 0..TRIES {
            if self.events.call(replay, answers(to)) {
                return true;
            }
            // A caller has found a real file there, which must stay as it is.
            let is_used = |place: &Place| self.mount.node_at(place.slot()).is_some();
            if is_used(&name.place) || to.is_some_and(is_used) {
                return false;
            }
            // The kernel remembers the name as missing, and has failed the call without asking. `mkdir` always asks. It is
            // refused, and makes the kernel forget.
            let mkdir = Replay::Make(name.path.clone(), Kind::Dir);
            self.events.call(&mkdir, answers(None));
        }
        false
    }

    /// Raises `IN_DELETE_SELF` or `IN_MOVE_SELF` on whatever used to have `name`. Vite and tsc watch each file itself, and
    /// would otherwise miss every save that replaces it. Returns whether that has announced the name's removal too.
    fn announce_to_former_files(&mut self, name: &VisibleName, has_moved: bool) -> bool {
        let mut is_announced = false;
        let former = self.mount.tree().former(name.place.slot());
        for (id, identity) in former {
            if self.announced_losses.put((identity, name.place.clone()), ()).is_some() {
                continue;
            }
            if identity.kind != Kind::Dir {
                self.announce_to_file(id, has_moved);
            } else if self.mount.deleted_dir(id).is_some() {
                // After an `rmdir` the kernel shows the directory as empty, which would be untrue of one that has moved.
                let rmdir = Replay::Remove(name.path.clone(), Kind::Dir);
                is_announced |= self.call_to_remove(&rmdir, name, Shown::Former(id), None);
            }
        }
        // What has come back to the name can lose it again.
        if let Some(now) = name.found {
            self.announced_losses.pop(&(now.identity, name.place.clone()));
        }
        is_announced
    }

    /// The file's old name may be in use by its successor already. But a file can have many names, so the replayer finds it
    /// in the private directory, which nobody watches. There it is renamed if it still exists, and otherwise removed.
    fn announce_to_file(&self, id: NodeId, has_moved: bool) {
        let (old, old_path) = self.in_private_dir("old");
        let (new, new_path) = self.in_private_dir("new");
        let target = || match self.events.files.handles.any(id) {
            Some(handle) => Target::InUse(id, handle.file.pinned()),
            None => Target::Node(id),
        };
        let (replay, new) = if has_moved || self.mount.stat(target()).is_some_and(|stat| stat.nlink > 0) {
            (Replay::Rename(old_path, new_path), Some(new))
        } else {
            (Replay::Remove(old_path, Kind::File), None)
        };
        self.events
            .call(&replay, Answers::new(Some((old, Shown::Former(id))), new));
    }

    /// For when edits were lost: announces as new all that has changed in the watched directories.
    fn announce_all_since(&mut self, since: SystemTime) {
        tracing::warn!(
            "too many edits at once; watchers in the mount hear of a removal only as a change to its directory"
        );
        let since = since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let is_new = |stat: Stat| stat.ctime.tv_sec >= since.as_secs() as i64;
        let dirs = self.mount.tree().directories();
        for parent in dirs.into_iter().filter(|&dir| self.events.cache.watches.has(dir)) {
            let Ok(dir) = self.mount.search(parent).map(|dir| dir.open()) else {
                continue;
            };
            for name in dir.names().unwrap_or_default() {
                if let Some(name) = self.look_at(Place { parent, name }, Kind::File)
                    && name.found.is_some_and(is_new)
                {
                    self.events.own.forget_name(name.place.slot());
                    self.announce_creation(&name);
                }
            }
        }
        self.events.call(&Replay::Touch(RelPath::default()), Answers::default());
    }

    fn in_private_dir(&self, name: &'static str) -> (Place, RelPath) {
        let name = Name::new(name.as_bytes()).expect("a plain name");
        let dir = RelPath::from(self.events.private_dir.as_name());
        (Slot::new(PRIVATE_DIR, name).to_place(), dir.join(name))
    }
}
