use std::ffi::OsStr;

use fuser::{FopenFlags, INodeNo, TimeOrNow};
use rustix::fs::{Timespec, UTIME_NOW, UTIME_OMIT};

use super::convert;
use crate::contain::tree::NodeId;
use crate::fs::open::HandleId;
use crate::fs::ops::{Io, Opened};
use crate::fs::testing::*;

#[test]
fn a_time_survives_the_way_to_the_kernel_and_back_also_before_1970() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let time = Timespec {
            tv_sec: random.i64(-1 << 40..1 << 40),
            tv_nsec: random.i64(0..1_000_000_000),
        };
        let back = convert::timestamps(None, Some(TimeOrNow::SpecificTime(convert::time(time))));
        assert_eq!(back.unwrap().last_modification, time);
    }
}

#[test]
fn a_time_that_is_not_given_is_left_alone() {
    assert!(convert::timestamps(None, None).is_none());
    let times = convert::timestamps(Some(TimeOrNow::Now), None).unwrap();
    assert_eq!(
        (times.last_access.tv_nsec, times.last_modification.tv_nsec),
        (UTIME_NOW, UTIME_OMIT)
    );
}

#[test]
fn a_name_from_the_kernel_is_one_plain_name() {
    for name in ["", ".", "..", "a/b"] {
        assert!(convert::slot(INodeNo(1), OsStr::new(name)).is_err(), "{name:?}");
    }
    assert!(convert::slot(INodeNo(1), OsStr::new("...")).is_ok());
}

#[test]
fn the_root_shows_its_real_inode_number() {
    let fs = TestMirror::of(&[]);
    let attrs = fs.get_attrs(CALLER, NodeId::ROOT).unwrap();
    assert_eq!(convert::attr(&attrs).ino.0, attrs.stat.identity.ino);
}

#[test]
fn a_device_number_is_encoded_as_makedev_does() {
    let mut attrs = TestMirror::of(&["a"]).entry_of("a").attrs;
    for (major, minor) in [(1, 3), (259, 70_000), (4095, (1 << 20) - 1)] {
        attrs.stat.rdev = (major, minor);
        assert_eq!(u64::from(convert::attr(&attrs).rdev), rustix::fs::makedev(major, minor));
    }
}

#[test]
fn an_open_keeps_the_cached_pages_only_if_it_says_so() {
    let flags = |io, flush| {
        convert::open_flags(&Opened {
            handle: HandleId(1),
            io,
            flush,
        })
    };
    assert_eq!(flags(Io::Cached { keep: true }, true), FopenFlags::FOPEN_KEEP_CACHE);
    assert_eq!(flags(Io::Cached { keep: false }, false), FopenFlags::FOPEN_NOFLUSH);
    assert_eq!(flags(Io::Direct, true), FopenFlags::FOPEN_DIRECT_IO);
    assert!(flags(Io::Unused, true).contains(FopenFlags::FOPEN_KEEP_CACHE));
}
