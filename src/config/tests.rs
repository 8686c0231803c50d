//! Each source of options, and how they merge.

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, Command, FromArgMatches};

use super::volume::VolumeSpec;
use super::*;
use crate::net::NetworkMode;
use crate::rules::Preset;
use crate::testing::TempRoot;

fn flags(line: &str) -> Vec<OsString> {
    line.split_whitespace().map(OsString::from).collect()
}

fn resolve(line: &str) -> Outcome<Config> {
    Config::resolve(&flags(line))
}

/// A directory with `policy.toml` in it.
struct Policy(TempRoot);

impl Policy {
    fn new(keys: &str) -> Self {
        let policy = Self(TempRoot::new());
        policy.edit(keys);
        policy
    }

    fn edit(&self, keys: &str) {
        self.0.write("policy.toml", format!("version = 1\n{keys}"));
    }

    fn with(&self, line: &str) -> Vec<OsString> {
        flags(&format!("--policy={}/policy.toml {line}", self.0.path().display()))
    }

    fn resolve(&self, line: &str) -> Outcome<Config> {
        Config::resolve(&self.with(line))
    }

    /// What a run remembers of it.
    fn source(&self, line: &str) -> PolicySource {
        let mut source = Config::resolve_for_sandbox(None, &self.with(line))
            .unwrap()
            .policy
            .unwrap();
        source.sandbox = Some("a run".into());
        source
    }
}

fn policy_error(keys: &str) -> String {
    Policy::new(keys).resolve("").unwrap_err().message
}

fn from_fstab(words: &str) -> Outcome<Vec<OsString>> {
    fstab::to_flags(&[words.into()], &MountOptions::augment_args(Command::new("mount")))
}

fn from_volume(options: &[(&str, &str)]) -> Outcome<Vec<OsString>> {
    let options = options.iter().chain(&[("root", "/srv")]);
    let options = options.map(|(key, value)| (key.to_string(), value.to_string()));
    VolumeSpec::new(&options.collect()).map(|spec| spec.flags)
}

#[test]
fn flags_policy_files_fstab_and_volumes_mean_the_same() {
    // The key, and its value unless it is a switch.
    let options = [
        ("read-only", None),
        ("no-exec", None),
        ("hold", None),
        ("no-events", None),
        ("no-warming", None),
        ("hide", Some("*.pem")),
        ("protect", Some("/docs/")),
        ("preset", Some("agent")),
        ("cache", Some("none")),
        ("alias", Some("/workspace")),
        ("as-user", Some("12:34")),
    ];
    let meaning = |flags: Vec<OsString>| format!("{:?}", Config::resolve(&flags).unwrap().mount);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..12 {
        let mut chosen = options.to_vec();
        chosen.retain(|(key, _)| *key == "preset" || random.bool());
        let words = Vec::from_iter(chosen.iter().map(|(key, value)| match value {
            Some(value) => format!("{key}={value}"),
            None => key.to_string(),
        }));
        let keys = String::from_iter(chosen.iter().map(|(key, value)| match value {
            Some(value) => format!("{key} = '{value}'\n"),
            None => format!("{key} = true\n"),
        }));
        let volume = Vec::from_iter(chosen.iter().map(|(key, value)| (*key, value.unwrap_or("true"))));

        let expected = meaning(words.iter().map(|word| format!("--{word}").into()).collect());
        assert_eq!(meaning(from_fstab(&words.join(",")).unwrap()), expected);
        assert_eq!(meaning(from_volume(&volume).unwrap()), expected);
        let mut from_file = Policy::new(&keys).resolve("").unwrap().mount;
        from_file.policy = None;
        assert_eq!(format!("{from_file:?}"), expected);
    }
}

#[test]
fn the_command_line_replaces_a_files_value_and_extends_its_list() {
    let policy = Policy::new("preset = 'agent'\nhide = ['a', 'b']");
    let options = policy.resolve("--preset=none --hide=c").unwrap().mount;
    assert_eq!(options.preset, Preset::None);
    assert_eq!(options.hide, ["a", "b", "c"]);
}

#[test]
fn only_a_sandbox_starts_from_the_agent_preset() {
    assert_eq!(resolve("").unwrap().mount.preset, Preset::None);
    assert_eq!(
        Config::resolve_for_sandbox(None, &[]).unwrap().mount.preset,
        Preset::Agent
    );
}

#[test]
fn every_agent_holds_changes_and_has_a_home_of_its_own() {
    for &agent in <Agent as clap::ValueEnum>::value_variants() {
        let config = Config::resolve_for_sandbox(Some(agent), &[]).unwrap();
        assert!(config.mount.hold && config.mount.records_changes(), "{agent:?}");
        assert!(config.run.home.is_some(), "{agent:?}");
        assert_eq!(config.run.network.mode(), NetworkMode::Public, "{agent:?}");
    }
}

#[test]
fn false_in_a_file_turns_off_what_an_agent_has_by_default() {
    let flags = Policy::new("hold = false");
    let config = Config::resolve_for_sandbox(Some(Agent::Shell), &flags.with("")).unwrap();
    assert!(!config.mount.hold);
}

#[test]
fn on_the_command_line_the_later_of_undo_and_no_undo_wins() {
    let records = |line| {
        let command = GivenFlags::<MountOptions>::augment_args(Command::new("mount").no_binary_name(true));
        let given = GivenFlags::<MountOptions>::from_arg_matches(&command.get_matches_from(flags(line)));
        Config::resolve(&given.unwrap().flags).unwrap().mount.records_changes()
    };
    assert!(records("--no-undo --undo"));
    assert!(!records("--undo --no-undo"));
}

#[test]
fn in_a_file_no_undo_wins_in_either_order_and_gives_way_to_the_command_line() {
    for keys in ["undo = true\nno-undo = true", "no-undo = true\nundo = true"] {
        let policy = Policy::new(keys);
        assert!(!policy.resolve("").unwrap().mount.records_changes(), "{keys}");
        assert!(policy.resolve("--undo").unwrap().mount.records_changes(), "{keys}");
    }
}

#[test]
fn no_network_wins_within_a_source_and_a_files_gives_way() {
    let mode = |config: Outcome<Config>| config.unwrap().run.network.mode();
    assert_eq!(mode(resolve("--no-network --network=host")), NetworkMode::None);
    let policy = Policy::new("no-network = true\nnetwork = 'host'");
    assert_eq!(mode(policy.resolve("")), NetworkMode::None);
    assert_eq!(mode(policy.resolve("--network=public")), NetworkMode::Public);
}

#[test]
fn naming_a_host_or_a_port_closes_the_rest_of_the_network() {
    let mode = |line| resolve(line).unwrap().run.network.mode();
    assert_eq!(mode(""), NetworkMode::Host);
    assert_eq!(
        mode("--allow-host=a.test --default-network=public"),
        NetworkMode::Listed
    );
    assert_eq!(mode("--host-port=5432"), NetworkMode::Listed);
    assert_eq!(
        mode("--model-host=a.test --default-network=public"),
        NetworkMode::Public
    );
}

#[test]
fn an_empty_list_of_hosts_allows_none() {
    let config = Policy::new("allow-host = []").resolve("").unwrap();
    assert_eq!(config.run.network.mode(), NetworkMode::Listed);
    assert!(config.run.network.rules().is_empty());
}

#[test]
fn a_port_cannot_be_both_the_hosts_and_the_sandboxs() {
    assert!(
        resolve("--host-port=3000 --publish=8080:3000")
            .unwrap_err()
            .message
            .contains("both")
    );
    assert!(resolve("--host-port=808").unwrap_err().message.contains("proxy"));
    assert!(resolve("--host-port=8080 --publish=8080:3000").is_ok());
}

#[test]
fn aliases_and_link_directories_must_be_absolute_without_dotdot() {
    for line in [
        "--alias=ws",
        "--alias=/",
        "--alias=/a/../b",
        "--allow-link-to=bin",
        "--allow-link-to=/a/..",
    ] {
        assert!(resolve(line).unwrap_err().message.contains("absolute path"), "{line}");
    }
}

#[test]
fn paths_in_a_file_start_from_that_file() {
    let policy = Policy::new("log-file = 'logs/a'\nhide-in = ['api:/x']\nscratch = ['target']\nsocket = ['$AGENT']");
    let config = policy.resolve("").unwrap();
    assert_eq!(config.mount.log_file.unwrap(), policy.0.path().join("logs/a"));
    assert_eq!(config.run.hide_in[0].dir, policy.0.path().join("api"));
    assert_eq!(config.run.scratch[0].0, Path::new("target"));
    assert!(matches!(&config.run.network.socket[0], SocketName::InVariable(name) if name == "AGENT"));
}

#[test]
fn a_mistake_in_a_file_is_named_with_its_line_and_a_suggestion() {
    assert!(policy_error("\nprotetc = ['a']").ends_with("line 3: unknown key 'protetc'\n  did you mean 'protect'?"));
    assert!(
        policy_error("preset = 'agnet'").ends_with("line 2: 'agnet' is no value for preset\n  did you mean 'agent'?")
    );
}

#[test]
fn a_value_of_the_wrong_type_is_not_converted() {
    assert!(policy_error("hide = 0x10").contains("expected one string"));
    assert!(policy_error("read-only = 'false'").contains("without quotes"));
}

#[test]
fn a_file_cannot_name_another() {
    assert!(policy_error("policy = 'other.toml'").contains("unknown key 'policy'"));
}

#[test]
fn a_file_needs_a_known_version_which_is_checked_before_its_keys() {
    let error = |text| PolicyFile::parse(Path::new("p"), text).err().unwrap().message;
    assert!(error("hide = ['a']").contains("version is missing"));
    assert!(error("future = 1\nversion = 2").contains("unknown format version 2"));
}

#[test]
fn a_reload_takes_the_files_new_rules_and_keeps_the_command_lines() {
    let policy = Policy::new("hide = ['old']");
    let source = policy.source("--hide=given --preset=none");
    policy.edit("hide = ['new']\npreset = 'agent'");
    let file = source.reread().unwrap();
    let rules = source.rules(&file).unwrap();
    assert_eq!(rules.hide, ["new", "given"]);
    assert_eq!(rules.preset, Preset::None);
    assert!(source.stale_keys(&file).is_empty());
}

#[test]
fn a_reload_names_the_keys_that_it_cannot_follow() {
    let policy = Policy::new("cache = 'none'\nenv = ['A=1']\nallow-host = ['a.test']\nhold = true");
    let source = policy.source("");
    policy.edit("cache = 'none'\nenv = ['A=2']\nallow-host = ['b.test']\nno-exec = true");
    let file = source.reread().unwrap();
    assert_eq!(Vec::from_iter(source.stale_keys(&file)), ["env", "hold", "no-exec"]);
    assert_eq!(source.hosts(&file).unwrap().unwrap(), ["b.test".parse().unwrap()]);
}

#[test]
fn a_record_has_the_same_fingerprint_in_every_build_and_not_the_value() {
    let source = Policy::new("env = ['KEY=hunter2']").source("");
    let digest = crate::sys::sha256(b"--env=KEY=hunter2");
    assert_eq!(format!("{:016x}", source.fixed["env"]), digest[..16]);
    assert!(!serde_json::to_string(&source).unwrap().contains("hunter2"));
}

#[test]
fn a_rule_for_one_root_reaches_no_other_and_outlasts_a_reload() {
    let policy = Policy::new("");
    let root = policy.0.path();
    let mut config = policy
        .resolve(&format!("--hide-in={0}:a --protect-in={0}:b", root.display()))
        .unwrap();
    config.add_rules_for(Path::new("/"));
    assert!(config.mount.hide.is_empty() && config.mount.protect.is_empty());
    config.add_rules_for(root);
    let source = config.policy.unwrap();
    for rules in [config.mount.rules(), source.rules(&source.reread().unwrap()).unwrap()] {
        assert_eq!([rules.hide, rules.protect], [["a"], ["b"]]);
    }
}

#[test]
fn fstab_skips_the_words_of_mount_and_lets_the_later_switch_win() {
    assert_eq!(
        from_fstab("defaults,x-systemd.automount,noexec,ro,rw").unwrap(),
        ["--no-exec"]
    );
    assert_eq!(from_fstab("ro,read-only").unwrap(), ["--read-only"]);
    assert_eq!(
        from_fstab(r"allow_other,hide=a\,b").unwrap(),
        ["--allow-other", "--hide=a,b"]
    );
}

#[test]
fn fstab_refuses_a_word_that_it_does_not_know() {
    assert!(
        from_fstab("hdie=a")
            .unwrap_err()
            .message
            .contains("unknown mount option 'hdie'")
    );
}

#[test]
fn a_volume_cannot_name_a_file_of_the_host() {
    for key in ["policy", "log-file", "audit_log", "overlay", "allow-link-to"] {
        assert!(
            from_volume(&[(key, "/x")])
                .unwrap_err()
                .message
                .contains("not a volume option"),
            "{key}"
        );
    }
}

#[test]
fn a_volumes_list_that_would_silently_match_nothing_is_refused() {
    assert!(
        from_volume(&[("hide", "*.{key,pem}")])
            .unwrap_err()
            .message
            .contains("brace")
    );
    assert!(from_volume(&[("hide", ",")]).unwrap_err().message.contains("empty"));
}

#[test]
fn a_name_is_never_a_path() {
    for name in ["", "..", ".a", "a/b", "-a", &"a".repeat(65)] {
        assert!(name.parse::<ShortName>().is_err(), "{name}");
    }
    assert!("job-1.a_b".parse::<ShortName>().is_ok());
}

#[test]
fn a_variables_value_is_all_that_follows_the_first_equals_sign() {
    let variable = Variable::parse("A_1=b=c".into()).unwrap();
    assert_eq!((variable.name, variable.value), ("A_1".into(), Some("b=c".into())));
    assert!(
        ["", "=a", "A,B"]
            .iter()
            .all(|text| Variable::parse(text.into()).is_err())
    );
}

#[test]
fn a_file_that_is_reached_through_a_link_in_the_root_is_not_trusted() {
    let root = TempRoot::new();
    root.write("real/policy.toml", "");
    root.symlink("link", "real");
    assert!(refuse_link_on_the_way(&root.path().join("real/policy.toml"), root.path()).is_ok());
    assert!(refuse_link_on_the_way(&root.path().join("link/policy.toml"), root.path()).is_err());
}
