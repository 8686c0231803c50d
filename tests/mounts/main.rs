//! Black-box tests: the built binary, real mounts and real tools. They need root; `make test` arranges that.

pub mod support;

mod agents;
mod caching;
mod check;
mod conformance;
mod containment;
mod events;
mod exposed_secrets;
mod fallbacks;
mod faults;
mod forged_index;
mod frontends;
mod guard;
mod hold;
mod identity;
mod lifecycle;
mod limits;
mod link_properties;
mod log_faults;
mod network;
mod overlay;
mod properties;
mod races;
mod readahead;
mod released;
mod rules;
mod sandbox;
mod semantics;
mod sharing;
mod status;
mod tools;
mod undo;
mod warming;
