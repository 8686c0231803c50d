//! The names of files that usually hold secrets.

pub const EXAMPLE_WORDS: [&str; 6] = ["example", "sample", "template", "tmpl", "dist", "defaults"];
pub const SSH_KEYS: [&str; 4] = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
pub const KEY_SUFFIXES: [&str; 4] = [".key", ".p12", ".pfx", ".ppk"];
pub const PUBLIC_PEM_WORDS: [&str; 6] = ["cert", "chain", "pub", "bundle", "roots", "crt"];
pub const LOGIN_FILES: [&str; 5] = [".git-credentials", ".netrc", "_netrc", ".pgpass", ".pypirc"];
/// What editors, `patch` and people add to the name of a copy.
pub const BACKUP_SUFFIXES: [&str; 7] = [
    ".bak",
    ".backup",
    ".old",
    ".orig",
    ".save",
    "___jb_old___",
    "___jb_tmp___",
];
/// Vim, nano and Kate also put a dot in front of these.
pub const SWAP_SUFFIXES: [&str; 5] = [".swp", ".swo", ".swn", ".un~", ".kate-swp"];

/// The names of the files whose text `name` may hold: its own, or those of which it is an editor's copy.
pub fn originals(name: &str) -> impl Iterator<Item = &str> {
    let mut original = name;
    while let Some(shorter) = without_backup_mark(original) {
        original = shorter;
    }
    // Vim adds no dot to a name that has one.
    let is_swap = SWAP_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    let undotted = if is_swap { original.strip_prefix('.') } else { None };
    std::iter::once(original).chain(undotted)
}

fn without_backup_mark(name: &str) -> Option<&str> {
    let mut suffixes = SWAP_SUFFIXES.iter().chain(&BACKUP_SUFFIXES);
    let by_suffix = suffixes.find_map(|suffix| name.strip_suffix(suffix));
    // These are `a.~1~` and `a.save.1`.
    let unnumbered = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let numbered = || unnumbered.strip_suffix(".~").or(unnumbered.strip_suffix(".save."));
    let autosaved = || name.strip_prefix('#')?.strip_suffix('#');
    by_suffix
        .or(name.strip_suffix('~'))
        .or_else(numbered)
        .or_else(autosaved)
}

/// `.env.local` holds secrets, and `.env.example` shows where they go.
pub fn is_env_file(name: &str) -> bool {
    (name.ends_with(".env") || name.starts_with(".env."))
        && !name.split(['.', '-', '_']).any(|word| EXAMPLE_WORDS.contains(&word))
}

/// `id_rsa.txt` is a private key, and `id_rsa.pub` and `id_rsa.rs` are not.
fn is_about_a_key(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, suffix)| suffix != "txt")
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
