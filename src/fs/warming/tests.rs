use super::*;
use crate::fs::testing::*;

#[test]
fn an_idle_mount_is_listed_from_the_top_and_what_is_seldom_walked_last() {
    let fs = TestMirror::running(&["last/a", "one/two/a"], |settings| settings.warms = true);
    fs.replayer.wait_for("list last");
    assert_eq!(fs.replayer.calls(), ["list ", "list one", "list one/two", "list last"]);
}

#[test]
fn many_lookups_in_a_directory_ask_for_one_listing() {
    let fs = TestMirror::with(&["a"], |settings| settings.warms = true);
    let demands_after = |lookups, caller| {
        for _ in 0..lookups {
            fs.lookup(caller, top("a")).unwrap();
        }
        fs.warmer.demands.lock().waiting.len()
    };
    assert_eq!(demands_after(100, REPLAYER), 0);
    assert_eq!(demands_after(7, CALLER), 0);
    assert_eq!(demands_after(100, CALLER), 1);
}

#[test]
fn most_watches_are_left_to_the_callers() {
    let fs = TestMirror::running(&["a"], |settings| {
        settings.warms = true;
        settings.max_watches = 4;
    });
    assert_eq!(fs.warmer.warm(vec![NodeId::ROOT], true), []);
    assert_eq!(fs.usage().warmed, 0);
}

fn list_as(fs: &TestMirror, caller: Caller) -> Vec<String> {
    let mut reply = Names::with_room(100);
    let _ = fs.read_dir(caller, NodeId::ROOT, 0, &mut reply);
    reply.names
}

#[test]
fn a_name_that_is_still_to_be_announced_is_listed_only_to_callers() {
    let fs = TestMirror::with(&[], |settings| settings.raises_events = true);
    assert!(!fs.warmer.check_for_unannounced());
    fs.host.write("new", "");
    assert!(fs.warmer.check_for_unannounced());
    assert!(!list_as(&fs, REPLAYER).contains(&"new".into()));
    assert_eq!(fs.mount.node_at(top("new")), None);
    assert!(list_as(&fs, CALLER).contains(&"new".into()));
}

#[test]
fn a_name_is_announced_as_new_however_often_its_directory_is_warmed_and_is_warmed_afterwards() {
    let fs = TestMirror::running(&[], |settings| settings.raises_events = true);
    fs.host.symlink("new", "nowhere");
    eventually("a listing with the new name", || {
        fs.warmer.warm(vec![NodeId::ROOT], true);
        fs.mount.node_at(top("new")).is_some()
    });
    assert!(fs.replayer.calls().contains(&"mknod new".into()));
}

#[test]
fn the_hosts_write_to_an_old_file_does_not_end_a_listing() {
    let fs = TestMirror::with(&["log"], |settings| settings.raises_events = true);
    let root = fs.get_attrs(CALLER, NodeId::ROOT).unwrap().stat;
    eventually("a root that has not just changed", || root.is_settled());
    assert!(!fs.warmer.check_for_unannounced());
    fs.host_opens("log").set_len(100).unwrap();
    assert!(list_as(&fs, REPLAYER).contains(&"log".into()));
}
