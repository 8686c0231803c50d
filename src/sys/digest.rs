//! SHA-256, in hexadecimal.

use std::os::fd::AsFd;

use gix_hash::{Kind, hasher};
use rustix::io::{Errno, Result};

use super::backing::read_at;

const BLOCK: usize = 1 << 16;

pub fn sha256(bytes: &[u8]) -> String {
    let mut digest = hasher(Kind::Sha256);
    digest.update(bytes);
    digest.try_finalize().map(|id| id.to_string()).unwrap_or_default()
}

/// Of the first `size` bytes of `file`.
pub fn sha256_of_file(file: impl AsFd, size: u64) -> Result<String> {
    let mut digest = hasher(Kind::Sha256);
    let mut buffer = vec![0; size.min(BLOCK as u64) as usize];
    for offset in (0..size).step_by(BLOCK) {
        let count = read_at(&file, &mut buffer, offset)?;
        digest.update(&buffer[..count]);
    }
    Ok(digest.try_finalize().map_err(|_| Errno::IO)?.to_string())
}
