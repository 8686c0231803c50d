use rustix::fs::OFlags;

use super::retries::Retries;
use super::streams::Streams;
use super::*;
use crate::contain::tree::NodeId;
use crate::fs::testing::*;

#[test]
fn a_greedy_thread_leaves_a_quarter_of_the_budget_to_the_others() {
    let budget = Budget::new(100);
    let greedy = Vec::from_iter(std::iter::from_fn(|| budget.permit(1)));
    let rest = Vec::from_iter((2..).map_while(|pid| budget.permit(pid)));
    assert_eq!((greedy.len(), rest.len()), (75, 25));
    drop(greedy);
    assert!(budget.permit(1).is_some());
}

#[test]
fn the_table_answers_like_a_plain_list_of_handles() {
    let fs = TestMirror::of(&["a", "b"]);
    let handles = &fs.files.handles;
    let mut random = fastrand::Rng::with_seed(1);
    let mut open = Vec::new();
    for _ in 0..300 {
        if open.is_empty() || (open.len() < 5 && random.bool()) {
            let flags = random.choice([OFlags::RDONLY, OFlags::WRONLY, OFlags::RDWR]).unwrap();
            open.push((fs.file(random.choice(["a", "b"]).unwrap(), flags), flags));
        } else {
            fs.close(open.swap_remove(random.usize(..open.len())).0);
        }
        assert_eq!(handles.count(), open.len());
        for node in [fs.node("a"), fs.node("b")] {
            let has = |flags| open.iter().any(|it| it.0.node == node && it.1 == flags);
            let is_written = has(OFlags::WRONLY) || has(OFlags::RDWR);
            let is_open = is_written || has(OFlags::RDONLY);
            assert_eq!(handles.has(node, Handle::is_writable), is_written);
            let is_writer = |it: &std::sync::Arc<Handle>| it.node == node && it.is_writable();
            assert_eq!(handles.one_of_each().iter().any(is_writer), is_written);
            assert_eq!(handles.with_own_mappable_pages().contains(&node), has(OFlags::RDWR));
            assert_eq!(
                handles.any(node).map(|it| it.is_writable()),
                is_open.then_some(is_written)
            );
        }
    }
}

#[test]
fn the_readers_of_a_file_can_be_moved_to_its_copy() {
    let fs = TestMirror::of(&["original", "copy"]);
    let readers = [(); 2].map(|()| fs.file("original", OFlags::RDONLY));
    let copy = fs.files.handles.get(fs.file("copy", OFlags::RDONLY).handle).unwrap();
    assert!(fs.tables.reader_mover()(readers[0].node, &copy.file));
    assert_eq!(readers.map(|reader| fs.content(reader)), [b"copy"; 2]);
}

#[test]
fn a_reader_with_passthrough_cannot_be_moved() {
    let fs = TestMirror::of(&["copy"]);
    let copy = fs.files.handles.get(fs.file("copy", OFlags::RDONLY).handle).unwrap();
    let handles = Handles::default();
    let reader = Handle::new(
        NodeId(7),
        copy.file.clone(),
        OFlags::RDONLY,
        fs.files.budget.permit(1).unwrap(),
    );
    handles.insert(reader, || Serving::Passthrough(std::sync::Arc::new(())));
    assert!(!handles.move_to(NodeId(7), &copy.file));
}

#[test]
fn only_a_thread_that_was_told_estale_is_on_its_second_try() {
    let retries = Retries::default();
    assert!(retries.second_try(CALLER, NodeId(7)).is_none());
    assert!(retries.is_retrying(CALLER) && !retries.is_retrying(REPLAYER));
    assert!(retries.second_try(CALLER, NodeId(7)).is_some());
    retries.finish(CALLER);
    assert!(!retries.is_retrying(CALLER));
}

#[test]
fn large_files_bypass_the_page_cache_until_programs_read_them_in_small_pieces() {
    let streams = Streams::default();
    assert!(!streams.begin(HandleId(1), 1 << 20));
    assert!(streams.begin(HandleId(2), 1 << 30));
    for _ in 0..1000 {
        streams.note_read(HandleId(1), 512);
        streams.note_read(HandleId(2), 1 << 20);
    }
    assert!(streams.begin(HandleId(3), 1 << 30));
    for _ in 0..1000 {
        streams.note_read(HandleId(3), 512);
    }
    assert!(!streams.begin(HandleId(4), 1 << 30));
}
