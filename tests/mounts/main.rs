//! Black-box tests: the built binary, real mounts and real tools. They need root; `make test` arranges that.

pub mod support;

mod check;
mod containment;
mod lifecycle;
mod link_properties;
mod races;
mod status;
