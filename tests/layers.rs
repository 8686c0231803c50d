//! Holds the shape of the source: which folder may import which, and how much containment rests on.
//!
//! It reads the sources as text, so it needs no root and no mount.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The top-level modules, from the highest row down. A module may import its own row and those below, without a cycle.
const ROWS: &[&[&str]] = &[
    &["cli"],
    &["sandbox", "volumes"],
    &["daemon"],
    &["config"],
    &["fs", "net"],
    &["changes"],
    &["rules"],
    &["git"],
    &["contain"],
    &["refusals"],
    &["sys"],
];

/// For each top-level module, those that it imports, each with a file that does.
type Imports = BTreeMap<String, BTreeMap<String, PathBuf>>;

struct SourceFile {
    path: PathBuf,
    /// Such as `["fs", "cache"]`. Empty for `lib.rs` and `main.rs`.
    module: Vec<String>,
    tokens: Vec<String>,
    /// Without comments, empty lines and a module of tests at the end.
    lines_of_code: usize,
}

#[test]
fn the_table_has_every_module() {
    let missing: Vec<_> = imports().into_keys().filter(|module| row(module).is_none()).collect();
    assert!(missing.is_empty(), "give {missing:?} a row in ROWS");
}

#[test]
fn no_module_imports_a_higher_row() {
    let mut upward = Vec::new();
    for (from, targets) in imports() {
        for (to, file) in targets {
            if matches!((row(&from), row(&to)), (Some(from), Some(to)) if to < from) {
                upward.push(format!("{} imports {to}", file.display()));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_imports_run_in_a_circle() {
    let circular = modules_in_cycles(imports());
    assert!(circular.is_empty(), "{circular:#?}");
}

#[test]
fn fs_knows_nothing_of_rules_git_or_changes() {
    assert_eq!(Vec::from_iter(imports()["fs"].keys()), ["contain", "refusals", "sys"]);
}

/// clippy.toml lists the calls of `std` and `rustix` that `fs` must not make. Any other crate might have more.
#[test]
fn fs_uses_only_crates_that_cannot_write_behind_the_door() {
    let harmless = [
        "clap",
        "foldhash",
        "fuser",
        "libc",
        "lru",
        "parking_lot",
        "rangemap",
        "rustix",
        "serde",
        "smallvec",
        "tracing",
    ];
    let manifest: toml::Table = include_str!("../Cargo.toml").parse().unwrap();
    let crates = manifest["dependencies"].as_table().unwrap().keys();
    let barred = Vec::from_iter(
        crates
            .map(|name| name.replace('-', "_"))
            .filter(|name| !harmless.contains(&&**name)),
    );
    for file in source_files().iter().filter(|file| file.path.starts_with("fs")) {
        let used = file
            .tokens
            .windows(2)
            .find(|pair| barred.contains(&pair[0]) && pair[1] == "::");
        assert_eq!(used, None, "in {}", file.path.display());
    }
}

/// `forbid` would say this better, but the code that clap derives cannot stand beneath it.
#[test]
fn fs_switches_no_lint_off() {
    for file in source_files().iter().filter(|file| file.path.starts_with("fs")) {
        let names_a_lint = file.tokens.iter().any(|token| token == "clippy");
        assert!(!names_a_lint, "in {}", file.path.display());
    }
}

#[test]
fn each_shared_idea_has_one_type() {
    for idea in ["Plan", "Store", "Repository"] {
        let files = source_files();
        let types = files.iter().flat_map(|file| defined_types(&file.tokens));
        assert_eq!(Vec::from_iter(types.filter(|name| name.ends_with(idea))), [idea]);
    }
}

/// The manual tells a reviewer how much there is to read, so it must say the true number.
#[test]
fn the_manual_counts_the_whole_of_contain() {
    let files = source_files()
        .into_iter()
        .filter(|file| file.path.starts_with("contain"));
    let lines: usize = files.map(|file| file.lines_of_code).sum();
    let hundreds = lines.div_ceil(100);
    let claim = format!("under {},{}00 lines of code", hundreds / 10, hundreds % 10);
    let manual = include_str!("../docs/reference/security.md").replace('\n', " ");
    assert!(
        manual.contains(&claim),
        "src/contain has {lines} lines, so the manual must say: {claim}"
    );
}

/// The tests above would pass on anything if the reader missed what it is looking for.
#[test]
fn the_reader_sees_every_form_of_import_and_definition() {
    let tokens = tokenize(
        r##"
        use crate::plain::Thing;
        use crate::{grouped::{inner, Other}, second, third as renamed};
        use super::sibling;
        use super::super::{climbed, self as top};
        pub(crate) fn f<'a>(x: &'a str) -> char { crate::inline::call("crate::quoted \" crate::quoted"); '"' }
        mod tests { use super::super::sibling; use super::super::super::from_tests; }
        // crate::commented
        /* crate::commented */
        const RAW: &str = r#"" crate::quoted"#;
        pub struct A; enum B {} trait C { type Associated; } type D = u8;
        impl C for A { type Associated = u8; }
        fn g() { struct E; }
        "##,
    );
    let found = Vec::from_iter(imported_modules(&tokens, 2));
    let expected = ["climbed", "from_tests", "grouped", "inline", "plain", "second", "third"];
    assert_eq!(found, expected);
    assert_eq!(defined_types(&tokens), ["A", "B", "C", "D", "E"]);

    let edge = |from: &str, to: &str| (from.into(), BTreeMap::from([(to.into(), PathBuf::new())]));
    let graph = Imports::from([edge("above", "a"), edge("a", "b"), edge("b", "a"), edge("c", "below")]);
    assert_eq!(Vec::from_iter(modules_in_cycles(graph).into_keys()), ["a", "b"]);
}

fn row(module: &str) -> Option<usize> {
    ROWS.iter().position(|row| row.contains(&module))
}

fn imports() -> Imports {
    let mut imports = Imports::new();
    for file in source_files() {
        let Some(from) = file.module.first() else { continue };
        let targets = imports.entry(from.clone()).or_default();
        for to in imported_modules(&file.tokens, file.module.len()) {
            if to != from {
                targets.insert(to.into(), file.path.clone());
            }
        }
    }
    // A name that `lib.rs` re-exports, or `*`, would hide which module is meant.
    for (to, file) in imports.values().flatten() {
        let is_module = imports.contains_key(to);
        assert!(is_module, "{} imports crate::{to}, which is no module", file.display());
    }
    imports
}

/// A module that imports nothing, or that nothing imports, is in no cycle. Taking those away, again and again, leaves
/// only cycles and what joins them.
fn modules_in_cycles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        let is_imported = |module: &String| before.values().any(|targets| targets.contains_key(module));
        imports.retain(|module, targets| {
            targets.retain(|target, _| before.contains_key(target));
            !targets.is_empty() && is_imported(module)
        });
        if imports == before {
            return imports;
        }
    }
}

/// The top-level modules that a file names. `file_depth` is the number of modules between it and the crate's root.
fn imported_modules(tokens: &[String], file_depth: usize) -> BTreeSet<&str> {
    let mut found = BTreeSet::new();
    // For each open brace, whether it is that of an inline module, in which `super` starts one level further down.
    let mut braces = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let before = |steps: usize| at.checked_sub(steps).map_or("", |index| tokens[index].as_str());
        match token.as_str() {
            "{" => braces.push(before(2) == "mod"),
            "}" => drop(braces.pop()),
            "crate" if tokens[at + 1] == "::" => found.extend(first_names(&tokens[at + 2..])),
            "super" if before(1) != "::" => {
                let pairs = tokens[at..].chunks(2);
                let climbs = pairs.take_while(|pair| *pair == ["super", "::"]).count();
                if climbs == file_depth + braces.iter().filter(|&&is_module| is_module).count() {
                    found.extend(first_names(&tokens[at + 2 * climbs..]));
                }
            }
            _ => {}
        }
    }
    found.remove("self");
    found
}

/// The first name of the path that `tokens` start with, or that of each path in a `{group}`.
fn first_names(tokens: &[String]) -> Vec<&str> {
    if tokens[0] != "{" {
        return vec![&tokens[0]];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for pair in tokens.windows(2) {
        match pair[0].as_str() {
            "{" => depth += 1,
            "}" if depth == 1 => break,
            "}" => depth -= 1,
            _ => {}
        }
        if depth == 1 && (pair[0] == "{" || pair[0] == ",") && pair[1] != "}" {
            names.push(pair[1].as_str());
        }
    }
    names
}

/// The names of structs, enums, traits and aliases. An associated type has its name from its trait, and is left out.
fn defined_types(tokens: &[String]) -> Vec<&str> {
    let (mut names, mut depth) = (Vec::new(), 0);
    for pair in tokens.windows(2) {
        let is_a_name = pair[1].starts_with(|first: char| first.is_ascii_uppercase());
        match pair[0].as_str() {
            "{" => depth += 1,
            "}" => depth -= 1,
            "struct" | "enum" | "trait" if is_a_name => names.push(pair[1].as_str()),
            "type" if is_a_name && depth == 0 => names.push(pair[1].as_str()),
            _ => {}
        }
    }
    names
}

/// All but those of tests, which may use any folder.
fn source_files() -> Vec<SourceFile> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut files, mut unread) = (Vec::new(), vec![src.clone()]);
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            unread.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines = code.lines().map(str::trim);
            let lines_of_code = lines.filter(|line| !line.is_empty() && !line.starts_with("//")).count();
            let path = path.strip_prefix(&src).unwrap().to_owned();
            let stem = path.with_extension("");
            let mut module: Vec<String> = stem.iter().map(|name| name.to_string_lossy().into()).collect();
            if stem.ends_with("mod") || module == ["lib"] || module == ["main"] {
                module.pop();
            }
            if module
                .iter()
                .any(|name| ["tests", "testing", "model"].contains(&&**name))
            {
                continue;
            }
            files.push(SourceFile {
                path,
                module,
                tokens: tokenize(code),
                lines_of_code,
            });
        }
    }
    files
}

/// The names, `::`, braces and other punctuation of Rust source, without its comments and literals.
fn tokenize(source: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    flatten(source.parse().unwrap(), &mut tokens);
    tokens
}

fn flatten(stream: proc_macro2::TokenStream, tokens: &mut Vec<String>) {
    use proc_macro2::{Delimiter, TokenTree};
    for tree in stream {
        match tree {
            TokenTree::Group(group) => {
                let is_braced = group.delimiter() == Delimiter::Brace;
                tokens.push(if is_braced { "{" } else { "(" }.into());
                flatten(group.stream(), tokens);
                tokens.push(if is_braced { "}" } else { ")" }.into());
            }
            TokenTree::Punct(mark) => match tokens.last_mut() {
                Some(last) if last == ":" && mark.as_char() == ':' => last.push(':'),
                _ => tokens.push(mark.to_string()),
            },
            TokenTree::Ident(name) => tokens.push(name.to_string()),
            TokenTree::Literal(_) => {}
        }
    }
}
