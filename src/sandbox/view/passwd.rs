//! ssh, Java and Maven ask `/etc/passwd` for the home, and not `HOME`. Beside a kept home the user's own is read-only, so
//! the sandbox has a copy of that file which names the kept one.

use super::kept_home::HOME;
use super::layout::Layout;

pub fn name_kept_home(layout: &mut Layout<'_>) {
    let uid = rustix::process::geteuid().as_raw();
    layout.replace_file("/etc/passwd", |real| Some(with_home(&std::fs::read(real).ok()?, uid)));
}

fn with_home(passwd: &[u8], uid: u32) -> Vec<u8> {
    let uid = uid.to_string();
    let rewrite = |line: &[u8]| {
        let mut fields = Vec::from_iter(line.split(|&byte| byte == b':'));
        if let [_, _, id, _, _, home, _] = &mut fields[..]
            && *id == uid.as_bytes()
        {
            *home = HOME.as_bytes();
        }
        fields.join(&b':')
    };
    passwd
        .split_inclusive(|&byte| byte == b'\n')
        .flat_map(rewrite)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_own_line_names_the_kept_home() {
        let passwd = "root:x:0:0::/root:/bin/sh\nme:x:7:0::/home/me:/bin/sh\nbroken:7\n";
        assert_eq!(
            with_home(passwd.as_bytes(), 7),
            passwd.replace("/home/me", HOME).as_bytes()
        );
    }
}
