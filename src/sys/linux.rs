//! The version of the running kernel, for what neither a capability nor a probe can tell.

/// Major, minor and patch level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelVersion(pub u32, pub u32, pub u32);

impl KernelVersion {
    pub fn running() -> Self {
        Self::parse(&rustix::system::uname().release().to_string_lossy())
    }

    /// Reads the start of a release such as `6.12.9+deb12-amd64`. A number that is missing counts as 0.
    pub fn parse(release: &str) -> Self {
        let dotted = release
            .split(|letter: char| !letter.is_ascii_digit() && letter != '.')
            .next();
        let mut numbers = dotted.unwrap_or_default().split('.');
        let mut next = || numbers.next().and_then(|number| number.parse().ok()).unwrap_or(0);
        Self(next(), next(), next())
    }
}
