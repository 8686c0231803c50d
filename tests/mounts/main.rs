//! Black-box tests: the built binary, real mounts and real tools. They need root; `make test` arranges that.

pub mod support;

mod containment;
mod link_properties;
mod races;
