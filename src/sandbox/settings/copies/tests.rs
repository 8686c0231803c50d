//! In these tests every secret is `hunter2`.

use super::*;
use crate::sandbox::tests::User;

const PLAIN: Available = Available {
    has_broker: false,
    has_ssh_agent: false,
};

/// The text of all copies that `copy` makes, and the names of what it leaves out. Neither may have the secret.
fn copies(user: &User, available: Available, copy: impl FnOnce(&mut Copier<'_, '_>)) -> (String, Vec<String>) {
    let grants = user.grants("").unwrap();
    let mut layout = Layout::plan(&grants, &user.home);
    let programs = Programs::on("".as_ref());
    let mut copier = Copier::new(&mut layout, &programs, available);
    copy(&mut copier);
    let text = String::from_utf8(copier.files.into_iter().flat_map(|file| file.content).collect()).unwrap();
    let left_out = Vec::from_iter(copier.left_out);
    assert!(
        !format!("{text} {left_out:?}").contains("hunter2"),
        "{text} {left_out:?}"
    );
    (text, left_out)
}

/// What real git reads in the copy of the global `settings`, which come from the file `origin`.
fn git_copy(user: &User, origin: &str, settings: &[(&str, &str)]) -> (Vec<String>, Vec<String>) {
    let origin = user.write(origin, "");
    let field = |(key, value): &(&str, &str)| format!("global\0file:{}\0{key}\n{value}\0", origin.display());
    let listed = String::from_iter(settings.iter().map(field));
    let (text, left_out) = copies(user, PLAIN, |copier| {
        let copy = copier.git_config(listed.as_bytes());
        copier.add(".gitconfig", copy, FoundBy::Above);
    });
    let copy = user.write("copy", &text);
    let read = user
        .root
        .git(&["config", "--list", "--null", "--file", copy.to_str().unwrap()]);
    let is_the_users = |setting: &&str| !setting.starts_with("gc.") && !setting.starts_with("maintenance.");
    let settings = read.split_terminator('\0').filter(is_the_users);
    (
        settings.map(|setting| setting.replacen('\n', "=", 1)).collect(),
        left_out,
    )
}

#[test]
fn git_reads_in_the_copy_what_was_listed_whatever_its_characters() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text =
        |letters: &str| String::from_iter((0..8).map(|_| random.choice(Vec::from_iter(letters.chars())).unwrap()));
    let settings = Vec::from_iter((0..200).map(|_| {
        (
            format!("branch.{}.description", text("a.\"\\[] #é")),
            text("an\"\\\n\t[] #;é"),
        )
    }));
    let borrowed = Vec::from_iter(settings.iter().map(|(key, value)| (&**key, &**value)));
    let expected = Vec::from_iter(settings.iter().map(|(key, value)| format!("{key}={value}")));
    assert_eq!(git_copy(&User::new(), "home/.gitconfig", &borrowed).0, expected);
}

#[test]
fn no_login_of_git_passes() {
    let settings = [
        ("user.email", "me@example.test"),
        ("credential.helper", "!echo hunter2"),
        ("github.user", "hunter2"),
        ("http.extraheader", "Authorization: Basic hunter2"),
        ("url.https://me:hunter2@forge.test/.insteadof", "https://forge.test/"),
        ("remote.up.url", "https://hunter2@forge.test/r"),
        ("alias.up", "!curl -u me:hunter2 forge.test"),
    ];
    let (copy, left_out) = git_copy(&User::new(), "home/.gitconfig", &settings);
    assert_eq!(copy, ["user.email=me@example.test"]);
    assert_eq!(left_out.len(), 6);
}

#[test]
fn git_does_not_sign_or_use_ssh_without_an_agent() {
    let settings = [
        ("commit.gpgsign", "true"),
        ("url.git@forge.test:.insteadof", "https://forge.test/"),
    ];
    let (copy, left_out) = git_copy(&User::new(), "home/.gitconfig", &settings);
    assert!(copy.is_empty());
    assert_eq!(left_out, ["git commit.gpgsign", "git url.insteadof"]);
}

#[test]
fn a_file_is_shown_only_for_a_setting_that_no_command_could_have_written() {
    let user = User::new();
    let file = user.write("home/ignore", "");
    let settings = [("core.excludesfile", "~/ignore")];
    assert!(git_copy(&user, "root/included", &settings).0.is_empty());
    let expected = format!("core.excludesfile={}", file.display());
    assert_eq!(git_copy(&user, "home/.gitconfig", &settings).0, [expected]);
}

#[test]
fn npm_keeps_its_registries_and_loses_its_tokens() {
    let user = User::new();
    let lines = [
        "registry=https://npm.test/ ; hunter2",
        "//npm.test/:_authToken=hunter2",
        "@mine:registry=https://me:hunter2@npm.test/",
        "tag=${TAG}",
        "hunter2",
        "cache=/elsewhere",
    ];
    user.write("home/.npmrc", &lines.join("\n"));
    let (text, left_out) = copies(&user, PLAIN, |copier| copier.npm());
    assert_eq!(text, "registry=https://npm.test/\n");
    assert_eq!(left_out, ["npm (other)", "npm _authToken", "npm registry", "npm tag"]);
}

#[test]
fn pips_later_file_wins_and_a_login_on_a_continued_line_is_seen() {
    let user = User::new();
    user.write("home/.pip/pip.conf", "[global]\ntimeout = 1\nretries: 2\n");
    let later = "[global]\ntimeout = 9\nextra-index-url = https://a.test\n  https://me:hunter2@b.test\n";
    user.write("home/.config/pip/pip.conf", later);
    let (text, left_out) = copies(&user, PLAIN, |copier| copier.pip());
    assert_eq!(text, "[global]\nretries=2\ntimeout=9\n");
    assert_eq!(left_out, ["pip extra-index-url"]);
}

#[test]
fn a_file_of_certificates_with_a_key_in_it_is_not_shown() {
    let user = User::new();
    user.write("home/.npmrc", "cafile=~/ca.pem");
    user.write("home/ca.pem", "-----BEGIN PRIVATE KEY-----");
    assert_eq!(copies(&user, PLAIN, |copier| copier.npm()).1, ["npm cafile"]);
    user.write("home/ca.pem", "-----BEGIN CERTIFICATE-----");
    assert!(
        copies(&user, PLAIN, |copier| copier.npm())
            .0
            .ends_with("/home/ca.pem\n")
    );
}

#[test]
fn settings_that_are_linked_into_the_root_are_not_read() {
    let user = User::new();
    user.write("root/npmrc", "tag=hunter2");
    user.link("home/.npmrc", "root/npmrc");
    let (text, left_out) = copies(&user, PLAIN, |copier| copier.npm());
    assert!(text.is_empty() && left_out[0].starts_with("all of"));
}

#[test]
fn a_tools_own_proxy_is_dropped_where_it_is_out_of_reach() {
    let user = User::new();
    user.write("home/.npmrc", "proxy=http://proxy.test");
    user.write("home/.cargo/config.toml", "http.proxy = 'proxy.test'");
    let proxies = |has_broker| {
        let (text, _) = copies(&user, Available { has_broker, ..PLAIN }, |copier| {
            copier.npm();
            copier.cargo();
        });
        text.matches("proxy.test").count()
    };
    assert_eq!([proxies(false), proxies(true)], [2, 0]);
}

#[test]
fn uv_and_mise_lose_each_table_with_a_secret_in_it() {
    let user = User::new();
    let uv = "offline = true\n[[index]]\nurl = 'https://a.test'\npassword = 'hunter2'";
    user.write("home/.config/uv/uv.toml", uv);
    user.write("home/.config/mise/config.toml", "tools.node = '22'\nenv.A = 'hunter2'");
    user.write("home/.tool-versions", "go 1.22 # hunter2\nx https://me:hunter2@a.test");
    let (text, left_out) = copies(&user, PLAIN, |copier| {
        copier.uv();
        copier.version_managers();
    });
    assert_eq!(text, "offline = true\n[tools]\nnode = \"22\"\ngo 1.22 \n");
    assert_eq!(left_out, ["mise env", "uv index"]);
}
