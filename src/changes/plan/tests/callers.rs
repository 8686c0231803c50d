//! What a caller wrote, and nobody has reviewed.

use super::*;
use crate::sys::path::Selection;

const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n";

fn with_git_config() -> Bench {
    let bench = Bench::new();
    bench.root.write(".git/config", CONFIG);
    bench.root.write(HOOK, "#!/bin/sh\n");
    bench
}

/// The plan of an overlay that has recorded `rules`.
fn with_recorded(bench: &Bench, rules: &RuleSet, changes: impl IntoIterator<Item = Change>) -> Plan {
    let mut policy = Policy::new(&bench.root.open(), bench.config.clone(), false);
    policy.add_recorded(rules, &[]).unwrap();
    policy.add_given(false).unwrap();
    Plan::new(Rc::new(policy), bench.by_caller(changes).steps)
}

fn rules(preset: Preset, protect: &[&str]) -> RuleSet {
    RuleSet {
        hide: Vec::new(),
        protect: protect.iter().map(ToString::to_string).collect(),
        preset,
    }
}

/// A new repository at `top` that has editor settings.
fn clone_at(bench: &Bench, top: &str) -> Plan {
    let dirs = ["", "/.git", "/.vscode"].map(|below| bench.dir(&format!("{top}{below}"), 0o755));
    let settings = bench.file(&format!("{top}/.vscode/tasks.json"), "{}");
    let mut plan = bench.by_caller(dirs.into_iter().filter(|dir| dir.old.is_none()).chain([settings]));
    plan.allow_clones(Name::new(b".rootbound-flag").unwrap().to_buf(), &Selection::default());
    plan
}

#[test]
fn a_hook_is_refused_with_the_flag_that_would_let_it_land() {
    let bench = with_git_config();
    let lines = found(bench.by_caller([bench.file(HOOK, "evil")]));
    assert!(lines[0].ends_with("--protect '!/.git/hooks/pre-commit'"), "{lines:?}");
    assert_only(
        lines,
        "refused: .git/hooks/pre-commit: it is under the rule preset agent",
    );
}

#[test]
fn deleting_a_guarded_file_is_refused_too() {
    let bench = with_git_config();
    assert_only(
        found(bench.by_caller([bench.deletion(HOOK)])),
        "refused: .git/hooks/pre-commit",
    );
}

#[test]
fn a_git_config_may_get_harmless_keys() {
    let bench = with_git_config();
    let change = bench.file(".git/config", format!("{CONFIG}[user]\n\tname = A\n"));
    assert_eq!(found(bench.by_caller([change])), NOTHING);
}

#[test]
fn a_git_config_may_not_name_a_program() {
    let bench = with_git_config();
    let change = bench.file(".git/config", format!("{CONFIG}\tfsmonitor = evil\n"));
    assert_only(
        found(bench.by_caller([change])),
        "refused: .git/config: it changes core.fsmonitor",
    );
}

#[test]
fn the_place_that_the_hosts_config_points_at_is_guarded() {
    let bench = Bench::of(TempRoot::repository());
    bench.root.git(&["config", "core.hooksPath", "tools"]);
    bench.root.write("tools/README", "");
    let change = bench.file("tools/pre-commit", "evil");
    assert_only(
        found(bench.by_caller([change])),
        "refused: tools/pre-commit: it is under the rule",
    );
}

#[test]
fn a_guarded_directory_is_not_opened_to_others() {
    let bench = with_git_config();
    let change = bench.dir(".git", 0o777);
    assert_only(found(bench.by_caller([change])), "refused: .git: it is under the rule");
}

#[test]
fn an_exception_on_the_command_line_lifts_a_recorded_preset() {
    let mut bench = Bench::new();
    let recorded = rules(Preset::Agent, &[]);
    bench.config.rule_set = rules(Preset::None, &[]);
    assert_only(
        found(with_recorded(&bench, &recorded, [bench.file(".envrc", "")])),
        "refused: .envrc",
    );
    bench.config.rule_set = rules(Preset::None, &["!/.envrc"]);
    assert_eq!(
        found(with_recorded(&bench, &recorded, [bench.file(".envrc", "")])),
        NOTHING
    );
}

#[test]
fn an_exception_on_the_command_line_lifts_no_recorded_pattern() {
    let mut bench = Bench::new();
    bench.config.rule_set = rules(Preset::None, &["!/locked"]);
    let plan = with_recorded(&bench, &rules(Preset::None, &["/locked"]), [bench.file("locked", "")]);
    assert_eq!(found(plan), ["refused: locked: it is under the rule --protect /locked"]);
}

#[test]
fn a_recorded_exception_lifts_nothing_of_the_command_line() {
    let bench = Bench::new();
    let plan = with_recorded(&bench, &rules(Preset::Agent, &["!/.envrc"]), [bench.file(".envrc", "")]);
    assert_only(found(plan), "refused: .envrc");
}

#[test]
fn a_hidden_file_of_the_root_does_not_show_under_another_name() {
    let bench = Bench::new();
    bench.root.write(".env", "secret");
    let change = Change {
        new: bench.in_root(".env"),
        ..bench.deletion("public")
    };
    let mut plan = bench.by_caller([change]);
    plan.steps[0].source = Some(Source::of(bench.root.open().dir(), &bench.in_root(".env").unwrap()));
    assert_eq!(found(plan), ["refused: public: it would show the hidden .env"]);
}

#[test]
fn a_setuid_file_is_refused() {
    let bench = Bench::new();
    let change = bench.file_with_mode("su", "", 0o4755);
    assert_only(found(bench.by_caller([change])), "refused: su: it is setuid or setgid");
}

#[test]
fn a_link_that_stays_inside_passes() {
    let bench = Bench::new();
    let absolute = format!("{}/f", bench.root.path().display());
    let plan = bench.by_caller([
        bench.dir("d", 0o755),
        bench.link("d/up", "../f"),
        bench.link("abs", &absolute),
    ]);
    assert_eq!(found(plan), NOTHING);
}

#[test]
fn a_link_that_leads_out_is_refused() {
    let bench = Bench::new();
    let plan = bench.by_caller([bench.link("abs", "/usr/bin/env"), bench.link("up", "../x")]);
    let expected = [
        "refused: abs: its target /usr/bin/env may lead out of the root; if that is a file you trust, add \
         --allow-link-to /usr/bin",
        "refused: up: its target ../x may lead out of the root",
    ];
    assert_eq!(found(plan), expected);
}

#[test]
fn a_link_to_an_allowed_file_passes() {
    let mut bench = Bench::new();
    bench.config.allowed.files.push(bench.root.beside("tools"));
    let target = bench.root.beside("tools/python");
    assert_eq!(
        found(bench.by_caller([bench.link("py", target.to_str().unwrap())])),
        NOTHING
    );
}

#[test]
fn a_link_is_followed_through_the_links_that_land_with_it() {
    let bench = Bench::new();
    bench.root.symlink("hosts", "../out");
    let changes = [
        bench.deletion("hosts"),
        bench.link("moved", "../out"),
        bench.link("through", "moved/f"),
    ];
    assert_only(found(bench.by_caller(changes)), "refused: through: its target moved/f");
}

#[test]
fn a_link_of_the_hosts_may_move_but_not_multiply() {
    let bench = Bench::new();
    bench.root.symlink("hosts", "/etc");
    let changes = [
        bench.deletion("hosts"),
        bench.link("one", "/etc"),
        bench.link("two", "/etc"),
    ];
    assert_only(found(bench.by_caller(changes)), "refused: two");
}

#[test]
fn a_link_that_is_lifted_until_it_leads_out_is_refused() {
    let bench = Bench::new();
    bench.root.symlink("d/up", "../f");
    let changes = [bench.deletion("d/up"), bench.link("up", "../f")];
    assert_only(found(bench.by_caller(changes)), "refused: up: its target ../f");
}

#[test]
fn a_link_brings_no_settings_out_of_a_package_directory() {
    let bench = Bench::new();
    bench.root.write("node_modules/app/.envrc", "evil");
    let expected = "refused: app: it would bring node_modules/app/.envrc out of a package directory";
    assert_eq!(
        found(bench.by_caller([bench.link("app", "node_modules/app")])),
        [expected]
    );
}

#[test]
fn a_symlink_that_the_host_has_put_there_is_not_replaced_by_force() {
    let bench = Bench::new();
    bench.root.symlink("f", "elsewhere");
    let verdict = bench
        .by_caller([in_conflict(bench.file("f", "x"), Conflict::Changed)])
        .check()
        .unwrap();
    assert_eq!(verdict.approve(true).err(), Some(Blocked::Refusals(1)));
    assert!(obstacles(&verdict)[0].ends_with("remove that link, or discard this path"));
}

#[test]
fn a_source_that_has_changed_since_the_scan_is_refused() {
    let bench = Bench::new();
    let plan = bench.by_caller([bench.file("f", "scanned")]);
    bench.file("f", "something else");
    assert_eq!(found(plan), ["refused: f: it changed while it was being read"]);
}

#[test]
fn a_clone_in_an_empty_place_brings_its_own_settings() {
    let bench = Bench::new();
    bench.write(clone_at(&bench, "app"));
    assert_eq!(bench.root.read("app/.vscode/tasks.json").unwrap(), "{}");
    assert_eq!(bench.names("app/.git"), NOTHING, "the flag must be gone");
}

#[test]
fn a_new_repository_among_the_hosts_files_brings_no_settings() {
    let bench = Bench::new();
    bench.root.write("app/main.c", "");
    assert!(
        found(clone_at(&bench, "app"))
            .iter()
            .any(|line| line.starts_with("refused: app/.vscode/tasks.json"))
    );
}

#[test]
fn a_clone_at_a_guarded_path_brings_no_settings() {
    let bench = Bench::new();
    let lines = found(clone_at(&bench, ".claude"));
    assert!(
        lines
            .iter()
            .any(|line| line.starts_with("refused: .claude/.vscode/tasks.json")),
        "{lines:#?}"
    );
}

#[test]
fn a_clone_stops_if_the_host_fills_its_place_after_the_check() {
    let bench = Bench::new();
    fs::create_dir(bench.root.path().join("app")).unwrap();
    let verdict = clone_at(&bench, "app").check().unwrap();
    bench.root.write("app/main.c", "");
    assert_eq!(bench.try_write(&verdict).unwrap_err().errno, Errno::STALE);
    assert_eq!(bench.root.read("app/.vscode/tasks.json"), None);
}

#[test]
fn the_overlays_word_on_a_half_made_clone_lifts_only_its_own_rules() {
    let mut bench = Bench::new();
    bench.root.write("app/main.c", "");
    let half_made = |bench: &Bench| {
        let changes = clone_at(bench, "app").steps.into_iter().map(|step| step.change);
        let mut plan = with_recorded(bench, &rules(Preset::Agent, &[]), changes);
        plan.half_made.insert(rel("app"));
        plan.allow_clones(Name::new(b".rootbound-flag").unwrap().to_buf(), &Selection::default());
        found(plan)
    };
    assert_ne!(half_made(&bench), NOTHING);
    bench.config.rule_set = rules(Preset::None, &[]);
    assert_eq!(half_made(&bench), NOTHING);
}
