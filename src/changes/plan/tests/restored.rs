//! What the root once had, and is to get back.

use super::*;

/// The paths that are left out, each with the reason. Nothing may stand in the way of the rest.
fn left_out(bench: &Bench, steps: Vec<Step>) -> Vec<String> {
    let verdict = bench.plan(steps).check().unwrap();
    assert_eq!(obstacles(&verdict), NOTHING);
    let line = |(path, why): &(RelPath, String)| format!("{}: {why}", String::from_utf8_lossy(path.bytes()));
    verdict.left_out.iter().map(line).collect()
}

fn with_hooks_in_tools() -> Bench {
    let bench = Bench::of(TempRoot::repository());
    bench.root.git(&["config", "core.hooksPath", "tools"]);
    bench.root.write("tools/README", "");
    bench
}

#[test]
fn a_hook_comes_back_to_the_path_at_which_it_was_kept() {
    let bench = Bench::new();
    assert_eq!(
        left_out(&bench, vec![bench.kept(bench.file(HOOK, "hook"), HOOK)]),
        NOTHING
    );
}

#[test]
fn a_copy_from_an_unguarded_path_does_not_become_a_hook() {
    let bench = Bench::new();
    let steps = vec![
        bench.kept(bench.file(HOOK, "evil"), "h/pre-commit"),
        bench.kept(bench.file("notes", "fine"), "notes"),
    ];
    let verdict = bench.plan(steps).check().unwrap();
    assert!(
        verdict.left_out[0]
            .1
            .starts_with("it was at h/pre-commit when the run changed it")
    );
    assert_eq!(bench.try_write(&verdict).unwrap(), ["notes"]);
    assert_eq!(bench.root.read(HOOK), None);
}

#[test]
fn a_copy_whose_path_is_not_known_comes_to_no_guarded_one() {
    let bench = Bench::new();
    let step = bench.step(bench.file(".envrc", "evil"), Author::Restored(Box::default()));
    assert_only(left_out(&bench, vec![step]), ".envrc: it was changed by another name");
}

#[test]
fn a_hook_may_come_back_from_another_repositorys_hooks() {
    let bench = Bench::new();
    let step = bench.kept(bench.file(HOOK, "hook"), "old.git/hooks/pre-commit");
    assert_eq!(left_out(&bench, vec![step]), NOTHING);
}

#[test]
fn a_clones_settings_do_not_become_the_roots() {
    let bench = Bench::new();
    let step = bench.kept(bench.file(".envrc", "evil"), "clone/.envrc");
    assert_only(left_out(&bench, vec![step]), ".envrc: it was at clone/.envrc");
}

#[test]
fn the_hosts_link_comes_back_wherever_it_leads() {
    let bench = Bench::new();
    assert_eq!(
        left_out(&bench, vec![bench.kept(bench.link("up", "../x"), "up")]),
        NOTHING
    );
}

#[test]
fn a_kept_link_does_not_come_back_higher_up_where_it_would_lead_out() {
    let bench = Bench::new();
    let lines = left_out(&bench, vec![bench.kept(bench.link("up", "../x"), "d/up")]);
    assert_eq!(
        lines,
        ["up: the link was at d/up, and would lead out of the root; its target was ../x"]
    );
}

#[test]
fn moving_a_file_back_across_a_rule_is_refused() {
    let bench = Bench::new();
    bench.root.write("h/pre-commit", "evil");
    let plan = bench.plan(bench.moved_back("h/pre-commit", HOOK));
    assert_only(
        found(plan),
        "refused: .git/hooks/pre-commit: moving h/pre-commit back would carry it",
    );
}

#[test]
fn all_in_a_directory_that_moves_in_one_piece_is_checked() {
    let bench = Bench::new();
    bench.root.symlink("d/target/deep/up", "../../../x");
    let plan = bench.plan(bench.moved_back("d/target", "target"));
    assert_only(found(plan), "refused: target: the link d/target/deep/up would lead out");
}

#[test]
fn a_copy_does_not_come_to_a_place_that_has_become_guarded_since() {
    let bench = with_hooks_in_tools();
    let step = bench.kept(bench.file("tools/pre-commit", "evil"), "tools/pre-commit");
    assert_only(
        left_out(&bench, vec![step]),
        "tools/pre-commit: it was not guarded when the run changed it",
    );
}

#[test]
fn what_an_undo_has_replaced_at_a_guarded_place_comes_back() {
    let bench = with_hooks_in_tools();
    let path = "tools/pre-commit";
    bench.root.write(path, "the host's");
    let verdict = bench
        .plan(vec![bench.kept(bench.deletion(path), path)])
        .check()
        .unwrap();
    let guarded = verdict.approve(false).unwrap().replaced_at_guarded_places().to_vec();
    assert_eq!(guarded, [rel(path)]);

    let rules = vec![bench.config.rule_set.clone()];
    let origin = Origin {
        kept_from: Some(rel(path)),
        kept_by: Some(Rc::new(KeptBy {
            store: Default::default(),
            rules,
            guarded,
        })),
        ..Origin::default()
    };
    let step = bench.step(bench.file(path, "the host's"), Author::Restored(Box::new(origin)));
    assert_eq!(left_out(&bench, vec![step]), NOTHING);
}

#[test]
fn no_link_comes_back_that_makes_the_host_run_an_unguarded_file() {
    let bench = Bench::of(TempRoot::repository());
    bench.root.write("script", "evil");
    bench.root.write(".git/hooks/README", "");
    let plan = bench.plan(vec![bench.kept(bench.link(HOOK, "../../script"), HOOK)]);
    assert_only(found(plan), "refused: script: any caller may have written it");
}

#[test]
fn a_config_that_cannot_be_parsed_needs_force_as_it_does_in_a_review() {
    let bench = Bench::of(TempRoot::repository());
    let change = || bench.file(".git/config", "[core\n");
    let start = "conflict: .git/config: a config or a directory cannot be read";
    assert_only(found(bench.reviewed([change()])), start);
    assert_only(found(bench.plan(vec![bench.kept(change(), ".git/config")])), start);
}

#[test]
fn a_guarded_directory_does_not_come_back_open_to_all() {
    let bench = Bench::of(TempRoot::repository());
    bench.root.git(&["config", "core.hooksPath", "tools"]);
    let verdict = bench
        .plan(vec![bench.kept(bench.dir("tools", 0o777), "tools")])
        .check()
        .unwrap();
    assert!(verdict.left_out[0].1.starts_with("a caller may have set its mode 0777"));
    let mode = verdict.changes().next().unwrap().new.as_ref().unwrap().stat.mode;
    assert_eq!(mode & 0o702, 0o700);
}

#[test]
fn a_file_that_only_moves_may_be_open_for_writing() {
    let bench = Bench::new();
    bench.root.write("new", "log");
    let _writer = bench.open_for_writing("new");
    assert_eq!(found(bench.plan(bench.moved_back("new", "old"))), NOTHING);
}

#[test]
fn a_setuid_file_comes_back_without_the_bit() {
    let bench = Bench::new();
    bench.write(bench.plan(vec![bench.kept(bench.file_with_mode("su", "", 0o4755), "su")]));
    assert_eq!(bench.mode("su"), 0o755);
}

#[test]
fn two_files_that_were_exchanged_are_moved_back_and_not_copied() {
    let bench = Bench::new();
    bench.root.write("a", "was b");
    bench.root.write("b", "was a");
    let inode = bench.metadata("a").ino();
    bench.write(bench.plan(vec![bench.arriving("a", "b"), bench.arriving("b", "a")]));
    assert_eq!(bench.root.read("a").unwrap(), "was a");
    assert_eq!(bench.metadata("b").ino(), inode);
    assert_eq!(bench.names(""), ["a", "b"]);
}

#[test]
fn a_file_that_cannot_be_moved_back_is_not_deleted() {
    let bench = Bench::new();
    bench.root.write("new", "content");
    let verdict = bench.plan(bench.moved_back("new", "old")).check().unwrap();
    bench.root.write("old", "the host's");
    assert_eq!(bench.try_write(&verdict).unwrap_err().errno, Errno::STALE);
    let parking = bench
        .names("")
        .into_iter()
        .find(|name| name.contains("parked"))
        .unwrap();
    let parked = bench.names(&parking).remove(0);
    assert_eq!(bench.root.read(&format!("{parking}/{parked}")).unwrap(), "content");
}

#[test]
fn an_old_mode_does_not_reach_a_name_outside_the_root() {
    let bench = Bench::new();
    bench.root.write("f", "shared");
    let outside = bench.root.beside("outside");
    fs::hard_link(bench.root.path().join("f"), &outside).unwrap();
    let before = bench.mode("f");
    let mut step = bench.arriving("f", "f");
    step.change.new.as_mut().unwrap().stat.mode = 0o700;
    bench.write(bench.plan(vec![step]));
    assert_eq!(bench.mode("f"), 0o700);
    assert_eq!(outside.metadata().unwrap().mode() & 0o7777, before);
}

#[test]
fn after_a_holding_run_no_file_comes_back_as_a_head() {
    let bench = Bench::new();
    let mut plan = bench.plan(vec![bench.kept(bench.file("sub/HEAD", "ref: x"), "sub/notes")]);
    Rc::get_mut(&mut plan.policy).unwrap().has_held = true;
    let left_out = plan.check().unwrap().left_out;
    assert!(left_out[0].1.ends_with("HEAD outside a git directory"), "{left_out:?}");
}

/// `change`, merged from a copy that a run has kept at its path and from what the root has at `edited_at`.
fn merged(bench: &Bench, change: Change, edited_at: &str) -> Step {
    let path = change.path.to_string();
    let mut step = bench.kept(change, &path);
    let Author::Restored(origin) = &mut step.author else {
        unreachable!()
    };
    origin.merged = Box::new([Origin {
        kept_from: Some(rel(edited_at)),
        ..Origin::default()
    }]);
    step
}

#[test]
fn a_merged_text_becomes_a_hook_only_if_each_part_was_one() {
    let bench = Bench::new();
    assert_eq!(
        left_out(&bench, vec![merged(&bench, bench.file(HOOK, "both"), HOOK)]),
        NOTHING
    );
    let plan = bench.plan(vec![merged(&bench, bench.file(HOOK, "evil"), "h/pre-commit")]);
    let verdict = plan.check().unwrap();
    assert_only(
        obstacles(&verdict),
        "refused: .git/hooks/pre-commit: it was at h/pre-commit",
    );
}

#[test]
fn a_merge_does_not_move_a_callers_key_into_another_section_of_a_config() {
    const CONFIG: &str = ".git/config";
    let bench = Bench::new();
    bench.root.write(CONFIG, "[alias]\nst = status\n[user]\nname = !evil\n");
    let step = |text| merged(&bench, bench.file(CONFIG, text), CONFIG);
    assert_eq!(left_out(&bench, vec![step("[alias]\nst = status\n")]), NOTHING);
    let lines = left_out(&bench, vec![step("[alias]\nst = status\nname = !evil\n")]);
    assert_only(lines, ".git/config: it has been edited since");
}
