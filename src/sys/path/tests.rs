use super::{Name, RelPath};

#[test]
fn only_single_plain_components_are_names() {
    for bad in ["", ".", "..", "a/b", "/", "a\0"] {
        assert!(Name::new(bad.as_bytes()).is_err(), "{bad:?}");
    }
    for good in ["...", "..data", "%2e%2e", "C:\\x", "a\nb"] {
        assert!(Name::new(good.as_bytes()).is_ok(), "{good:?}");
    }
}

#[test]
fn a_shared_prefix_is_not_ancestry() {
    let path = |text: &str| RelPath::parse(text.as_bytes()).unwrap();
    assert!(path("ws/./a//").starts_with(&path("ws")));
    assert!(!path("ws-old/a").starts_with(&path("ws")));
    assert!(RelPath::parse(b"a/../b").is_err());
}

#[test]
fn a_long_path_is_cut_between_names() {
    let path = RelPath::parse(b"one/two/three/four").unwrap();
    let chunks: Vec<_> = path.chunks(5).map(|chunk| chunk.bytes().to_vec()).collect();
    assert_eq!(chunks, [&b"one/two"[..], b"three", b"four"]);
    assert_eq!(RelPath::default().chunks(5).count(), 0);
}
