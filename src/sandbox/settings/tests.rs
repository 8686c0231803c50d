use std::ffi::OsStr;

use super::environment;
use super::programs::Programs;
use crate::sandbox::tests::User;
use crate::sandbox::view::layout::Layout;

#[test]
fn only_listed_variables_are_inherited() {
    let mut user = User::new();
    for name in [
        "TERM",
        "LC_TIME",
        "RUSTUP_HOME",
        "GITHUB_TOKEN",
        "SSH_AUTH_SOCK",
        "LD_PRELOAD",
        "CARGO_HOME",
    ] {
        user.set(name, "value");
    }
    let (passed, _) = environment::inherited(&user.home);
    assert_eq!(
        Vec::from_iter(passed.keys()),
        ["HOME", "LC_TIME", "PATH", "RUSTUP_HOME", "TERM"]
    );
}

#[test]
fn an_address_with_a_login_is_withheld_and_named() {
    let mut user = User::new();
    user.set("HTTPS_PROXY", "http://me:hunter2@proxy.test");
    user.set("PIP_INDEX_URL", "https://index.test/?token=hunter2");
    user.set("GOPROXY", "https://modules.test");
    let (passed, withheld) = environment::inherited(&user.home);
    assert_eq!(Vec::from_iter(passed.keys()), ["GOPROXY", "HOME", "PATH"]);
    assert_eq!(withheld, ["HTTPS_PROXY", "PIP_INDEX_URL"]);
}

#[test]
fn a_venv_on_the_path_is_shown_without_the_project_around_it() {
    let user = User::new();
    let parts = ["pyvenv.cfg", "bin/tool", "lib/site.py"].map(|part| user.write(&format!("home/app/{part}"), ""));
    let secret = user.write("home/app/.env", "");
    let grants = user.grants("").unwrap();
    let mut layout = Layout::plan(&grants, &user.home);
    Programs::on(user.path("home/app/bin").as_ref()).show_all(&mut layout, OsStr::new("other"));
    assert!(parts.iter().all(|part| layout.has(part)));
    assert!(!layout.has(&secret));
}

#[test]
fn a_link_in_the_place_of_a_venvs_part_is_not_followed() {
    let user = User::new();
    user.write("home/app/pyvenv.cfg", "");
    user.write("home/app/bin/tool", "");
    let key = user.write("home/.ssh/id_ed25519", "");
    user.link("home/app/include", "home/.ssh");
    let grants = user.grants("").unwrap();
    let mut layout = Layout::plan(&grants, &user.home);
    Programs::on(user.path("home/app/bin").as_ref()).show_all(&mut layout, OsStr::new("tool"));
    assert!(!layout.has(&key));
}

#[test]
fn a_script_brings_its_interpreter_unless_a_command_could_have_written_it() {
    let user = User::new();
    let interpreter = user.write("home/lang/interpreter", "");
    let line = format!("#!/usr/bin/env -S {} -x\n", interpreter.display());
    let grants = user.grants("").unwrap();
    let mut layout = Layout::plan(&grants, &user.home);
    let programs = Programs::on(OsStr::new(""));
    programs.show(&mut layout, user.write("root/script", &line).as_ref());
    assert!(!layout.has(&interpreter));
    programs.show(&mut layout, user.write("home/bin/script", &line).as_ref());
    assert!(layout.has(&interpreter));
}
