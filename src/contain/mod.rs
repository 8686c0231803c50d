//! All that containment rests on. It keeps three promises against the mount's callers:
//!
//! 1. The daemon opens and changes only what is beneath the root, or in the store of held changes. What the kernel has
//!    in use stays usable wherever it goes, and the root's ancestors are opened as locks. A file that has a name outside
//!    too is copied before it is changed.
//! 2. No served link leads out of the mount, except to a target or another root that whoever mounted it has allowed.
//! 3. No link that is made or moved comes to lead out by its own text, with the same exception. No device, setuid or
//!    setgid regular file or capability is made. One that the host made may be moved, but gets no further name and no
//!    wider mode.
//!
//! | Part | Job | Main types |
//! | --- | --- | --- |
//! | [`door`] | authorizes each request, and makes its system calls | `Access`, `Dir`, `Object`, `Writer` |
//! | [`tree`] | the nodes that the kernel holds, and how near the root each may move; pure data | `Tree`, `NodeId` |
//! | [`link`] | decides which text a symlink may have; pure | `Scope`, `Verdict` |
//! | [`hard_links`] | copies a file that has a name outside the root | `HardLinks` |
//!
//! It uses only `sys` and `refusals`, and takes this much on trust:
//!
//! - The types of `sys` do what their names say: a `Name` or a `RelPath` holds no `..`, and a call on a descriptor acts
//!   only on its object. `Stat::is_setid` is true for a regular file with either bit.
//! - The kernel checks the caller's permissions, and the mount is `nosuid,nodev`. It runs one rename between directories
//!   at a time, moves the dentry once that has succeeded, and forgets a node only when no walk holds it.
//! - `fs` names the node that the request names, with a descriptor of that same node. It says `Target::InUse` and
//!   `Open::Late` only when they are true, and obeys `Served::cacheable`.
//! - The door's `Limits` are true, and its hooks keep their contracts.
//! - A directory has one depth: callers do not see the mount through a bind mount of a part of it, and with
//!   `--cross-mounts` the host binds no part of the root into the root.
//!
//! No check can stop the host. It may move, replace or add anything between a check and the system call that follows.
//! For a rename, that gap includes the scan of what moves. Promise 2 holds all the same.
//!
//! To *pin* is to hold an `O_PATH` descriptor. To *serve* a node is to tell the kernel of it. A *retired* node is served
//! no more. A *volatile* link is one whose verdict depends on more than its own text.

pub mod door;
pub mod hard_links;
pub mod link;
pub mod tree;
