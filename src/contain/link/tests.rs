use super::*;

/// A root at `/home/ws` that holds the given links, and may link to `/usr/bin/python3`.
struct Links(&'static [(&'static str, &'static str)]);

impl World for Links {
    fn link_at(&self, path: &RelPath) -> Option<Vec<u8>> {
        let link = self.0.iter().find(|(at, _)| at.as_bytes() == path.bytes());
        link.map(|(_, text)| text.as_bytes().to_vec())
    }

    fn allows(&self, target: &RelPath) -> bool {
        target.bytes() == b"usr/bin/python3"
    }
}

fn path(text: &str) -> RelPath {
    RelPath::parse(text.as_bytes()).unwrap()
}

fn stored(dir: &str, text: &str) -> Option<String> {
    let world = Links(&[
        ("esc", "/etc"),
        ("deep", "a/b/c"),
        ("py", "/usr/bin/python3"),
        ("loop", "loop"),
    ]);
    let scope = Scope {
        root: path("home/ws"),
        aliases: vec![path("workspace")],
        peers: vec![path("home/lib")],
        root_is_mount: false,
    };
    let verdict = scope.judge_new(&path(dir), text.as_bytes(), &world);
    verdict.text().map(|text| String::from_utf8(text.to_vec()).unwrap())
}

#[test]
fn shaped_links_are_kept_byte_for_byte() {
    for text in [
        "f",
        "../f",
        ".././/f/",
        "./../..",
        "missing/x",
        "../../py",
        "../../loop",
        "...",
        "..data",
    ] {
        assert_eq!(stored("a/b", text).as_deref(), Some(text));
    }
}

#[test]
fn absolute_and_roundabout_links_are_rewritten() {
    for (dir, text, rewritten) in [
        ("a/b", "/home/ws/a/f", "../f"),
        ("a", "/workspace", ".."),
        ("a", "/workspace//a/.", "."),
        ("", "deep/../x", "a/b/x"),
        ("", "a/../deep/f", "deep/f"),
        ("a", "../../lib/x", "/home/lib/x"),
    ] {
        assert_eq!(stored(dir, text).as_deref(), Some(rewritten), "{text}");
    }
}

#[test]
fn links_that_lead_out_are_refused() {
    for text in [
        "..",
        "../ws/f",
        "../ws-old/f",
        "/home/ws-old/f",
        "/home/ws/../ws/f",
        "esc/passwd",
        "esc/..",
        "a/../..",
        "py/x",
        "py/..",
        "loop/..",
        "/usr/bin/../bin/python3",
        "../../usr/bin/python3",
        "/home/lib/../x",
    ] {
        assert_eq!(stored("", text), None, "{text}");
    }
}

#[test]
fn a_move_may_not_change_where_a_link_leads_outside() {
    assert!(move_escapes(b"../../x", 2, 1));
    assert!(move_escapes(b"a/../../../x", 2, 1));
    assert!(move_escapes(b"../../../x", 1, 2));
    assert!(!move_escapes(b"../../../x", 1, 1));
    assert!(!move_escapes(b"../../x", 1, 2));
    assert!(!move_escapes(b"/etc/passwd", 2, 0));
}
