//! Files and their names: renames, hard links, and files with no name.

use crate::support::in_every_mode;

#[test]
fn an_unlinked_file_lives_while_it_is_open() {
    in_every_mode(|scratch| {
        scratch.host("put existing hello");
        scratch
            .mount("")
            .py(include_str!("names/an_unlinked_file_lives_while_it_is_open.py"));
    });
}

#[test]
fn a_replaced_file_lives_while_it_is_open() {
    in_every_mode(|scratch| {
        scratch.host("put f old; put new new");
        scratch.mount("").py(r#"
            fd = os.open("f", os.O_RDONLY)
            os.rename("new", "f")
            same((os.read(fd, 9), os.fstat(fd).st_nlink, read("f")), (b"old\n", 0, b"new\n"))
        "#);
    });
}

#[test]
fn a_temporary_file_can_be_given_a_name() {
    in_every_mode(|scratch| {
        scratch.mount("").py(r#"
            AT_SYMLINK_FOLLOW = 0x400
            fd = os.open(".", os.O_TMPFILE | os.O_RDWR, 0o640)
            os.write(fd, b"content")
            same((os.listdir(SRC), os.fstat(fd).st_nlink), ([], 0))
            checked(libc.linkat(AT_FDCWD, b"/proc/self/fd/%d" % fd, AT_FDCWD, b"named", AT_SYMLINK_FOLLOW))
            same(os.fstat(fd).st_nlink, 1)
            os.close(fd)
            same((read("named"), read(f"{SRC}/named")), (b"content", b"content"))
            same(stat.S_IMODE(os.stat("named").st_mode), 0o640)
        "#);
    });
}

#[test]
fn hard_links_are_one_file_with_the_hosts_inode_number() {
    in_every_mode(|scratch| {
        scratch.mount("").sh(include_str!(
            "names/hard_links_are_one_file_with_the_hosts_inode_number.sh"
        ));
    });
}

#[test]
fn a_hard_linked_symlink_keeps_its_link_count() {
    in_every_mode(|scratch| {
        scratch
            .mount("")
            .sh("ln -s f a; ln -P a b; prints 2 stat -c %h b; rm a; prints 1 stat -c %h b");
    });
}

#[test]
fn a_file_stays_reachable_when_its_newest_name_goes() {
    in_every_mode(|scratch| {
        scratch.mount("").sh(r#"
            mkdir a b
            put a/f content
            ln a/f b/f
            rm -r b
            chmod 600 a/f
            echo more >>a/f
            holds "$SRC/a/f" $'content\nmore'
        "#);
    });
}

#[test]
fn rename_honours_noreplace_and_exchange() {
    in_every_mode(|scratch| {
        scratch
            .mount("")
            .sh(include_str!("names/rename_honours_noreplace_and_exchange.sh"));
    });
}

#[test]
fn a_reused_inode_number_is_a_new_file() {
    in_every_mode(|scratch| {
        scratch.mount("").py(r#"
            for cycle in range(30):
                write("f", b"%d" % cycle)
                same(read("f"), b"%d" % cycle)
                os.unlink("f")
                os.mkdir("f")
                same(os.listdir("f"), [])
                os.rmdir("f")
                os.symlink(f"target{cycle}", "f")
                same(os.readlink("f"), f"target{cycle}")
                os.unlink("f")
        "#);
    });
}

#[test]
fn fifos_and_sockets_work_within_the_mount() {
    in_every_mode(|scratch| {
        let mount = scratch.mount("");
        mount.sh(r#"
            mkfifo p
            chmod 600 p
            touch p
            contains "$(ls -l)" prw-------
            echo through >p &
            holds p through
        "#);
        mount.py(r#"
            import socket
            server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
            server.bind("socket")
            server.listen()
            client.connect("socket")
            client.send(b"ping")
            same(server.accept()[0].recv(4), b"ping")
            assert stat.S_ISSOCK(os.stat(f"{SRC}/socket").st_mode)
        "#);
    });
}
