//! The thread that decides which calls the replayer makes for each edit.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use lru::LruCache;

use super::Events;
use super::pretend::{BACKSTAGE, Prop, Scene};
use super::queue::{HostEdit, Work};
use crate::contain::door::Browse;
use crate::contain::tree::{Place, Slot};
use crate::fs::Mirror;
use crate::fs::hooks::Replay;
use crate::sys::backing::{Caller, Identity, Kind, Stat};
use crate::sys::path::{Name, RelPath};

/// How long a change to a file waits if a caller may be making it. Most writers have closed their file by then, which
/// shows whose change it was.
const WRITER_TIME: Duration = Duration::from_millis(20);
/// How often a name is taken away, while callers keep making the kernel remember it as missing.
const TRIES: usize = 4;
const PARTINGS_KEPT: NonZeroUsize = NonZeroUsize::new(4096).unwrap();

struct Announcer<'a> {
    mirror: &'a Mirror,
    events: &'a Events,
    /// The files whose change waits for a writer, and until when.
    put_off: HashMap<Place, Instant>,
    /// The objects that have been told that they have lost a name. The tree remembers that name for as long as they live.
    parted: LruCache<(Identity, Place), ()>,
}

/// A name that callers may hear of.
struct Subject {
    place: Place,
    path: RelPath,
    /// What is there now.
    found: Option<Stat>,
}

impl Mirror {
    pub(in crate::fs) fn run_announcer(&self) {
        if let Some(events) = self.events.as_deref() {
            Announcer {
                mirror: self,
                events,
                put_off: HashMap::default(),
                parted: LruCache::new(PARTINGS_KEPT),
            }
            .run();
        }
    }
}

impl Announcer<'_> {
    fn run(&mut self) {
        // A removal that is taken for another caller's would delete a file. Only a request with the replayer's pid finds
        // the backstage, so this proves that its requests are known for what they are.
        let is_recognized = self.events.call(Scene::default(), &Replay::Find(self.backstage()));
        if !*self.events.is_recognized.get_or_init(|| is_recognized) && !self.has_ended() {
            tracing::warn!("the host's edits raise no inotify events in the mount: the replayer cannot be told apart");
        }
        while let Some(work) = self.events.edits.next(self.put_off.values().min().copied()) {
            if !self.events.has_replayer() {
                self.put_off.clear();
                continue;
            }
            match work {
                Work::Edit(edit) => self.announce(edit),
                Work::Search(since) => self.search(since),
                Work::None => {}
            }
            let now = Instant::now();
            for (place, _) in Vec::from_iter(self.put_off.extract_if(|_, due| *due <= now)) {
                self.written(place, false);
            }
        }
    }

    fn announce(&mut self, edit: HostEdit) {
        let (own, tree) = (&self.events.own, || self.mirror.access.tree());
        let served = |place: &Place| tree().current(place.slot()).map(|(_, node)| node.identity());
        match edit {
            // Most edits are a caller's own, and need no look at the root. If the host has changed the name since, that
            // comes as a further edit, and by then the tree has given up the caller's node.
            HostEdit::Removed(place, _) if own.explains_name(place.slot(), None) => {}
            HostEdit::Made(place) if served(&place).is_some_and(|it| own.explains_name(place.slot(), Some(it))) => {}
            HostEdit::Written(place) => self.written(place, true),
            HostEdit::Made(place) => self.news(place, Kind::File).iter().for_each(|it| self.made(it)),
            HostEdit::Removed(place, kind) => self.news(place, kind).iter().for_each(|it| self.removed(it, kind)),
            HostEdit::Renamed(from, to) => {
                let (from, to) = (self.news(from, Kind::File), self.news(to, Kind::File));
                if let (Some(from), Some(to)) = (&from, &to)
                    && self.renamed(from, to)
                {
                    return;
                }
                from.iter().for_each(|it| self.removed(it, Kind::File));
                to.iter().for_each(|it| self.made(it));
            }
        }
    }

    /// `None` for a name that is hidden. `kind` is what to take it for if nothing is there.
    fn subject(&self, place: Place, kind: Kind) -> Option<Subject> {
        let (mirror, name) = (self.mirror, place.name.as_name());
        let dir = (mirror.access.authorize(Caller::DAEMON, place.parent, Browse::Search)).ok()?;
        let (path, found) = (dir.path().join(name), dir.stat(name).ok());
        let is_left_out =
            |stat| mirror.hides_escaping_links() && !dir.see(name, stat).is_ok_and(|seen| !seen.escapes());
        let is_hidden = |kind| mirror.hooks.rules.hides_from_events(&path, kind);
        if is_hidden(found.map_or(kind, |stat| stat.kind())) || found.is_some_and(is_left_out) {
            return None;
        }
        // A pattern that ends in a slash hides a directory, and not the file that has taken its place.
        (kind != Kind::Dir || !is_hidden(kind)).then_some(Subject { place, path, found })
    }

    /// The same, and also `None` if the name is as a caller has left it.
    fn news(&self, place: Place, kind: Kind) -> Option<Subject> {
        let unexplained = |place| {
            let it = self.subject(place, kind)?;
            let now = it.found.map(|stat| stat.identity);
            (!self.events.own.explains_name(it.place.slot(), now)).then_some(it)
        };
        let it = unexplained(place)?;
        // A request may have changed the name, and not yet have left its record.
        self.mirror.access.between_requests(|| ());
        let it = unexplained(it.place)?;
        self.events.own.forget_name(it.place.slot());
        Some(it)
    }

    fn written(&mut self, place: Place, may_wait: bool) {
        let Some(Subject {
            place,
            path,
            found: Some(stat),
        }) = self.subject(place, Kind::File)
        else {
            return;
        };
        // The touch would count as having found the directory, and keep its creation from being announced.
        if stat.kind() == Kind::Dir && self.mirror.access.tree().current(place.slot()).is_none() {
            return;
        }
        let node = self.mirror.access.tree().file(stat.identity);
        // In this order, because a writer leaves its record before it stops being one.
        let has_writer = node.is_some_and(|id| self.mirror.handles.is_written(id));
        if self.events.own.explains_file(&stat) {
            return;
        }
        if may_wait && (has_writer || self.events.own.has_file(stat.identity)) {
            self.put_off.entry(place).or_insert(Instant::now() + WRITER_TIME);
            return;
        }
        self.events.own.forget_file(stat.identity);
        self.touch(&path, &stat);
    }

    /// Raises `IN_MODIFY`, in a way that disturbs no reader if there is one.
    fn touch(&self, path: &RelPath, stat: &Stat) {
        // While a program is open for writing, nobody can start it.
        let may_open = stat.is_regular() && stat.mode & 0o111 == 0;
        let _ = self.events.call(Scene::sparing_readers(), &Replay::Touch(path.clone()))
            || (may_open && self.events.call(Scene::default(), &Replay::Allocate(path.clone())))
            || self.events.call(Scene::default(), &Replay::Touch(path.clone()));
    }

    fn made(&mut self, it: &Subject) {
        let Some(stat) = it.found else { return };
        self.part_with_former(it, false);
        let scene = Scene::new(None, Some(it.place.clone()));
        // This fails if a caller has found the name already.
        if !self.events.call(scene, &Replay::Make(it.path.clone(), stat.kind())) {
            self.touch(&it.path, &stat);
        }
    }

    fn removed(&mut self, it: &Subject, kind: Kind) {
        if !self.part_with_former(it, false) {
            self.take(it, Prop::MadeUp(kind), None, &Replay::Remove(it.path.clone(), kind));
        }
    }

    /// False if it cannot be told as one rename.
    fn renamed(&mut self, from: &Subject, to: &Subject) -> bool {
        if from.found.is_some() || to.found.is_none_or(|stat| stat.kind() == Kind::Dir) {
            return false;
        }
        self.part_with_former(from, true);
        self.part_with_former(to, false);
        let rename = Replay::Rename(from.path.clone(), to.path.clone());
        self.take(from, Prop::MadeUp(Kind::File), Some(&to.place), &rename)
    }

    /// Makes a call that takes the name `it` away. If the kernel remembers the name as missing, that fails without a
    /// request. Trying to make the name forces a lookup, after which the kernel has forgotten. That try is refused.
    fn take(&self, it: &Subject, prop: Prop, to: Option<&Place>, replay: &Replay) -> bool {
        let leaves = || Some((it.place.clone(), prop));
        for _ in 0..TRIES {
            if self.events.call(Scene::new(leaves(), to.cloned()), replay) {
                return true;
            }
            let is_found = |place: &Place| self.mirror.access.tree().current(place.slot()).is_some();
            if is_found(&it.place) || to.is_some_and(is_found) {
                return false;
            }
            self.events
                .call(Scene::new(leaves(), None), &Replay::Make(it.path.clone(), Kind::Dir));
        }
        false
    }

    /// Tells the watchers of what used to be under a name that it has gone. Vite and tsc watch each file itself, and
    /// would otherwise miss every save that replaces it. Returns whether that has announced the name's removal too.
    fn part_with_former(&mut self, it: &Subject, has_moved: bool) -> bool {
        let mut is_announced = false;
        let former = self.mirror.access.tree().former(it.place.slot());
        for (id, identity) in former {
            if self.parted.put((identity, it.place.clone()), ()).is_some() {
                continue;
            }
            if identity.kind == Kind::Dir {
                // The kernel shows a directory that it has removed as empty, which would be untrue of one that has moved.
                is_announced |= self.mirror.deleted_dir(id).is_some()
                    && self.take(it, Prop::Former(id), None, &Replay::Remove(it.path.clone(), Kind::Dir));
                continue;
            }
            // Its successor may be in use under the name already. But a file can have many names, so it is given one
            // in a directory that nobody watches, and loses that.
            let ((old, old_path), (new, new_path)) = (self.in_backstage("old"), self.in_backstage("new"));
            let leaves = Some((old, Prop::Former(id)));
            if has_moved || self.mirror.stat_of_former(id).is_some_and(|stat| stat.nlink > 0) {
                self.events
                    .call(Scene::new(leaves, Some(new)), &Replay::Rename(old_path, new_path));
            } else {
                self.events
                    .call(Scene::new(leaves, None), &Replay::Remove(old_path, Kind::File));
            }
        }
        // What has come back to the name can lose it again.
        if let Some(now) = it.found {
            self.parted.pop(&(now.identity, it.place.clone()));
        }
        is_announced
    }

    /// Announces all that has changed in the watched directories. A removal shows only as a change to its directory.
    fn search(&mut self, since: SystemTime) {
        tracing::warn!(
            "too many edits at once; watchers in the mount hear of a removal only as a change to its directory"
        );
        let since = since.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let is_new = |stat: Stat| stat.ctime.tv_sec >= since.as_secs() as i64;
        let dirs = self.mirror.access.tree().directories();
        for parent in dirs.into_iter().filter(|&dir| self.mirror.cache.watches.has(dir)) {
            let dir = self.mirror.access.authorize(Caller::DAEMON, parent, Browse::Search);
            let names = dir.map(|dir| dir.open()).ok().and_then(|dir| dir.names().ok());
            for name in names.unwrap_or_default() {
                let it = self.subject(Place { parent, name }, Kind::File);
                if let Some(it) = it.filter(|it| it.found.is_some_and(is_new)) {
                    self.events.own.forget_name(it.place.slot());
                    self.made(&it);
                }
            }
        }
        self.events.call(Scene::default(), &Replay::Touch(RelPath::default()));
    }

    fn backstage(&self) -> RelPath {
        self.events.backstage.as_name().into()
    }

    fn in_backstage(&self, name: &'static str) -> (Place, RelPath) {
        let name = Name::new(name.as_bytes()).expect("a plain name");
        (Slot::new(BACKSTAGE, name).to_place(), self.backstage().join(name))
    }

    fn has_ended(&self) -> bool {
        self.events.has_ended.load(Ordering::Relaxed)
    }
}
