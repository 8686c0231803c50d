//! The Docker volume plugin.
