//! Runs a command under bubblewrap.
