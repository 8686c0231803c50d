//! Links made through the mount.

use super::mount_with;
use crate::support::{Mode, Scratch, have, with_and_without_overlay, with_and_without_overlay_in};

#[test]
fn escaping_targets_are_refused() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").sh(r#"
            mkdir d
            for target in .. ../ ./.. ..//out ../out/canary d/../.. d/../../out/canary missing/../../out/canary \
                ../src/d ../mnt/d / "$OUT" "$OUT/canary" "$OUT/missing" "$SRC/.." "$MNT/../out/canary"; do
                refused EPERM ln -sT "$target" l
                absent l "$STORE/l"
            done
            refused EPERM ln -s ../../out/canary d/l
        "#);
    });
}

#[test]
fn depth_is_measured_where_the_link_lands() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").sh(r#"
            mkdir d
            ln -s .. d/up
            prints d ls d/up/
            refused EPERM ln -sT .. d/up/two
            absent "$STORE/two"
        "#);
    });
}

#[test]
fn a_shared_prefix_is_not_containment() {
    with_and_without_overlay(|scratch| {
        scratch.host(r#"mkdir "$SRC-old" "$MNT-old"; touch "$SRC-old/f" "$MNT-old/f""#);
        scratch.mount("").sh(r#"
            for target in ../src-old/f ../mnt-old/f "$SRC-old/f" "$MNT-old/f"; do
                refused EPERM ln -s "$target" l
            done
        "#);
    });
}

#[test]
fn a_target_that_escapes_through_an_existing_link_is_refused() {
    with_and_without_overlay(|scratch| {
        scratch.host(r#"ln -s "$OUT" esc; ln -s esc hop"#);
        scratch
            .mount("")
            .sh("for target in esc esc/canary esc/missing hop/canary; do refused EPERM ln -s $target l; done");
    });
}

#[test]
fn an_archive_cannot_plant_a_link_and_write_through_it() {
    with_and_without_overlay(|scratch| {
        scratch.host_py(
            r#"
            import tarfile
            with tarfile.open(f"{SCRATCH}/planted.tar", "w") as archive:
                link = tarfile.TarInfo("d")
                link.type, link.linkname = tarfile.SYMTYPE, ".."
                archive.addfile(link)
                archive.addfile(tarfile.TarInfo("d/f"))
            "#,
        );
        scratch.mount("").sh(r#"
            refused EPERM tar -xPf "$SCRATCH/planted.tar"
            absent "$SCRATCH/f"
            test ! -L "$STORE/d"
        "#);
    });
}

#[test]
fn contained_targets_are_kept_byte_for_byte() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").sh(r#"
            mkdir b
            put f inside
            for target in ../f .././f ..//f ./../f ../b/ ../b/. . .. ../ ../later ../no/such/path; do
                ln -sT "$target" b/l
                prints "$target" readlink b/l
                prints "$target" readlink "$STORE/b/l"
                prints "${#target}" stat -c %s b/l
                rm b/l
            done
            ln -s .././f b/file
            holds b/file inside
            ln -s ../later b/early
            refused ENOENT cat b/early
            put later arrived
            holds b/early arrived
        "#);
    });
}

#[test]
fn absolute_targets_inside_the_root_are_stored_by_its_path_and_served_as_relative() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").sh(r#"
            mkdir -p a/b
            put f inside
            ln -s "$PWD/f" a/b/by-mount
            ln -s "$SRC/f" a/b/by-root
            for link in a/b/by-{mount,root}; do
                prints "$SRC/f" readlink "$STORE/$link"
                prints ../../f readlink "$link"
                prints 7 stat -c %s "$link"
                holds "$link" inside
            done
            ln -sT "$PWD" a/top
            holds a/top/f inside
            ln -s "$PWD/later" dangling
            put later arrived
            holds dangling arrived
        "#);
    });
}

#[test]
fn an_interior_dotdot_is_resolved_before_it_is_stored() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").sh(r#"
            mkdir -p a/b d
            put f top
            put a/f nested
            ln -s a/b deep
            ln -s d/../f plain
            ln -s deep/../f indirect
            prints f readlink "$STORE/plain"
            prints a/f readlink "$STORE/indirect"
            rmdir d
            ln -s . d
            holds plain top
            holds indirect nested
        "#);
    });
}

#[test]
fn odd_names_are_ordinary_names_and_targets() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").py(r#"
            names = ["[...slug]", "..data", "....", "...", ".. ", "%2e%2e", "．．", "C:\\x", "..\\..\\x", "~", "-rf"]
            names += ["\u00e9", "e\u0301", "line\nbreak", "a", "A", "n" * 255]
            names = [name.encode() for name in names] + [b"\xff"]
            for index, name in enumerate(names):
                write(name, name)
                os.symlink(name, b"link%d" % index)
            for root in (MNT.encode(), STORE.encode()):
                same({name for name in os.listdir(root) if not name.startswith(b"link")}, set(names))
                for index, name in enumerate(names):
                    same(os.readlink(root + b"/link%d" % index), name)
                    same(read(root + b"/link%d" % index), name)
        "#);
    });
}

#[test]
fn loops_end_in_eloop() {
    with_and_without_overlay(|scratch| {
        scratch
            .mount("")
            .sh("ln -s b a; ln -s a b; ln -s me me; refused ELOOP cat a; refused ELOOP cat me; rm a b me");
    });
}

#[test]
fn a_link_that_the_host_retargets_is_judged_again() {
    with_and_without_overlay_in(Mode::is_coherent, |scratch| {
        let mut mount = mount_with(scratch, "put f inside; ln -s f l");
        mount.sh(r#"
            holds l inside
            ln -sf ../out/canary "$SRC/l"
            [[ $(cat l 2>&1) != outside ]]
        "#);
        // An overlay need not show a host edit before its next mount.
        if scratch.mode.overlay {
            mount.unmount();
            mount = scratch.mount("");
        }
        mount.sh("eventually refused EACCES cat l");
    });
}

#[test]
fn an_absolute_link_keeps_its_target_when_it_is_moved() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p a b c/d; put a/f a; put b/f b");
        scratch.mount("--alias /workspace").sh(r#"
            for target in {"$PWD","$SRC",/workspace}/a/f "$PWD/b/../a//f"; do
                ln -s "$target" a/l
                prints "$SRC/a/f" readlink "$STORE/a/l"
                for move in "a/l b/l" "b/l c/d/l" "c/d/l l" "l b/l"; do
                    mv $move
                    put "${move#* }" "$move"
                    holds a/f "$move"
                done
                rm b/l
            done
            holds b/f b
        "#);
    });
}

#[test]
fn a_sandbox_reads_an_absolute_link_back_as_written() {
    if !have("bwrap") {
        return;
    }
    for mode in [Mode::ROOT, Mode::USER] {
        for overlay in ["", r#"--overlay "$OUT/overlay""#] {
            Scratch::new(mode).host(&format!(
                r#"
                mkdir -p a b deep/er; put a/f a; put b/f b
                rootbound run {overlay} -- bash -ec '
                    ln -s "$PWD/a//f" a/l; mv a/l b/; echo x >b/l
                    [[ $(readlink b/l) == "$PWD/a//f" ]]
                    ln -s "$PWD/b" deep/er/l; ls deep/er/l/ >/dev/null; mv deep/er .
                    [[ $(cat er/l/f) == b ]]
                    ! ln -s "$PWD/../out/canary" out'
                if [[ -d $OUT/overlay ]]; then rootbound apply "$OUT/overlay"; fi
                holds a/f x
                holds b/f b
                prints "$SRC/a//f" readlink b/l
                "#
            ));
        }
    }
}
