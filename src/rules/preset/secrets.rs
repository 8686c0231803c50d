//! The names of files that usually hold secrets.

pub const EXAMPLE_WORDS: [&str; 6] = ["example", "sample", "template", "tmpl", "dist", "defaults"];
pub const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
pub const KEY_SUFFIXES: [&str; 4] = [".key", ".p12", ".pfx", ".ppk"];
pub const PUBLIC_PEM_WORDS: [&str; 6] = ["cert", "chain", "pub", "bundle", "roots", "crt"];

/// `.env.local` holds secrets, and `.env.example` shows where they go.
pub fn is_env_file(name: &str) -> bool {
    (name.ends_with(".env") || name.starts_with(".env."))
        && !name.split(['.', '-', '_']).any(|word| EXAMPLE_WORDS.contains(&word))
}

/// `id_rsa.bak` is a private key, and `id_rsa.pub` and `id_rsa.rs` are not.
fn is_about_a_key(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, suffix)| !matches!(suffix, "bak" | "old" | "orig" | "backup" | "txt"))
}

pub fn is_private_key(name: &str) -> bool {
    // Certificates share this suffix with keys, and tools need to read them. A name that says neither is hidden.
    if name.ends_with(".pem") {
        let is_public = PUBLIC_PEM_WORDS.iter().any(|word| name.contains(word))
            || name.split(['.', '-', '_']).any(|word| matches!(word, "ca" | "rootca"));
        return !is_public || name.contains("priv") || (name.contains("key") && !name.contains("pub"));
    }
    KEY_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (SSH_KEYS.iter().any(|key| name.starts_with(key)) && !is_about_a_key(name))
}
