//! Black-box tests: the built binary, real mounts and real tools. They need root; `make test` arranges that.

pub mod support;

mod check;
mod conformance;
mod containment;
mod identity;
mod lifecycle;
mod link_properties;
mod properties;
mod races;
mod semantics;
mod status;
mod tools;
