//! Closes what namespaces leave open: the terminal's input queue, the kernel's keyrings, the host's abstract sockets,
//! and signals to the rest of the process group.

use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetError, Scope};
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
use seccompiler::sock_filter;

use crate::sys::failure::{Context, Failure, Outcome};

/// One way to make system calls. A 64-bit process can use those of 32-bit programs too.
struct Abi {
    /// Its `AUDIT_ARCH_` value.
    architecture: u32,
    ioctl: &'static [u32],
    /// `add_key`, `request_key` and `keyctl`.
    keyrings: &'static [u32],
}

const ABIS: &[Abi] = if cfg!(any(target_arch = "x86_64", target_arch = "x86")) {
    // The x32 ABI shares the architecture value of x86-64, and sets this bit in the numbers of its calls.
    const X32: u32 = 0x4000_0000;
    &[
        Abi {
            architecture: 0xc000_003e,
            ioctl: &[16, 514, X32 | 16, X32 | 514],
            keyrings: &[248, 249, 250, X32 | 248, X32 | 249, X32 | 250],
        },
        Abi {
            architecture: 0x4000_0003,
            ioctl: &[54],
            keyrings: &[286, 287, 288],
        },
    ]
} else if cfg!(any(target_arch = "aarch64", target_arch = "arm")) {
    &[
        Abi {
            architecture: 0xc000_00b7,
            ioctl: &[29],
            keyrings: &[217, 218, 219],
        },
        Abi {
            architecture: 0x4000_0028,
            ioctl: &[54],
            keyrings: &[309, 310, 311],
        },
    ]
} else {
    &[]
};

/// Offsets in `struct seccomp_data`. The kernel ignores the upper half of an ioctl's request, so this does too.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const REQUEST_LOWER_HALF: u32 = 24;

/// The requests that put input into a terminal. The user's shell would run that input after the sandbox has ended.
const TYPING: [u32; 2] = [libc::TIOCSTI as u32, libc::TIOCLINUX as u32];

/// Installs a seccomp filter, which the command inherits. It refuses the [`TYPING`] requests and the keyring calls.
pub fn filter_system_calls() -> Outcome {
    if ABIS.is_empty() {
        return Err(Failure::failed(
            "the sandbox has no system call filter for this kind of processor",
        ));
    }
    let fail_with = |errno: i32| vec![verdict(libc::SECCOMP_RET_ERRNO | errno as u32)];
    let allow = || vec![verdict(libc::SECCOMP_RET_ALLOW)];
    let ioctl = [
        vec![load(REQUEST_LOWER_HALF)],
        when(&TYPING, &fail_with(libc::EPERM)),
        allow(),
    ]
    .concat();
    let mut program = vec![load(ARCHITECTURE)];
    for abi in ABIS {
        let calls = [
            vec![load(NUMBER)],
            when(abi.ioctl, &ioctl),
            when(abi.keyrings, &fail_with(libc::ENOSYS)),
            allow(),
        ];
        program.extend(when(&[abi.architecture], &calls.concat()));
    }
    // In an ABI that is not listed the same calls have other numbers, and would get past the filter.
    program.push(verdict(libc::SECCOMP_RET_KILL_PROCESS));
    seccompiler::apply_filter(&program).or_failed("cannot filter system calls")
}

/// Whether the kernel has Landlock's scopes.
pub fn can_scope() -> bool {
    scopes().is_ok()
}

/// Keeps this process and its children from the abstract sockets and the processes of everyone else, where the
/// kernel can.
pub fn scope() -> Outcome {
    let Ok(ruleset) = scopes() else { return Ok(()) };
    let restricted = ruleset.create().and_then(|ruleset| ruleset.restrict_self());
    restricted.map(drop).or_failed("cannot apply Landlock")
}

fn scopes() -> Result<Ruleset, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .scope(Scope::AbstractUnixSocket | Scope::Signal)
}

/// Runs `block`, which must end in a verdict, if the value loaded last is one of `values`.
fn when(values: &[u32], block: &[sock_filter]) -> Vec<sock_filter> {
    // Jumps count the instructions to skip. A match skips the later tests, and so lands on the block. A mismatch goes
    // on to the next test, or after the last one skips the block.
    let test = |(index, &k)| {
        let later = (values.len() - 1 - index) as u8;
        let on_mismatch = if later == 0 { block.len() as u8 } else { 0 };
        instruction(BPF_JMP | BPF_JEQ | BPF_K, k, later, on_mismatch)
    };
    let tests = values.iter().enumerate().map(test);
    tests.chain(block.iter().cloned()).collect()
}

fn load(offset: u32) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
}

fn verdict(action: u32) -> sock_filter {
    instruction(BPF_RET | BPF_K, action, 0, 0)
}

/// `k` is the operand. A jump skips `jt` instructions if its test is true, and `jf` if it is false.
fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    let code = code as u16;
    sock_filter { code, jt, jf, k }
}
