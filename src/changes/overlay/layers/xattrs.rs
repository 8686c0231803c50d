//! What overlayfs writes into an upper layer to say how it covers the lower one.

use std::ffi::OsStr;

use rustix::fs::{FileType, XattrFlags};
use rustix::io::{Errno, Result};
use serde::{Deserialize, Serialize};

use crate::contain::door::{Dir, Object, Writer};
use crate::sys::backing::Stat;
use crate::sys::path::{Name, RelPath};

/// The namespace of the attributes that overlayfs sets in the upper layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OverlayXattrs {
    User,
    /// Takes privilege, and allows redirects.
    Trusted,
}

impl OverlayXattrs {
    fn name(self, mark: &str) -> String {
        format!("{}.overlay.{mark}", if self == Self::User { "user" } else { "trusted" })
    }

    fn get(self, object: &Object, mark: &str) -> Result<Option<Vec<u8>>> {
        let mut value = [0; 4096];
        match object.get_xattr(OsStr::new(&self.name(mark)), &mut value) {
            Err(Errno::NODATA | Errno::OPNOTSUPP) => Ok(None),
            size => Ok(Some(value[..size?].to_vec())),
        }
    }

    /// Whether the filesystem of `object` can keep these attributes.
    pub fn are_supported(self, object: &Object) -> bool {
        object.get_xattr(OsStr::new(&self.name("opaque")), &mut [0; 8]) != Err(Errno::OPNOTSUPP)
    }

    pub fn set(self, object: &Object, mark: &str, value: &[u8]) -> Result<()> {
        Writer::on(object).set_xattr(OsStr::new(&self.name(mark)), value, XattrFlags::empty())
    }

    pub fn clear(self, object: &Object, mark: &str) -> Result<()> {
        if self.get(object, mark)?.is_none() {
            return Ok(());
        }
        Writer::on(object).remove_xattr(OsStr::new(&self.name(mark)))
    }

    /// The path in the real root of what shows through the upper directory `dir`, or `None` if nothing does. `name` is
    /// the name of `dir`, and `above` is the answer for its parent.
    pub fn lower_path(self, dir: &Dir, name: Name<'_>, above: Option<&RelPath>) -> Result<Option<RelPath>> {
        if self.get(dir.object(), "opaque")?.is_some_and(|value| value == b"y") {
            return Ok(None);
        }
        // Any user can set `user.*` attributes, so overlayfs follows no redirect among those.
        let redirect = match self {
            Self::Trusted => self.get(dir.object(), "redirect")?,
            Self::User => None,
        };
        // A redirect says where a renamed directory came from: a path from the top, or its old name in the same parent.
        match redirect.as_deref() {
            Some([b'/', path @ ..]) => RelPath::parse(path).map(Some),
            Some(old_name) => Name::new(old_name).map(|name| above.map(|above| above.join(name))),
            None => Ok(above.map(|above| above.join(name))),
        }
    }
}

impl Stat {
    /// Whether this, in an upper layer, stands for a deleted name.
    pub fn is_whiteout(&self) -> bool {
        self.file_type == FileType::CharacterDevice && self.rdev == (0, 0)
    }
}
