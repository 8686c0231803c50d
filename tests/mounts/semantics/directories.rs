//! Directories and their listings.

use crate::support::{Mode, Scratch, in_every_mode};

#[test]
fn a_working_directory_follows_a_rename() {
    in_every_mode(|scratch| {
        scratch.mount("").sh(r#"
            mkdir -p a/b
            cd a/b
            mv "$MNT/a" "$MNT/z"
            prints "$MNT/z/b" env pwd -P
            put f here
            holds "$SRC/z/b/f" here
        "#);
    });
}

#[test]
fn a_removed_directory_that_is_held_open_does_not_block_its_name() {
    in_every_mode(|scratch| {
        scratch.mount("").py(r#"
            os.mkdir("r")
            old = os.open("r", os.O_RDONLY)
            os.rmdir("r")
            os.mkdir("r")
            write("r/x")
            same(os.listdir(f"{SRC}/r"), ["x"])
            same((os.listdir(old), os.fstat(old).st_nlink), ([], 0))
            with refused(ENOENT):
                os.mkdir("y", dir_fd=old)
        "#);
    });
}

#[test]
fn unlinking_while_listing_skips_nothing() {
    in_every_mode(|scratch| {
        scratch.host("seq 5000 | xargs touch");
        scratch.mount("").py(r#"
            for entry in os.scandir("."):
                os.unlink(entry.name)
            same(os.listdir(SRC), [])
        "#);
    });
}

#[test]
fn entries_carry_the_hosts_types_and_inode_numbers() {
    in_every_mode(|scratch| {
        scratch.host("mkdir d; touch f; mkfifo p; ln -s f l");
        scratch.mount("").py(r#"
            def listing(path):
                return {e.name: (e.inode(), e.is_symlink(), e.is_dir(), e.is_file()) for e in os.scandir(path)}

            same(listing("."), listing(SRC))
            for name in "dfpl":
                same(os.lstat(name).st_ino, os.lstat(f"{SRC}/{name}").st_ino)
        "#);
    });
}

#[test]
fn listings_have_dot_entries_and_rewind_afresh() {
    in_every_mode(|scratch| {
        let mount = scratch.mount("");
        mount.sh(r#"mkdir d; prints $'.\n..' ls -a d"#);
        mount.py(r#"
            fd = os.open("d", os.O_RDONLY)
            same(os.listdir(fd), [])
            write("d/new")
            same(os.listdir(fd), ["new"])
            os.fsync(fd)
        "#);
    });
}

#[test]
fn listers_at_different_offsets_do_not_disturb_each_other() {
    in_every_mode(|scratch| {
        scratch.host("seq -f 'a-rather-long-name-%g' 3000 | xargs touch");
        scratch.mount("").py(r#"
            expected = sorted(os.listdir(SRC))
            slow = os.scandir(".")
            seen = []
            for entry in slow:
                seen.append(entry.name)
                if len(seen) % 1000 == 1:
                    same(sorted(os.listdir(".")), expected)
            same(sorted(seen), expected)
        "#);
    });
}

#[test]
fn trees_may_be_deeper_than_path_max() {
    in_every_mode(|scratch| {
        let mount = scratch.mount("");
        mount.py(include_str!("directories/trees_may_be_deeper_than_path_max.py"));
        mount.sh(r#"prints deep find . -name f -execdir cat {} +; rm -r ./*; prints "" ls "$SRC""#);
    });
}

#[test]
fn a_directory_may_be_searchable_without_being_readable() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir d; put d/f found; chmod 311 d");
    scratch
        .mount("")
        .sh("refused EACCES ls d; holds d/f found; put d/g made; chmod 0 d; refused EACCES cat d/f");
}
