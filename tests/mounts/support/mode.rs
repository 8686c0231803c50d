//! The ways to mount that every promise must hold in.

use super::{Scratch, setting};

/// The uid and gid of the ordinary user.
pub const USER_ID: u32 = 65534;

/// A value of `--cache`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// Long-lived answers, invalidated by the watcher.
    Auto,
    /// Every answer comes from the backing store.
    None,
    /// Host edits need not show, and locks are local to the mount.
    Exclusive,
}

/// Who mounts and works, and with which flags.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    /// Whether the daemon and the scripts run as the ordinary user instead of root.
    pub user: bool,
    /// The cache mode.
    pub cache: Cache,
    /// Whether each mount has an overlay, beside its mount point.
    pub overlay: bool,
    /// More flags for every mount, as shell words: they may use `$SCRATCH`.
    pub flags: &'static str,
}

impl Mode {
    /// Root, with the default flags.
    pub const ROOT: Self = Self {
        user: false,
        cache: Cache::Auto,
        overlay: false,
        flags: "",
    };
    /// The ordinary user, with the default flags.
    pub const USER: Self = Self {
        user: true,
        ..Self::ROOT
    };

    /// Whether the host and the mount see each other's edits and locks.
    pub fn is_coherent(&self) -> bool {
        self.cache != Cache::Exclusive
    }

    pub(super) fn mount_flags(&self) -> String {
        let cache = match self.cache {
            Cache::Auto => "",
            Cache::None => "--cache none",
            Cache::Exclusive => "--cache exclusive",
        };
        let overlay = if self.overlay {
            r#"--overlay "$MNT.overlay""#
        } else {
            ""
        };
        format!("{cache} {overlay} {}", self.flags)
    }
}

/// Every mode without an overlay.
pub const MODES: &[Mode] = &[
    Mode::ROOT,
    Mode {
        cache: Cache::None,
        ..Mode::ROOT
    },
    Mode {
        cache: Cache::Exclusive,
        ..Mode::ROOT
    },
    Mode::USER,
    Mode {
        cache: Cache::None,
        ..Mode::USER
    },
    Mode {
        cache: Cache::Exclusive,
        ..Mode::USER
    },
];

/// The modes with an overlay.
const OVERLAY_MODES: &[Mode] = &[
    Mode {
        overlay: true,
        ..Mode::ROOT
    },
    Mode {
        overlay: true,
        ..Mode::USER
    },
];

/// Runs `test` with a fresh scratch directory in each of [`MODES`].
pub fn in_every_mode(test: impl FnMut(&Scratch)) {
    in_modes(|_| true, test);
}

/// Runs `test` in each mode where host edits are promised to show.
pub fn in_coherent_modes(test: impl FnMut(&Scratch)) {
    in_modes(Mode::is_coherent, test);
}

/// Runs `test` in each mode that `wanted` accepts. With `ROOTBOUND_ALL_CACHES=0`, only in those of the first cache mode.
pub fn in_modes(wanted: impl Fn(&Mode) -> bool, mut test: impl FnMut(&Scratch)) {
    let mut modes: Vec<_> = MODES.iter().copied().filter(wanted).collect();
    assert!(!modes.is_empty(), "no mode was selected");
    if setting("ROOTBOUND_ALL_CACHES", 1) == 0 {
        let first = modes[0].cache;
        modes.retain(|mode| mode.cache == first);
    }
    for mode in modes {
        test(&Scratch::new(mode));
    }
}

/// Like [`in_every_mode`], and with an overlay too. The mount's changes are then in `$STORE`, and not in `$SRC`.
pub fn with_and_without_overlay(test: impl FnMut(&Scratch)) {
    with_and_without_overlay_in(|_| true, test);
}

/// The same for the modes that `wanted` accepts.
pub fn with_and_without_overlay_in(wanted: impl Fn(&Mode) -> bool, mut test: impl FnMut(&Scratch)) {
    in_modes(&wanted, &mut test);
    OVERLAY_MODES
        .iter()
        .copied()
        .filter(wanted)
        .for_each(|mode| test(&Scratch::new(mode)));
}
