use std::num::NonZeroU32;
use std::os::fd::AsFd;
use std::time::SystemTime;

use rustix::fs::OFlags;

use super::pending::{Batch, MAX_PENDING};
use super::*;
use crate::contain::tree::Place;
use crate::fs::testing::*;
use crate::sys::backing::{WatchEvent, WatchId, Watcher};

fn at(name: &str) -> Place {
    top(name).to_place()
}

/// Only a real watch has an id.
fn some_watch() -> WatchId {
    let fs = TestMirror::of(&[]);
    let mut watch = None;
    let lend = |dir: std::os::fd::BorrowedFd<'_>| watch = Watcher::new().unwrap().add(dir.as_fd()).ok();
    fs.mount
        .search(NodeId::ROOT)
        .unwrap()
        .lend_dir(NodeId::ROOT, lend)
        .unwrap();
    watch.unwrap()
}

/// The edits for a name that is moved away, and then one that is moved in.
fn edits_of_moves(kind: Kind, first_cookie: u32, second_cookie: u32) -> Vec<HostEdit> {
    let watch = some_watch();
    let mut batch = Batch::default();
    batch.add_edit(
        NodeId::ROOT,
        &WatchEvent::Removed(watch, top("a").name, kind, NonZeroU32::new(first_cookie)),
    );
    batch.add_edit(
        NodeId::ROOT,
        &WatchEvent::Added(watch, top("b").name, NonZeroU32::new(second_cookie)),
    );
    assert!(!batch.ends_in_half_a_rename());
    batch.edits
}

fn waiting(edits: &HostEdits) -> Vec<Next> {
    let next = || edits.next(Some(Instant::now())).filter(|next| *next != Next::TimedOut);
    std::iter::from_fn(next).collect()
}

#[test]
fn two_events_with_one_cookie_are_one_rename() {
    assert_eq!(edits_of_moves(Kind::File, 7, 7), [HostEdit::Renamed(at("a"), at("b"))]);
}

#[test]
fn other_moves_are_a_removal_and_a_creation() {
    for (kind, first, second) in [(Kind::File, 7, 8), (Kind::File, 0, 0), (Kind::Dir, 7, 7)] {
        let apart = [HostEdit::Removed(at("a"), kind), HostEdit::Made(at("b"))];
        assert_eq!(edits_of_moves(kind, first, second), apart);
    }
}

#[test]
fn the_reports_about_one_name_are_merged() {
    let mut batch = Batch::default();
    batch.add(top("a"), |hints| hints.added = true);
    batch.add(top("a"), |hints| hints.lost = true);
    let hints = Vec::from_iter(batch.dirs[&NodeId::ROOT].values());
    assert!(hints.len() == 1 && hints[0].added && hints[0].lost && !hints[0].modified);
}

#[test]
fn too_many_pending_names_turn_into_a_comparison_of_everything() {
    let mut batch = Batch::default();
    for _ in 0..MAX_PENDING {
        batch.add(top("a"), |_| ());
    }
    assert!(!batch.everything);
    batch.add(top("b"), |_| ());
    assert!(batch.everything && batch.dirs[&NodeId::ROOT].len() == 1);
}

#[test]
fn an_edit_that_comes_again_is_announced_once_and_last() {
    let edits = HostEdits::default();
    let [a, b] = ["a", "b"].map(|name| HostEdit::Written(at(name)));
    edits.add(vec![a.clone(), b.clone(), a.clone()], SystemTime::now(), true);
    assert_eq!(waiting(&edits), [Next::Edit(b), Next::Edit(a)]);
}

#[test]
fn a_loss_of_edits_is_reported_after_the_others_with_its_earliest_time() {
    let edits = HostEdits::default();
    edits.add(Vec::new(), SystemTime::UNIX_EPOCH, false);
    edits.add(vec![HostEdit::Made(at("a"))], SystemTime::now(), false);
    assert_eq!(
        waiting(&edits),
        [
            Next::Edit(HostEdit::Made(at("a"))),
            Next::LostSince(SystemTime::UNIX_EPOCH)
        ]
    );
}

#[test]
fn an_answer_lasts_long_only_in_a_watched_directory() {
    let ttl = |cache, max_watches| {
        let fs = TestMirror::with(&["a"], |settings| {
            settings.cache = cache;
            settings.max_watches = max_watches;
        });
        fs.entry_of("a").ttl
    };
    assert_eq!(ttl(Cache::Auto, 1), LONG_TTL);
    assert_eq!(ttl(Cache::Auto, 0), SHORT_TTL);
    assert_eq!(ttl(Cache::None, 1), Duration::ZERO);
}

#[test]
fn a_forgotten_directory_gives_its_watch_to_the_next() {
    let fs = TestMirror::with(&["one/a", "two/a"], |settings| settings.max_watches = 2);
    let one = fs.node("one");
    assert!(fs.cache.watches.has(one) && !fs.cache.watches.has(fs.node("two")));
    fs.forget([(one, 1)].into_iter());
    assert!(fs.cache.watches.has(fs.node("two")));
}

#[test]
fn an_open_notices_a_write_that_raised_no_event() {
    let fs = TestMirror::of(&["a"]);
    let Attrs { id, stat, .. } = fs.entry_of("a").attrs;
    eventually("a file that has not just changed", || stat.is_settled());
    assert_eq!(fs.cache.pages_at_open(id, &stat, true), CachedPages::Empty);
    assert_eq!(fs.cache.pages_at_open(id, &stat, true), CachedPages::Current);
    assert_eq!(fs.kernel.take(), []);

    let grown = Stat { size: 100, ..stat };
    assert_eq!(fs.cache.pages_at_open(id, &grown, true), CachedPages::Stale);
    assert_eq!(fs.kernel.take(), [Notice::DropAttrs(id)]);
}

#[test]
fn the_hosts_write_drops_the_attributes_and_the_pages() {
    let fs = TestMirror::running(&["a"], |_| ());
    let node = fs.node("a");
    fs.host.write("a", "longer");
    fs.kernel.wait_for(&Notice::DropContent(node));
    assert_eq!(fs.kernel.take()[0], Notice::DropAttrs(node));
}

#[test]
fn the_hosts_removal_drops_the_name_and_its_new_file_expires_one() {
    let fs = TestMirror::running(&["a"], |_| ());
    fs.node("a");
    fs.host_renames("a", "b");
    fs.kernel.wait_for(&Notice::DropName(at("a")));
    fs.kernel.wait_for(&Notice::Expire(at("b")));
    assert_eq!(fs.mount.node_at(top("a")), None);
}

#[test]
fn a_recheck_keeps_what_is_unchanged_and_the_pages_of_a_writer() {
    let fs = TestMirror::of(&["same", "written"]);
    fs.node("same");
    let file = fs.file("written", OFlags::WRONLY);
    fs.write(CALLER, file, 0, b"longer than before", PLAIN_WRITE).unwrap();
    fs.recheck_everything();
    assert_eq!(fs.kernel.take(), [Notice::DropAttrs(file.node)]);
}

#[test]
fn a_request_waits_until_the_invalidator_has_dropped_its_names() {
    let fs = TestMirror::running(&[], |_| ());
    // The wait is bounded, so on a busy machine it can end first.
    eventually("names that are dropped within the wait", || {
        fs.kernel.take();
        fs.tables.name_dropper()(vec![at("a"), at("b")]);
        fs.kernel.take() == [Notice::DropName(at("a")), Notice::DropName(at("b"))]
    });
}
