//! A caller may add remotes, but may not make git fetch without being asked, nor have it take a name for a path.

use std::collections::{BTreeMap, BTreeSet};

use super::harmless::is_network_address;
use super::routes::{Routes, follows_remote};
use crate::git::config::Setting;
use crate::sys::path::Escaped;

/// The directories of `refs` that hold the user's own work, or change what git shows of it.
const NOT_FETCHED_INTO: [&[u8]; 7] = [
    b"bisect",
    b"heads",
    b"namespaces",
    b"replace",
    b"rewritten",
    b"stash",
    b"worktree",
];

/// A remote or a submodule.
#[derive(Default)]
struct Remote<'a> {
    /// Its `url` and `pushurl` settings, as keys and values.
    urls: Vec<(&'a str, &'a [u8])>,
    /// Any git command, even `status`, fetches from it when an object is missing.
    is_promisor: bool,
}

/// By section and name.
type Remotes<'a> = BTreeMap<(&'a str, &'a [u8]), Remote<'a>>;

/// The error says what is wrong with `new`. The `known` remotes are not in either config.
pub fn check(old: &[Setting], new: &[Setting], known: &Routes) -> Result<(), String> {
    let new_remotes = remotes(new);
    no_new_promisor(&remotes(old), &new_remotes)?;
    let has_url = |name: &[u8]| {
        let remote = new_remotes.get(&("remote", name));
        known.has_remote(name) || remote.is_some_and(|remote| remote.urls.iter().any(|(key, _)| *key == "url"))
    };
    no_new_remote_without_url(old, new, has_url)?;
    let has_any_url = |name: &[u8]| new_remotes.get(&("remote", name)).is_some_and(|it| !it.urls.is_empty());
    branches_name_remotes(old, new, |name| known.has_remote(name) || has_any_url(name))
}

fn remotes(settings: &[Setting]) -> Remotes<'_> {
    let mut remotes = Remotes::new();
    for setting in settings {
        let section = setting.section.as_str();
        let key = setting.key.as_str();
        match (section, setting.subsection.as_deref(), key) {
            ("remote" | "submodule", Some(name), "url" | "pushurl") => {
                let remote = remotes.entry((section, name)).or_default();
                remote.urls.push((key, setting.text()));
            }
            ("remote", Some(name), "promisor" | "partialclonefilter") => {
                remotes.entry((section, name)).or_default().is_promisor = true;
            }
            // This is how older versions of git name the promisor.
            ("extensions", None, "partialclone") => {
                remotes.entry(("remote", setting.text())).or_default().is_promisor = true;
            }
            _ => {}
        }
    }
    remotes
}

/// Git takes the name of such a remote for its path, and `git fetch --all` goes there.
fn no_new_remote_without_url(old: &[Setting], new: &[Setting], has_url: impl Fn(&[u8]) -> bool) -> Result<(), String> {
    let names_in = |settings: &[Setting]| {
        let of_remotes = settings.iter().filter(|setting| setting.section == "remote");
        BTreeSet::from_iter(of_remotes.filter_map(|setting| setting.subsection.clone()))
    };
    match names_in(new).difference(&names_in(old)).find(|name| !has_url(name)) {
        Some(name) => Err(format!("it adds the remote {} without a URL", Escaped(name))),
        None => Ok(()),
    }
}

/// A fetch replaces the refs that a refspec maps to, and with `prune` deletes them. The user's own must not be among those.
pub fn no_new_fetch_into_branches(old: &[Setting], new: &[Setting]) -> Result<(), String> {
    let is_refspec = |setting: &&Setting| setting.section == "remote" && setting.key == "fetch";
    let before: BTreeSet<_> = old.iter().filter(is_refspec).map(Setting::text).collect();
    for setting in new.iter().filter(is_refspec).filter(|it| !before.contains(it.text())) {
        let refspec = setting.unquoted();
        let Some(colon) = memchr::memrchr(b':', &refspec) else {
            continue;
        };
        let is_apart = match Vec::from_iter(refspec[colon + 1..].split(|&byte| byte == b'/'))[..] {
            [b"refs", dir @ [_, ..], _, ..] => {
                dir.iter()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
                    && !NOT_FETCHED_INTO.contains(&dir)
            }
            _ => false,
        };
        if !is_apart {
            return Err(format!(
                "it sets {} in a git config so that a fetch may replace your branches",
                setting.name()
            ));
        }
    }
    Ok(())
}

/// A caller can delete any object, and so make the host's `git status` contact a promisor. Each must therefore lead
/// where one did before. It may have been renamed, unless it has no URL here and so is known by its name alone.
fn no_new_promisor(old: &Remotes<'_>, new: &Remotes<'_>) -> Result<(), String> {
    let old_promisors = old.values().filter(|remote| remote.is_promisor);
    let trusted_urls: BTreeSet<_> = old_promisors.map(|remote| &remote.urls).collect();
    for (id @ (_, name), remote) in new.iter().filter(|(_, remote)| remote.is_promisor) {
        let is_trusted = if remote.urls.is_empty() {
            old.get(id).is_some_and(|old| old.is_promisor && old.urls.is_empty())
        } else {
            trusted_urls.contains(&remote.urls)
        };
        if !is_trusted {
            return Err(format!(
                "it makes the remote {} the source of a partial clone, which any git command may contact",
                Escaped(name)
            ));
        }
    }
    Ok(())
}

/// Where git expects a remote's name it also takes a path. `gh pr checkout` puts the URL of a fork there.
fn branches_name_remotes(old: &[Setting], new: &[Setting], is_remote: impl Fn(&[u8]) -> bool) -> Result<(), String> {
    // Renaming a branch moves its settings, so a value that any branch had may stay.
    let old_choices: BTreeSet<_> = old.iter().filter(|it| follows_remote(it)).map(Setting::text).collect();
    for setting in new.iter().filter(|it| follows_remote(it)) {
        let name = setting.text();
        // A dot stands for the repository itself.
        if !(is_remote(name) || is_network_address(name) || name == b"." || old_choices.contains(name)) {
            return Err(format!(
                "it sets {} in a git config to {}, which is no remote; use git remote add first",
                setting.name(),
                Escaped(name)
            ));
        }
    }
    Ok(())
}
