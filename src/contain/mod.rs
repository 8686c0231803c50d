//! All that containment rests on.

pub mod door;
pub mod hard_links;
pub mod link;
pub mod tree;
