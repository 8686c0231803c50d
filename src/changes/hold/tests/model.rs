//! Random work in a holding mount, beside the same work in a plain directory.

use super::*;

const GUARDED: [&str; 3] = [SETTINGS, ".vscode/tasks.json", ".mcp.json"];
const ORDINARY: [&str; 2] = ["a", "b"];

#[test]
fn the_mount_behaves_as_a_plain_directory_and_the_hosts_guarded_files_never_change() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let files = [(SETTINGS, "host"), (".mcp.json", "host"), ("a", "host")];
        let [root, plain] = [&files[..], &files].map(root_with);
        let mount = Mount::of(&root);
        let paths = [&GUARDED[..], &ORDINARY].concat();
        for step in 0..40 {
            let [path, other] = [(); 2].map(|()| paths[random.usize(..paths.len())]);
            let at = |path| plain.path().join(path);
            let content = format!("step {step}");
            let (ours, theirs) = match random.u8(..3) {
                0 => (mount.door.unlink(path), fs::remove_file(at(path))),
                1 if path != other => (mount.door.rename(path, other), fs::rename(at(path), at(other))),
                _ => (mount.door.write(path, &content), fs::write(at(path), &content)),
            };
            let context = format!("seed {seed}, step {step}");
            assert_eq!(
                errno_of(ours),
                theirs.err().and_then(|it| Errno::from_io_error(&it)),
                "{context}"
            );
            for path in &paths {
                assert_eq!(mount.read(path), plain.read(path), "{path} at {context}");
            }
            assert_eq!(mount.list(".vscode"), names_on_host(&plain, ".vscode"), "{context}");
        }
        let on_host = GUARDED.map(|path| root.read(path));
        assert_eq!(on_host, [Some("host".into()), None, Some("host".into())]);
        assert_eq!(
            ORDINARY.map(|path| root.read(path)),
            ORDINARY.map(|path| plain.read(path))
        );
        let differing = GUARDED.iter().filter(|path| plain.read(path) != root.read(path));
        assert_eq!(mount.waiting().len(), differing.count(), "seed {seed}");
    }
}
