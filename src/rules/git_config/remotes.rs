//! Where a config sends git. A caller may add, rename and remove remotes, but may not redirect one, nor make git
//! fetch without being asked.

use std::collections::{BTreeMap, BTreeSet};

use super::parse::Setting;
use crate::path::Escaped;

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

/// The error says what is wrong with `new`.
pub fn check(old: &[Setting], new: &[Setting]) -> Result<(), String> {
    let (old_remotes, new_remotes) = (remotes(old), remotes(new));
    urls_stay(&old_remotes, &new_remotes)?;
    no_new_promisor(&old_remotes, &new_remotes)?;
    branches_name_remotes(old, new, &new_remotes)
}

fn remotes(settings: &[Setting]) -> Remotes<'_> {
    let mut remotes = Remotes::new();
    for setting in settings {
        let (section, key) = (setting.section.as_str(), setting.key.as_str());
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

/// The user's next `git push` must not go elsewhere under a name that they know. A remote that loses all its URLs
/// is being removed or renamed.
fn urls_stay(old: &Remotes<'_>, new: &Remotes<'_>) -> Result<(), String> {
    for (id @ (section, name), remote) in new {
        let Some(before) = old.get(id) else { continue };
        if !before.urls.is_empty() && !remote.urls.is_empty() && before.urls != remote.urls {
            let name = Escaped(name);
            return Err(format!("it changes the URL of the {section} {name} in a git config"));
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

/// Where git expects a remote's name it also takes a URL or a path, which `git remote -v` would not show.
fn branches_name_remotes(old: &[Setting], new: &[Setting], remotes: &Remotes<'_>) -> Result<(), String> {
    // Renaming a branch moves its settings, so a value that any branch had may stay.
    let old_choices: BTreeSet<_> = old.iter().filter(chooses_remote).map(Setting::text).collect();
    for setting in new.iter().filter(chooses_remote) {
        let name = setting.text();
        let is_remote = remotes.get(&("remote", name)).is_some_and(|it| !it.urls.is_empty());
        // A dot stands for the repository itself.
        if !(is_remote || name == b"." || old_choices.contains(name)) {
            return Err(format!(
                "it sets {} in a git config to {}, which is no remote; use git remote add first",
                setting.name(),
                Escaped(name)
            ));
        }
    }
    Ok(())
}

fn chooses_remote(setting: &&Setting) -> bool {
    matches!(
        (setting.section.as_str(), setting.key.as_str()),
        ("branch", "remote" | "pushremote") | ("remote", "pushdefault")
    )
}
