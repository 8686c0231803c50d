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
