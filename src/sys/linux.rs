//! The version of the running kernel, for what neither a capability nor a probe can tell.

/// The oldest series that `make test-kernels` runs on.
const OLDEST_TESTED: KernelVersion = KernelVersion(6, 1, 0);

/// What to tell the user if the running kernel is older than any that is tested.
pub fn warning() -> Option<String> {
    let running = KernelVersion::running();
    let risk = "links may not be contained and reads may be stale";
    (running < OLDEST_TESTED)
        .then(|| format!("Linux {running} is untested, so {risk}; use Linux {OLDEST_TESTED} or later"))
}

/// Major, minor and patch level. It is shown without the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
#[display("{_0}.{_1}")]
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
