//! The mount behaves like a local disk.

mod data;
mod directories;
mod locks;
mod metadata;
mod names;
mod page_cache;
