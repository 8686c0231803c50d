//! Names that nobody can guess.

use rustix::rand::{GetRandomFlags, getrandom};

/// `BYTES` random bytes, as twice as many hexadecimal digits.
pub fn random_hex<const BYTES: usize>() -> rustix::io::Result<String> {
    let mut random = [0; BYTES];
    getrandom(&mut random, GetRandomFlags::empty())?;
    Ok(random.map(|byte| format!("{byte:02x}")).concat())
}
