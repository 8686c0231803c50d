//! Links that lead into a package directory from outside one.
//!
//! The preset leaves `vendor/app/.envrc` alone, since nobody works in there. With a link `app` to that directory, the user
//! does. So what such a link leads to is guarded like any other directory.

use super::RootSurvey;
use super::reader::Reader;
use crate::contain::door::{Dir, Root, walk};
use crate::rules::{PlaceRole, Restriction, in_package_dir, ruling_by_name};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath, components};

/// Finds the places of the links that the callers of any mount have made.
pub fn survey(reader: &mut Reader<'_>) {
    let links = reader.memory().package_links();
    reader.is_incomplete |= links.is_err();
    for link in links.unwrap_or_default() {
        follow(reader, &reader.files.absolute(&link));
    }
}

/// The same for a link of the host's, at the absolute `path`.
pub fn follow_if_into_packages(reader: &mut Reader<'_>, path: &RelPath) {
    let is_outside = reader.files.in_root(path).is_some_and(|path| !in_package_dir(&path));
    if is_outside && reader.files.read_link(path).is_ok_and(|text| names_package_dir(&text)) {
        follow(reader, path);
    }
}

fn follow(reader: &mut Reader<'_>, path: &RelPath) {
    if let Some(text) = reader.link_text(path) {
        expose(reader, path, &text);
    }
}

/// Guards where a link at the absolute `path` leads with `text`. Returns that path in the root, if it is among packages.
fn expose(reader: &mut Reader<'_>, path: &RelPath, text: &[u8]) -> Option<RelPath> {
    let target = reader.resolve(&path.parent(), text, &PlaceRole::WayIntoPackages)?;
    let inside = reader.files.in_root(&target).filter(in_package_dir)?;
    reader.add(&target, PlaceRole::Like(any_directory()));
    Some(inside)
}

/// The preset's names are guarded at any depth, so the link's own does not matter.
fn any_directory() -> RelPath {
    RelPath::default().with("directory")
}

fn names_package_dir(text: &[u8]) -> bool {
    components(text).any(|part| Name::new(part).is_ok_and(|name| in_package_dir(&name.into())))
}

/// The path and the text of each link beneath `top`. The error is the path of a setting, or of what cannot be read.
fn links_if_no_settings(top: &Dir) -> Result<Vec<(RelPath, Vec<u8>)>, RelPath> {
    let mut links = Vec::new();
    walk(top, |visit| {
        let entry = visit.entry(|path, _| path.clone())?;
        let kind = Kind::of(entry.file_type);
        let ruling = ruling_by_name(&any_directory().concat(&entry.path), kind);
        if ruling.is_some_and(|by| by.restriction == Restriction::Protected && by.rule.yields_to_checkout()) {
            return Err(entry.path);
        }
        if kind == Kind::Link {
            let text = entry.dir.read_link(entry.name).map_err(|_| entry.path.clone())?;
            links.push((entry.path, text));
        }
        Ok(())
    })?;
    Ok(links)
}

impl RootSurvey {
    /// Whether a link at `path` with `text` may make a package directory a part of the project.
    pub fn may_expose_packages(&self, path: &RelPath, text: &[u8]) -> bool {
        if in_package_dir(path) {
            return self.places_around(path, Kind::Link).has_link_through(path);
        }
        names_package_dir(text)
    }

    /// Guards where such a link leads, before it comes to be at `path`. The error is a file with settings that lies there
    /// already. `now_at` says where in `root` a path is that is about to be moved.
    pub fn admit_link(
        &self,
        root: &Root,
        path: &RelPath,
        text: &[u8],
        now_at: impl Fn(&RelPath) -> RelPath,
    ) -> Result<(), RelPath> {
        // The links in what a link leads to are a part of the project too.
        let mut unread = vec![(path.clone(), text.to_vec())];
        let mut admitted = Vec::new();
        let mut walked = Vec::<RelPath>::new();
        while let Some((link, text)) = unread.pop() {
            let mut reader = Reader::new(&self.files);
            let Some(target) = expose(&mut reader, &self.files.absolute(&link), &text) else {
                continue;
            };
            if walked.iter().any(|top| target.starts_with(top)) {
                continue;
            }
            // What another such link leads to has been guarded since that was made.
            if !self.places_around(&target, Kind::Dir).is_linked_to(&target)
                && let Ok(dir) = root.dir().descend(&now_at(&target))
            {
                let links = links_if_no_settings(&dir).map_err(|below| target.concat(&below))?;
                unread.extend(links.into_iter().map(|(below, text)| (target.concat(&below), text)));
            }
            walked.push(target);
            admitted.push((link, reader.places));
        }
        if admitted.is_empty() {
            return Ok(());
        }
        let mut state = self.state.write();
        state
            .admitted
            .retain(|(link, _)| admitted.iter().all(|(new, _)| new != link));
        state.admitted.extend(admitted);
        self.sum_up(&mut state);
        // A later mount may write there without coming across the link.
        let is_link = |link: &RelPath| self.files.read_link(&self.files.absolute(link)).is_ok();
        let admitted = state.admitted.iter().map(|(link, _)| link.clone());
        if let Err(problem) = self.memory().add_package_links(admitted.collect(), is_link) {
            tracing::warn!("cannot remember a link into a package directory: {problem}");
        }
        Ok(())
    }
}
