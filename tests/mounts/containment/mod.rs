//! The three promises, one small input at a time. `races` tests them under concurrency.

mod boundary;
mod existing_links;
mod late_listing;
mod lifts;
mod link_options;
mod new_links;
mod open_writer;
mod privileged_files;
mod second_walls;
mod shared_roots;
mod unfinished_renames;
