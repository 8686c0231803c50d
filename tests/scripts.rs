//! Keeps the scripts of `tests/mounts` where `make lint` sees them: a long one is a file, and not a Rust string.
//!
//! It reads the tests as text, so it needs no root and no mount.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// The most lines that a string may have, blank ones aside.
const MOST_LINES: usize = 10;

/// Without this line shellcheck does not know of `set -e`, and so says nothing of an assertion that cannot fail.
const FIRST_LINE: &str = r#". "$SCRIPTS/prelude.sh""#;

#[test]
fn no_long_script_is_in_a_rust_string() {
    let mut long = Vec::new();
    for file in files_ending_in(&["rs"]) {
        for start in long_strings(&fs::read_to_string(&file).unwrap()) {
            long.push(format!("{}: {start}", file.display()));
        }
    }
    assert!(
        long.is_empty(),
        "move each to a file that is named after its test, and read it with include_str!: {long:#?}"
    );
}

#[test]
fn every_script_file_is_included_by_a_test() {
    let mut included = BTreeSet::new();
    for file in files_ending_in(&["rs"]) {
        for string in literals(fs::read_to_string(&file).unwrap().parse().unwrap()) {
            included.insert(file.with_file_name(string.trim_matches('"')));
        }
    }
    let mut unused = files_ending_in(&["sh", "py"]);
    unused.retain(|script| !included.contains(script));
    assert!(unused.is_empty(), "no test runs {unused:#?}");
}

#[test]
fn every_shell_script_starts_with_the_prelude() {
    let mut others = files_ending_in(&["sh"]);
    others.retain(|script| !script.ends_with("support/prelude.sh"));
    others.retain(|script| fs::read_to_string(script).unwrap().lines().next() != Some(FIRST_LINE));
    assert!(others.is_empty(), "start each with {FIRST_LINE}: {others:#?}");
}

/// The first test would pass on anything if the reader missed what it is looking for.
#[test]
fn the_reader_finds_a_long_string_of_any_kind_and_no_short_one() {
    let lines = |name: &str, count| format!("\n{name}\n\n").repeat(count);
    let source = format!(
        r##"fn test() {{ sh("{}"); sh(&format!(r#"{}"#)); sh("{}"); }}"##,
        lines("plain", MOST_LINES + 1),
        lines("raw", MOST_LINES + 1),
        lines("short", MOST_LINES),
    );
    assert_eq!(long_strings(&source), ["plain", "raw"]);
}

/// The first line of each string in `source` that has too many.
fn long_strings(source: &str) -> Vec<String> {
    let mut starts = Vec::new();
    for literal in literals(source.parse().unwrap()) {
        let (Some(open), Some(close)) = (literal.find('"'), literal.rfind('"')) else {
            continue;
        };
        let text = literal.get(open + 1..close).unwrap_or_default();
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        if lines.len() > MOST_LINES {
            starts.push(lines[0].to_owned());
        }
    }
    starts
}

/// Each literal as it is written, with its quotes.
fn literals(tokens: TokenStream) -> Vec<String> {
    let mut found = Vec::new();
    for token in tokens {
        match token {
            TokenTree::Literal(literal) => found.push(literal.to_string()),
            TokenTree::Group(group) => found.extend(literals(group.stream())),
            TokenTree::Ident(_) | TokenTree::Punct(_) => {}
        }
    }
    found
}

/// Leaves out `released`, whose tests stay as they were at their release.
fn files_ending_in(extensions: &[&str]) -> Vec<PathBuf> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/mounts");
    let escaped = glob::Pattern::escape(top.to_str().unwrap());
    let mut files = Vec::new();
    for extension in extensions {
        files.extend(
            glob::glob(&format!("{escaped}/**/*.{extension}"))
                .unwrap()
                .map(Result::unwrap),
        );
    }
    files.retain(|file| !file.starts_with(top.join("released")));
    assert!(!files.is_empty(), "{} has no {extensions:?} files", top.display());
    files
}
