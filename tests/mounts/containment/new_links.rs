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
        scratch
            .mount("")
            .sh(include_str!("new_links/contained_targets_are_kept_byte_for_byte.sh"));
    });
}

#[test]
fn absolute_targets_inside_the_root_are_stored_by_its_path_and_served_as_relative() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").sh(include_str!(
            "new_links/absolute_targets_inside_the_root_are_stored_by_its_path_and_served_as_relative.sh"
        ));
    });
}

#[test]
fn an_interior_dotdot_is_resolved_before_it_is_stored() {
    with_and_without_overlay(|scratch| {
        scratch.mount("").sh(include_str!(
            "new_links/an_interior_dotdot_is_resolved_before_it_is_stored.sh"
        ));
    });
}

#[test]
fn odd_names_are_ordinary_names_and_targets() {
    with_and_without_overlay(|scratch| {
        scratch
            .mount("")
            .py(include_str!("new_links/odd_names_are_ordinary_names_and_targets.py"));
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
        scratch.mount("--alias /workspace").sh(include_str!(
            "new_links/an_absolute_link_keeps_its_target_when_it_is_moved.sh"
        ));
    });
}

#[test]
fn a_sandbox_reads_an_absolute_link_back_as_written() {
    if !have("bwrap") {
        return;
    }
    for mode in [Mode::ROOT, Mode::USER] {
        for overlay in ["", "../out/overlay"] {
            let scratch = Scratch::new(mode);
            scratch.export("OVERLAY", overlay);
            scratch.host(include_str!(
                "new_links/a_sandbox_reads_an_absolute_link_back_as_written.sh"
            ));
        }
    }
}
