use super::*;
use crate::refusals::{Reason, Rule};
use crate::testing::rel;

fn new_log() -> RefusalLog {
    RefusalLog::new(None, Origin::default())
}

#[test]
fn memory_is_bounded_and_ordinary_events_do_not_push_out_severe_ones() {
    let log = new_log();
    let record = |severity| log.0.lock().record(Event::new(severity, "symlink", 0, b"l", None));
    record(Severity::High);
    (0..KEPT * 2).for_each(|_| record(Severity::Normal));
    let kept = log.since(0);
    assert_eq!(kept.len(), KEPT + 1);
    assert_eq!(kept[0].severity, Severity::High);
    assert_eq!(kept[KEPT].seq, KEPT as u64 * 2 + 1);
}

#[test]
fn every_refusal_of_a_flood_is_counted() {
    let log = new_log();
    for _ in 0..5000 {
        log.refused("mknod", 0, &Reason::Device.at(rel("d")));
    }
    let events = log.since(0);
    assert_eq!(events.iter().map(|event| event.count).sum::<u64>(), 5000);
    assert!(events.iter().any(|event| event.rule == "flood"));
    assert_eq!(log.totals().refusals, 5000);
}

#[test]
fn a_link_to_a_secret_is_severe_and_nobody_is_told_to_allow_it() {
    let log = new_log();
    log.refused("symlink", 0, &Reason::NewEscapingLink.at(rel("l")).to(b"/etc/shadow"));
    let event = &log.since(0)[0];
    assert_eq!(event.severity, Severity::High);
    assert!(!event.remedy.contains("--allow"), "{event}");
}

#[test]
fn a_name_cannot_forge_a_line_or_drive_the_terminal() {
    let log = new_log();
    let reason = Reason::Protected(Rule::Preset("git hooks"));
    log.refused("create", 0, &reason.at(rel("a\nrefused \x1b[2J'")));
    let shown = log.since(0)[0].to_string();
    assert_eq!(shown.lines().count(), 2, "{shown}");
    assert!(!shown.contains('\x1b'));
    assert!(shown.ends_with("--protect '!/a?refused???2J?'"), "{shown}");
}

#[test]
fn a_file_that_is_held_again_and_again_is_noted_once() {
    let log = new_log();
    for path in ["a", "a", "b"] {
        log.held("open", 0, &rel(path), "rule".into(), "review".into());
    }
    assert_eq!(
        Vec::from_iter(log.since(0).into_iter().map(|event| event.path)),
        ["a", "b"]
    );
    assert_eq!(log.totals().refusals, 0);
}
