use std::os::unix::net::UnixListener;
use std::path::Path;

use super::layout::{Layout, Shown};
use super::{cautions, parent_dirs, sockets};
use crate::sandbox::tests::User;

fn refusal(user: &User, flags: &str) -> String {
    user.grants(flags).err().expect("it was allowed").message
}

fn shown_at<'a>(layout: &'a Layout<'_>, path: &Path) -> Option<&'a Shown> {
    layout.iter().find(|(at, _)| *at == path).map(|(_, shown)| shown)
}

#[test]
fn a_directory_inside_the_root_gets_no_mount_that_would_pass_its_rules() {
    let user = User::new();
    user.write("root/sub/file", "");
    assert_eq!(user.grants("--add=@/root/sub").unwrap().iter().count(), 1);
    assert!(refusal(&user, "--add-ro=@/root/sub").contains("both writable and read-only"));
}

#[test]
fn a_directory_around_the_root_is_read_only_and_hides_the_roots_files() {
    let user = User::new();
    assert!(refusal(&user, "--add=@").contains("cannot be writable"));
    let grants = user.grants("--add-ro=@").unwrap();
    let config = grants.config_for(grants.iter().nth(1).unwrap(), &user.config("--alias=/workspace"));
    let options = config.unwrap().mount;
    assert!(options.read_only && options.alias.is_empty());
    assert_eq!(options.hide, ["/root/*"]);
}

#[test]
fn the_kernels_filesystems_cannot_be_given() {
    for dir in ["/", "/dev", "/proc"] {
        assert!(
            refusal(&User::new(), &format!("--add-ro={dir}")).contains("the sandbox has its own"),
            "{dir}"
        );
    }
}

#[test]
fn the_overlay_must_be_out_of_the_commands_reach() {
    let user = User::new();
    user.write("other/file", "");
    assert!(refusal(&user, "--add=@/other --overlay=@/other/overlay").contains("could reach the overlay"));
}

#[test]
fn a_rule_for_a_directory_that_is_no_root_is_refused() {
    assert!(refusal(&User::new(), "--hide-in=@/home:a").contains("no root of this run"));
}

#[test]
fn a_link_that_leads_through_the_root_and_out_again_can_be_redirected() {
    let user = User::new();
    let file = user.write("outside/file", "");
    user.link("root/step", "outside");
    let through = user.link("home/through", "root/step");
    let direct = user.link("home/direct", "outside");
    // An earlier run may have written the root.
    let grants = user.grants("--read-only").unwrap();
    assert!(grants.can_redirect(&through.join("file")));
    assert!(!grants.can_redirect(&direct.join("file")) && !grants.can_redirect(&file));
    assert!(refusal(&user, "--add-ro=@/home/through/file").contains("may change"));
}

#[test]
fn a_writable_directory_from_which_the_host_runs_programs_gets_a_warning() {
    let user = User::new();
    user.write("home/.config/fish/config.fish", "");
    user.write("home/notes/file", "");
    let warnings = |flags| cautions::of(&user.grants(flags).unwrap(), &user.home, &user.config(flags).mount).len();
    assert_eq!(warnings("--add=@/home/.config"), 1);
    assert_eq!(warnings("--add-ro=@/home/.config --add=@/home/notes"), 0);
}

#[test]
fn the_home_is_empty_but_for_its_toolchains() {
    let user = User::new();
    let key = user.write("home/.ssh/id_ed25519", "");
    let login = user.write("home/.cargo/credentials.toml", "");
    let cargo = user.write("home/.cargo/bin/cargo", "");
    let grants = user.grants("").unwrap();
    let layout = Layout::plan(&grants, &user.home);
    assert_eq!(shown_at(&layout, &user.home.path), Some(&Shown::Private(0o700)));
    assert_eq!(shown_at(&layout, user.root.path()), Some(&Shown::Grant(0)));
    assert!(layout.has(&cargo) && !layout.has(&key) && !layout.has(&login));
}

#[test]
fn a_variable_that_names_the_home_as_a_toolchain_does_not_show_it() {
    let mut user = User::new();
    let key = user.write("home/.ssh/id_ed25519", "");
    user.set("PYENV_ROOT", user.path("home"));
    let grants = user.grants("").unwrap();
    assert!(!Layout::plan(&grants, &user.home).has(&key));
}

#[test]
fn a_link_in_the_root_does_not_bring_its_target_into_the_sandbox() {
    let user = User::new();
    let secret = user.write("outside/secret", "");
    let link = user.link("root/venv", "outside");
    let grants = user.grants("").unwrap();
    let mut layout = Layout::plan(&grants, &user.home);
    layout.show(&link);
    assert!(!layout.has(&secret));
}

#[test]
fn what_is_shown_through_a_link_has_both_names() {
    let user = User::new();
    let real = user.write("tools/v2/bin/tool", "");
    let link = user.link("home/current", "tools/v2");
    let grants = user.grants("").unwrap();
    let mut layout = Layout::plan(&grants, &user.home);
    assert!(layout.show(&link));
    assert_eq!(layout.names_of(&real), [link.join("bin/tool"), real]);
}

#[test]
fn logins_and_the_runtime_directory_in_a_toolchain_are_covered() {
    let user = User::new();
    let login = user.write("home/.nvm/versions/node/v22/etc/npmrc", "");
    user.write("home/.nvm/run/id.json", "");
    let runtime_dir = user.path("home/.nvm/run");
    let grants = user.grants("").unwrap();
    let mut layout = Layout::plan(&grants, &user.home);
    layout.cover_secrets(&runtime_dir).unwrap();
    assert_eq!(shown_at(&layout, &login), Some(&Shown::Masked { is_dir: false }));
    assert_eq!(shown_at(&layout, &runtime_dir), Some(&Shown::Masked { is_dir: true }));
}

#[test]
fn made_up_parents_in_the_home_are_read_only_but_for_those_of_programs() {
    let user = User::new();
    user.write("home/work/api/file", "");
    user.write("home/.local/bin/tool", "");
    let grants = user.grants("--add=@/home/work/api").unwrap();
    let mut layout = Layout::plan(&grants, &user.home);
    parent_dirs::make_read_only(&mut layout, false);
    assert_eq!(shown_at(&layout, &user.path("home/work")), Some(&Shown::ReadOnlyDir));
    assert_eq!(shown_at(&layout, &user.path("home/.local")), None);
    assert!(parent_dirs::still_writable(&layout, false).contains(&user.path("home").into()));
}

#[test]
fn a_socket_passes_unless_it_is_rootbounds_own_or_in_a_grant() {
    let user = User::new();
    user.write("run/file", "");
    let _servers =
        ["home/a.sock", "root/b.sock", "run/c.sock"].map(|path| UnixListener::bind(user.path(path)).unwrap());
    let grants = user.grants("").unwrap();
    let mut layout = Layout::plan(&grants, &user.home);
    let mut pass = |path| {
        let wanted = user.config(&format!("--socket=@/{path}")).run.network.socket;
        sockets::pass(&wanted, &mut layout, &user.path("run"), |_| {}).map_err(|failure| failure.message)
    };
    assert!(pass("root/b.sock").unwrap_err().contains("that the command is given"));
    assert!(pass("run/c.sock").unwrap_err().contains("rootbound's own"));
    assert!(pass("run/file").unwrap_err().contains("not a socket"));
    assert!(pass("home/a.sock").is_ok());
    assert!(layout.has(&user.path("home/a.sock")) && !layout.has(&user.path("run/c.sock")));
}
