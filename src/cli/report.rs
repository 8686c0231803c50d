//! `--report FILE`: how a run ended, for a program to read.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::changes::{JsonEntry, as_json, json_entry};
use crate::changes::hold::on_host::HeldReview;
use crate::changes::undo::{Rewind, Span, Summary, Target};
use crate::config::refuse_link_on_the_way;
use crate::refusals::log::Event;
use crate::rules::scan::Finding;
use crate::sandbox::{Ending, Finished};
use crate::sys;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::{Escaped, Selection};

const VERSION: u32 = 1;

pub struct ReportFile {
    file: File,
    /// False for an inherited descriptor.
    is_own: bool,
}

/// All text is escaped.
#[derive(Default, Serialize)]
struct RunReport<'a> {
    version: u32,
    run: Option<&'a str>,
    root: Option<String>,
    ending: EndingKind,
    /// As a shell would show it: 128 and the number, for a signal.
    exit_code: u8,
    signal: Option<i32>,
    /// Whose fault it is, if the run did not go well.
    failure: Option<Party>,
    /// What went wrong on rootbound's side.
    errors: Vec<String>,
    refused: u64,
    refusals: &'a [Event],
    changes: Vec<ChangesInRoot<'a>>,
    held: Vec<InRoot<JsonEntry>>,
    findings: Vec<InRoot<&'a Finding>>,
    /// The hosts that were reached through a broker, as `--allow-host` takes them.
    hosts: Vec<&'a str>,
    /// What `--quiet` keeps from being printed.
    notes: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "kebab-case")]
enum EndingKind {
    #[default]
    NotStarted,
    Exited,
    Killed,
    Stopped,
    /// The sandbox ended before the command did.
    Lost,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
enum Party {
    Command,
    Rootbound,
}

#[derive(Serialize)]
struct InRoot<T> {
    root: String,
    #[serde(flatten)]
    item: T,
}

#[derive(Serialize)]
struct ChangesInRoot<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    files: Vec<JsonEntry>,
}

impl ReportFile {
    /// Call this first, so that a report which cannot be written keeps the command from running.
    pub fn create(path: &Path, root: Option<&Path>, added: &[PathBuf]) -> Outcome<Self> {
        let what = format!("cannot write the report {}", Escaped::path(path));
        let descriptor = path.strip_prefix("/dev/fd").ok().and_then(Path::to_str);
        if let Some(number) = descriptor.and_then(|number| number.parse().ok()) {
            let file = sys::take_inherited(number).or_bad_input(what)?.into();
            return Ok(Self { file, is_own: false });
        }
        // An earlier command may have left a link or a FIFO under the name, or a link on the way.
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let work_tree = here.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&here);
        for dir in added.iter().map(PathBuf::as_path).chain([root.unwrap_or(work_tree)]) {
            dir.canonicalize()
                .map_or(Ok(()), |dir| refuse_link_on_the_way(path, &dir))?;
        }
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            let failure = Failure::bad_input(format!("{what}: it is not a regular file"));
            return Err(failure.remedy("name one, or a descriptor from /dev/fd/3 on"));
        }
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_TRUNC;
        let file = File::options().write(true).create(true).custom_flags(flags).open(path);
        file.map(|file| Self { file, is_own: true }).or_bad_input(what)
    }

    pub fn write(mut self, outcome: &Outcome<Finished>, notes: Vec<String>) -> Outcome {
        let mut report = RunReport {
            version: VERSION,
            notes,
            ..RunReport::default()
        };
        match outcome {
            Ok(finished) => report.describe(finished),
            Err(failure) => report.fail(failure),
        }
        let text = serde_json::to_string(&report).or_failed("cannot write the report")?;
        // A second run with the same options may have failed, and have reported that here.
        let emptied = if self.is_own { self.file.set_len(0) } else { Ok(()) };
        let written = emptied.and_then(|()| self.file.write_all((text + "\n").as_bytes()));
        written.or_failed("cannot write the report")
    }
}

impl<'a> RunReport<'a> {
    fn fail(&mut self, failure: &Failure) {
        self.exit_code = failure.exit as u8;
        self.failure = Some(Party::Rootbound);
        self.errors.push(failure.message.clone());
    }

    fn describe(&mut self, finished: &'a Finished) {
        self.run = Some(&finished.run);
        self.root = Some(Escaped::path(&finished.root).to_string());
        self.refused = finished.refused;
        self.refusals = &finished.refusals;
        self.hosts.extend(finished.hosts.iter().map(String::as_str));
        self.errors.clone_from(&finished.failures);
        for (root, summary) in &finished.changes {
            match changed_files(root, summary) {
                Ok(files) => self.changes.push(ChangesInRoot { summary, files }),
                Err(failure) => self.errors.push(failure.message),
            }
        }
        let findings = finished.findings.iter();
        self.findings
            .extend(findings.map(|(root, finding)| InRoot::new(root, finding)));
        for review in &finished.reviews {
            match held_in(review) {
                Ok(held) => self.held.extend(held),
                Err(failure) => self.errors.push(failure.message),
            }
        }
        self.exit_code = finished.ending.as_ref().map_or(0, Ending::exit_code);
        match finished.ending {
            Ok(Ending::Exited(_)) => self.ending = EndingKind::Exited,
            Ok(Ending::Killed(signal)) => {
                self.ending = EndingKind::Killed;
                self.signal = Some(signal);
            }
            Ok(Ending::NotRun(code)) if code == Exit::Failed as u8 => {
                self.fail(&Failure::failed("the command could not be confined"));
            }
            Ok(Ending::NotRun(_)) => {}
            Err(ref failure) => {
                self.ending = EndingKind::Lost;
                self.fail(failure);
            }
        }
        if finished.was_stopped {
            self.ending = EndingKind::Stopped;
        }
        // If a daemon has died, the command's own failure is likely to have followed from that.
        if !self.errors.is_empty() {
            self.failure = Some(Party::Rootbound);
        } else if self.exit_code != 0 && !finished.was_stopped {
            self.failure = Some(Party::Command);
        }
    }
}

impl<T> InRoot<T> {
    fn new(root: &Path, item: T) -> Self {
        let root = Escaped::path(root).to_string();
        Self { root, item }
    }
}

fn changed_files(root: &Path, summary: &Summary) -> Outcome<Vec<JsonEntry>> {
    let span = Span::find(root, &Target::Run(summary.run.clone()))?;
    let rewind = Rewind::new(root, span, Selection::default())?;
    Ok(as_json(&rewind, &rewind.entries()))
}

fn held_in(review: &HeldReview) -> Outcome<Vec<InRoot<JsonEntry>>> {
    let changes = review.changes(&Selection::default())?;
    let contents = review.contents(&changes);
    let held = changes.iter().map(|change| json_entry(&contents, &change.entry()));
    Ok(held.map(|entry| InRoot::new(review.root(), entry)).collect())
}
