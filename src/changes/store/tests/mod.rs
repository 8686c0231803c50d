mod digests;
mod location;
mod log;
mod store;
