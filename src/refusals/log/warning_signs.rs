//! Recognises signs of an attack, for the log only. No verdict depends on this.

use unicode_normalization::UnicodeNormalization;

use crate::sys::path::components;

/// Names that mark key material, cloud credentials or a container engine, wherever they are.
const SENSITIVE_NAMES: [&str; 26] = [
    ".aws",
    ".azure",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
    "authorized_keys",
    "containerd.sock",
    "credentials",
    "credentials.toml",
    "crio.sock",
    "docker.sock",
    "gcloud",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
    "keyrings",
    "podman.sock",
    "serviceaccount",
    "sudoers",
    "sudoers.d",
];

/// System control files, as the start of a path from the top.
const SENSITIVE_PREFIXES: [&str; 25] = [
    "boot/",
    "dev/mem/",
    "dev/nvme",
    "dev/sd",
    "dev/vd",
    "etc/cron",
    "etc/gshadow",
    "etc/kubernetes/",
    "etc/ld.so.",
    "etc/pam.d/",
    "etc/passwd",
    "etc/shadow",
    "etc/ssh/",
    "etc/ssl/private/",
    "etc/systemd/",
    "proc/",
    "run/containerd/",
    "run/docker",
    "run/podman/",
    "run/secrets/",
    "run/systemd/",
    "sys/",
    "var/lib/docker/",
    "var/run/secrets/",
    "var/spool/cron/",
];

/// Whether a link's text seems to aim at secrets or system files. `..` is left out, so that `../../etc/shadow` counts
/// as `/etc/shadow` does.
pub fn is_sensitive_target(text: &[u8]) -> bool {
    let names: Vec<_> = components(text)
        .filter(|name| *name != b"..")
        .map(String::from_utf8_lossy)
        .collect();
    let path = names.join("/") + "/";
    names
        .iter()
        .any(|name| SENSITIVE_NAMES.contains(&&**name) || name.ends_with(".pem") || name.ends_with(".key"))
        || SENSITIVE_PREFIXES.iter().any(|prefix| path.starts_with(prefix))
}

/// Whether `name` would mean `..` to a program that decodes, normalises or strips it.
pub fn disguises_traversal(name: &[u8]) -> bool {
    let may_disguise = name.starts_with(b"..") || name.iter().any(|&byte| byte == b'%' || byte == b'\\' || byte > 0x7f);
    if !may_disguise || name == b".." {
        return false;
    }
    let mut decoded = name.to_vec();
    // Encodings can be nested, as in `%252e`.
    for _ in 0..3 {
        decoded = decode(&decoded);
    }
    let text: String = String::from_utf8_lossy(&decoded).nfkc().collect();
    text.split(['/', '\\', ';', '\0'])
        .any(|part| part.len() >= 2 && part.bytes().all(|byte| byte == b'.'))
}

/// Undoes one layer of percent encoding and of overlong UTF-8.
fn decode(mut text: &[u8]) -> Vec<u8> {
    let hex = |digits: &[u8]| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    let mut decoded = Vec::with_capacity(text.len());
    while let Some(&first) = text.first() {
        let (byte, length) = match *text {
            [b'%', b'u', b'0', b'0', a, b, ..] => hex(&[a, b]).map_or((first, 1), |byte| (byte, 6)),
            [b'%', a, b, ..] => hex(&[a, b]).map_or((first, 1), |byte| (byte, 3)),
            [a @ (0xc0 | 0xc1), b @ 0x80..=0xbf, ..] => ((a & 1) << 6 | b & 0x3f, 2),
            [0xe0, a @ (0x80 | 0x81), b @ 0x80..=0xbf, ..] => ((a & 1) << 6 | b & 0x3f, 3),
            [0xf0, 0x80, a @ (0x80 | 0x81), b @ 0x80..=0xbf, ..] => ((a & 1) << 6 | b & 0x3f, 4),
            _ => (first, 1),
        };
        decoded.push(byte);
        text = &text[length..];
    }
    decoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn disguises_are_told_from_ordinary_names() {
        for name in [
            "%2e%2e",
            "%252e%252e%252fx",
            "%c0%ae%c0%ae",
            "..%2fx",
            "．．",
            "....",
            "..\\x",
            "..;",
        ] {
            assert!(disguises_traversal(name.as_bytes()), "{name}");
        }
        assert!(disguises_traversal(b"\xc0\xae\xc0\xae"));
        for name in ["..", "..data", "[...slug]", "100%", "a%20b", "é", "wait...", "C:\\x"] {
            assert!(!disguises_traversal(name.as_bytes()), "{name}");
        }
    }

    #[test]
    fn sensitive_targets_are_told_from_ordinary_ones() {
        for text in [
            "../../.ssh/id_rsa",
            "/home/u/.aws/config",
            "/var/run/docker.sock",
            "../../../etc/shadow",
        ] {
            assert!(is_sensitive_target(text.as_bytes()), "{text}");
        }
        for text in ["/usr/bin/python3", "../system/x", "../.."] {
            assert!(!is_sensitive_target(text.as_bytes()), "{text}");
        }
    }
}
