//! Changes that wait for the user or can be taken back.

pub mod diff;
pub mod exposed;
pub mod hold;
pub mod landing;
pub mod overlay;
pub mod store;
pub mod trees;
pub mod undo;
