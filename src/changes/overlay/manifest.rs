//! `overlay.json`, which says what an overlay directory was made for. The names of the fields here are part of format 1.

use serde::{Deserialize, Serialize};

use super::layers::OverlayXattrs;
use crate::changes::store::{RootIdentity, Store, StoredPath};
use crate::contain::door::Root;
use crate::rules::RuleSet;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;
use crate::sys::storage::{FormatError, parse_versioned};

pub const MANIFEST: &str = "overlay.json";
const FORMAT: u32 = 1;
const MAX_MANIFEST: u64 = 16 << 20;
const SECOND: i64 = 1_000_000_000;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub root: StoredPath,
    /// By this the root is known again after a rename. The first release did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    root_inode: Option<StoredIdentity>,
    /// The namespace of the extended attributes in which overlayfs keeps its notes on the upper layer.
    #[serde(rename = "marks")]
    pub xattrs: OverlayXattrs,
    #[serde(flatten)]
    pub terms: Terms,
}

/// How this format spells a [`RootIdentity`].
#[derive(Clone, Copy, Serialize, Deserialize)]
struct StoredIdentity {
    number: u64,
    /// Seconds and nanoseconds.
    born: (i64, i64),
}

/// What the latest mount was given.
#[derive(Default, Serialize, Deserialize)]
pub struct Terms {
    pub rules: RuleSet,
    /// The daemon's own files inside the root, relative to it.
    pub own_files: Vec<StoredPath>,
    /// Only ever shown as a hint: nothing in the directory can widen what `apply` allows.
    pub allow_link_to: Vec<StoredPath>,
}

impl Manifest {
    pub fn new(root: &Root, xattrs: OverlayXattrs, terms: Terms) -> Self {
        let identity = RootIdentity::by_birth(root);
        Self {
            format: FORMAT,
            root: StoredPath(root.path().into()),
            root_inode: identity.birth.map(|birth| StoredIdentity {
                number: identity.inode,
                born: (birth / SECOND, birth % SECOND),
            }),
            xattrs,
            terms,
        }
    }

    /// `None` if `store` has none.
    pub fn read(store: &Store) -> Outcome<Option<Self>> {
        let shown = Escaped::path(store.path());
        let what = format!("{shown} is not a usable overlay directory: {MANIFEST}");
        let Some(text) = store.read(MANIFEST, MAX_MANIFEST).or_bad_input(&what)? else {
            return Ok(None);
        };
        parse_versioned(&text, FORMAT).map(Some).map_err(|error| match error {
            FormatError::Unknown(format) => {
                Failure::bad_input(format!("{shown} has format {format}, and this version reads {FORMAT}"))
                    .remedy("use the version of rootbound that made it")
            }
            FormatError::Damaged(error) => {
                Failure::bad_input(format!("{what}: {}", Escaped(error.to_string().as_bytes())))
            }
        })
    }

    fn identity(&self) -> Option<RootIdentity> {
        let StoredIdentity { number, born } = self.root_inode?;
        let birth = born.0.saturating_mul(SECOND).saturating_add(born.1);
        Some(RootIdentity::recorded(number, Some(birth)))
    }

    /// Whether `root` is at the recorded path, or is the directory that was there.
    pub fn is_for(&self, root: &Root) -> bool {
        self.root.0 == root.path()
            || self
                .identity()
                .is_some_and(|it| it.is_surely(&RootIdentity::by_birth(root)))
    }

    /// Whether `root` is known to be another directory than the recorded one. Without birth times that cannot be told.
    pub fn is_replaced_by(&self, root: &Root) -> bool {
        let now = RootIdentity::of(root);
        now.birth.is_some() && self.identity().is_some_and(|recorded| !recorded.may_be(&now))
    }

    /// Whether a mount under `other` must record that first. It can do without a new `root_inode`.
    pub fn differs_from(&self, other: &Self) -> bool {
        let binding = |manifest: &Self| serde_json::to_value((&manifest.root, &manifest.terms)).ok();
        binding(self) != binding(other)
    }
}
