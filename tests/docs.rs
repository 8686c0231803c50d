//! Every relative link in the repository's Markdown files leads to a file, and to a heading if it names one.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// The Markdown files beneath `dir`, other than those in build output and in git's own directory.
fn pages(dir: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir).unwrap() {
        let entry = entry.unwrap();
        let path = entry.path();
        if entry.file_type().unwrap().is_dir() {
            if !["target", ".git", "node_modules"]
                .iter()
                .any(|name| path.ends_with(name))
            {
                found.extend(pages(&path));
            }
        } else if path.extension().is_some_and(|extension| extension == "md") {
            found.push(path);
        }
    }
    found
}

/// Where the links and images in `markdown` lead.
fn destinations(markdown: &str) -> Vec<String> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES)
        .filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.into_string()),
            _ => None,
        })
        .collect()
}

/// The anchors that GitHub gives to the headings in `markdown`. A heading that is repeated gets a number.
fn anchors(markdown: &str) -> HashSet<String> {
    let mut anchors = HashSet::new();
    let mut text = String::new();
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(part) | Event::Code(part) => text.push_str(&part),
            Event::End(TagEnd::Heading(_)) => {
                let mut plain = text.to_lowercase().replace(' ', "-");
                plain.retain(|c| c.is_alphanumeric() || c == '-' || c == '_');
                let mut anchor = plain.clone();
                let mut repeats = 0;
                while !anchors.insert(anchor) {
                    repeats += 1;
                    anchor = format!("{plain}-{repeats}");
                }
            }
            _ => {}
        }
    }
    anchors
}

/// The relative links of `page` that lead nowhere.
fn broken_links(page: &Path) -> Vec<String> {
    let resolves = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = match file {
            "" => page.to_owned(),
            _ => page.with_file_name(file),
        };
        match anchor {
            "" => target.exists(),
            _ => fs::read_to_string(target).is_ok_and(|markdown| anchors(&markdown).contains(anchor)),
        }
    };
    let mut links = destinations(&fs::read_to_string(page).unwrap());
    links.retain(|link| !link.contains("://") && !resolves(link));
    links
}

#[test]
fn every_link_resolves() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = pages(repository);
    assert!(pages.contains(&repository.join("docs/guide.md")));

    let mut broken = Vec::new();
    for page in pages {
        for link in broken_links(&page) {
            broken.push(format!("{}: {link}", page.display()));
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn the_index_lists_every_page_of_the_reference() {
    let reference = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference");
    let listed = destinations(&fs::read_to_string(reference.join("README.md")).unwrap());
    for page in pages(&reference) {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(name == "README.md" || listed.iter().any(|link| link == name), "{name}");
    }
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let dir = tempfile::tempdir().unwrap();
    let other = "# `--cache` and I/O\n## Limits\n## Limits\n```sh\n# Comment\n```\n";
    fs::write(dir.path().join("other.md"), other).unwrap();
    let page = "# Top\n\
        [a](other.md) [b](other.md#--cache-and-io) [c](other.md#limits-1) [d](#top) [e](https://example.com/x) `[f](code)`\n\
        [g](gone.md) ![h](gone.svg) [i](other.md#comment) [j](#limits)\n";
    fs::write(dir.path().join("page.md"), page).unwrap();
    assert_eq!(
        broken_links(&dir.path().join("page.md")),
        ["gone.md", "gone.svg", "other.md#comment", "#limits"]
    );
}
