//! The names under which one node was served. A file may have tens of thousands, so no step here looks at them all.

use std::collections::BTreeMap;
use std::ops::{Bound, Deref};
use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;

use super::{NodeId, Place, Slot};
use crate::sys::path::NameBuf;

const MAX_RECENT: usize = 8;

/// Tells when a name was pushed out of the recent ones. No two names get the same, even on different nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark(u64);

/// As a slice, this is the eight most recently served names, latest first. It is empty only if there is no name at all.
#[derive(Clone, Debug, Default)]
pub struct Places {
    recent: SmallVec<[Place; 1]>,
    older: Option<Box<OlderPlaces>>,
}

/// The same names twice.
#[derive(Clone, Debug, Default)]
struct OlderPlaces {
    by_mark: BTreeMap<Mark, Place>,
    by_dir: BTreeMap<NodeId, BTreeMap<NameBuf, Mark>>,
}

impl Deref for Places {
    type Target = [Place];

    fn deref(&self) -> &[Place] {
        &self.recent
    }
}

impl Places {
    pub fn has(&self, slot: Slot<'_>) -> bool {
        self.recent.iter().any(|place| place.is(slot))
            || self.older.as_ref().is_some_and(|older| older.mark_of(slot).is_some())
    }

    /// Makes `slot` the most recent name. Returns whether it is new.
    pub fn put_first(&mut self, slot: Slot<'_>) -> bool {
        if let Some(at) = self.recent.iter().position(|place| place.is(slot)) {
            self.recent[..=at].rotate_right(1);
            return false;
        }
        let known = self.older.as_mut().and_then(|older| older.take(slot));
        if self.recent.len() == MAX_RECENT {
            let last = self.recent.remove(MAX_RECENT - 1);
            self.older.get_or_insert_default().add(last);
        }
        self.recent.insert(0, slot.to_place());
        known.is_none()
    }

    /// Returns whether `slot` was one of the names.
    pub fn remove(&mut self, slot: Slot<'_>) -> bool {
        let Some(at) = self.recent.iter().position(|place| place.is(slot)) else {
            return self.older.as_mut().is_some_and(|older| older.take(slot).is_some());
        };
        self.recent.remove(at);
        self.recent
            .extend(self.older.as_mut().and_then(|older| older.take_latest()));
        true
    }

    pub fn all(&self) -> impl Iterator<Item = &Place> {
        self.recent
            .iter()
            .chain(self.older_since(Mark::default()).map(|(_, place)| place))
    }

    /// The names that have been pushed out of the recent ones after `mark`, earliest first.
    pub(super) fn older_since(&self, mark: Mark) -> impl Iterator<Item = (Mark, &Place)> {
        let later = (Bound::Excluded(mark), Bound::Unbounded);
        let places = self.older.iter().flat_map(move |older| older.by_mark.range(later));
        places.map(|(&mark, place)| (mark, place))
    }

    pub(super) fn names_in(&self, dir: NodeId) -> impl Iterator<Item = &NameBuf> {
        let recent = self.recent.iter().filter(move |place| place.parent == dir);
        let older = self.older.iter().filter_map(move |older| older.by_dir.get(&dir));
        recent.map(|place| &place.name).chain(older.flat_map(BTreeMap::keys))
    }
}

impl OlderPlaces {
    fn mark_of(&self, slot: Slot<'_>) -> Option<Mark> {
        self.by_dir.get(&slot.parent)?.get(&slot.name.to_buf()).copied()
    }

    fn add(&mut self, place: Place) {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let mark = Mark(NEXT.fetch_add(1, Ordering::Relaxed));
        self.by_dir
            .entry(place.parent)
            .or_default()
            .insert(place.name.clone(), mark);
        self.by_mark.insert(mark, place);
    }

    fn take(&mut self, slot: Slot<'_>) -> Option<Place> {
        let names = self.by_dir.get_mut(&slot.parent)?;
        let mark = names.remove(&slot.name.to_buf())?;
        if names.is_empty() {
            self.by_dir.remove(&slot.parent);
        }
        self.by_mark.remove(&mark)
    }

    fn take_latest(&mut self) -> Option<Place> {
        let latest = self.by_mark.last_key_value()?.1.clone();
        self.take(latest.slot())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::path::Name;

    #[test]
    fn it_acts_as_a_list_with_the_latest_name_first() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut places = Places::default();
        let mut list = Vec::<Place>::new();
        for _ in 0..5000 {
            let dir = NodeId(random.u64(..3));
            let name = [random.u8(b'a'..b'h')];
            let slot = Slot::new(dir, Name::new(&name).unwrap());
            let was_there = list.extract_if(.., |place| place.is(slot)).count() == 1;
            assert_eq!(places.has(slot), was_there);
            if random.bool() {
                assert_eq!(places.put_first(slot), !was_there);
                list.insert(0, slot.to_place());
            } else {
                assert_eq!(places.remove(slot), was_there);
            }
            assert_eq!(places[..], list[..list.len().min(MAX_RECENT)]);
            assert!(places.all().count() == list.len() && places.all().all(|place| list.contains(place)));
            let in_dir = list.iter().filter(|place| place.parent == dir);
            assert_eq!(places.names_in(dir).count(), in_dir.count());
        }
    }
}
