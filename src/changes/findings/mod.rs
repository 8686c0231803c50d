//! The hazards that no mount can prevent, and that are therefore named until they are resolved: a secret that git would
//! commit, and a guarded file of which a ref or an index has an unreviewed version.
//!
//! ```text
//! watch    finds what a run, an `undo` or an `apply` has exposed, also after a kill
//! exposed  remembers those secrets, and the root's repositories
//! in_git   the unreviewed versions in all of those     refs  the same for one repository
//! review   shows and accepts them                      wording  says it in a line or two
//! ```
//!
//! A caller may have written all that is read here, so it is read in a child process with limits. The calling process must
//! have one thread. Nothing here changes a root, except that `marks` brings the host's indexes up to date.

mod exposed;
mod in_git;
mod refs;
mod review;
mod watch;
mod wording;

pub use exposed::still_exposed;
pub use in_git::{GitReview, Search, Unreviewed};
pub use watch::Watch;
pub use wording::{how_to_review, in_short};

use crate::contain::door::Root;
use crate::rules::RootConfig;
use crate::rules::scan::{Finding, cannot_tell};

/// All of them for `root`.
pub fn lasting(root: &Root, config: &RootConfig, search: Search) -> Vec<Finding> {
    let mut findings = still_exposed(root.path());
    match GitReview::new(root, config) {
        Ok(review) => findings.extend(review.findings(search)),
        Err(failure) => findings.push(cannot_tell(&failure.message)),
    }
    findings
}
