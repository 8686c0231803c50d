//! The review of held changes on a terminal: at the end of a run, and by `rootbound held review`.

use std::io::{IsTerminal, Write, stderr, stdin, stdout};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

use super::held::{self, CANNOT_RECORD};
use super::{output, pager};
use crate::changes::hold::on_host::HeldReview;
use crate::changes::hold::{CANNOT_READ, HeldChange};
use crate::changes::plan::Blocked;
use crate::sandbox;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, Selection};

pub struct Dialogue<'a> {
    review: &'a HeldReview,
    /// The settings under which an answer is read. A command may have left others.
    terminal: Termios,
}

/// Whether a question would be seen, and can be answered.
pub fn has_a_user() -> bool {
    sandbox::is_foreground(Some(stdin())) && stdout().is_terminal() && stderr().is_terminal()
}

impl<'a> Dialogue<'a> {
    pub fn new(review: &'a HeldReview, terminal: Termios) -> Self {
        Self { review, terminal }
    }

    pub fn on_this_terminal(review: &'a HeldReview) -> Outcome<Self> {
        match tcgetattr(stdin()) {
            Ok(terminal) if has_a_user() => Ok(Self::new(review, terminal)),
            _ => Err(
                Failure::bad_input("held review asks questions, and there is no terminal")
                    .remedy("use rootbound held diff, and then held accept or held drop"),
            ),
        }
    }

    /// For the end of a run. It asks only about the changes to which the user has not said no.
    pub fn offer(&self) -> Outcome {
        let review = self.review;
        let new = review.new_among(review.changes(&Selection::default())?);
        let new = new.or_failed(CANNOT_READ)?;
        if new.is_empty() {
            return Ok(());
        }
        let question = format!("show what is held in {}? [y/N]", Escaped::path(review.root()));
        match self.ask(&question, &["yes", "no"])? {
            "yes" => self.decide(&new),
            _ => review.decline(&new).or_failed(CANNOT_RECORD),
        }
    }

    /// Shows `changes`, and does with them what the user says.
    pub fn decide(&self, changes: &[HeldChange]) -> Outcome {
        let groups = groups(changes);
        if groups.len() == 1 {
            self.one_by_one(&groups)?;
        } else {
            self.show(changes)?;
            let question = "accept them all (y), drop them all (d), choose file by file (f), or leave them (N)?";
            match self.ask(question, &["yes", "drop", "file", "no"])? {
                // One change that cannot land must not keep the others out.
                "yes" if !self.can_accept(changes)? => self.one_by_one(&groups)?,
                "yes" => held::accept(self.review, changes, false)?,
                "drop" => self.drop(changes)?,
                "file" => self.one_by_one(&groups)?,
                _ => {}
            }
        }
        self.review.decline(changes).or_failed(CANNOT_RECORD)?;
        if self.review.changes(&Selection::default())?.is_empty() {
            self.review.end_review().or_failed(CANNOT_RECORD)?;
        }
        Ok(())
    }

    fn one_by_one(&self, groups: &[&[HeldChange]]) -> Outcome {
        for (number, group) in (1..).zip(groups) {
            self.show(group)?;
            let path = &group[0].path;
            let question = match groups.len() {
                1 => format!("{path}: accept it (y), drop it (d), or leave it (N)?"),
                all => format!("{number} of {all}, {path}: accept it (y), drop it (d), leave it (N), or quit (q)?"),
            };
            let done = match self.ask(&question, &["yes", "drop", "no", "quit"])? {
                "yes" => self.accept(group),
                "drop" => self.drop(group),
                "quit" => break,
                _ => Ok(()),
            };
            done.unwrap_or_else(|failure| output::note(failure.message));
        }
        Ok(())
    }

    fn show(&self, changes: &[HeldChange]) -> Outcome {
        let page = |text: &[u8]| pager::page(text, self.review.root());
        held::show(self.review, changes, &selection_of(changes), false, page)
    }

    /// Says what stands in the way, if anything does.
    fn can_accept(&self, changes: &[HeldChange]) -> Outcome<bool> {
        Ok(self.obstacles_to(changes)?.is_none())
    }

    fn obstacles_to(&self, changes: &[HeldChange]) -> Outcome<Option<Blocked>> {
        let verdict = self.review.check(changes)?.verdict;
        verdict.obstacles().iter().for_each(output::note);
        Ok(verdict.approve(false).err())
    }

    fn accept(&self, changes: &[HeldChange]) -> Outcome {
        match self.obstacles_to(changes)? {
            None => held::accept(self.review, changes, false),
            Some(Blocked::Conflicts(_)) if changes.iter().all(|change| self.review.can_append(change)) => {
                let question = "append these lines to your file (a), replace it (r), or leave it (N)?";
                match self.ask(question, &["append", "replace", "no"])? {
                    "append" => held::append(self.review, changes),
                    "replace" => held::accept(self.review, changes, true),
                    _ => Ok(()),
                }
            }
            Some(Blocked::Conflicts(_)) if self.ask("accept it all the same? [y/N]", &["yes", "no"])? == "yes" => {
                held::accept(self.review, changes, true)
            }
            Some(_) => Ok(()),
        }
    }

    fn drop(&self, changes: &[HeldChange]) -> Outcome {
        held::drop_changes(self.review, changes, &selection_of(changes))
    }

    fn ask(&self, question: &str, answers: &[&'static str]) -> Outcome<&'static str> {
        ask(&self.terminal, question, answers)
    }
}

/// Returns the one of `answers` whose start the user types. An empty line, and the end of input, mean "no".
pub fn ask(terminal: &Termios, question: &str, answers: &[&'static str]) -> Outcome<&'static str> {
    let read = || {
        // What was typed for the command or the pager, or what the command made the terminal send, is no answer. Nor
        // may a style that it left on make the text invisible.
        tcsetattr(stdin(), OptionalActions::Flush, terminal)?;
        write!(stderr(), "\x1b[0mrootbound: {question} ")?;
        let mut line = String::new();
        stdin().read_line(&mut line).map(|_| line.trim().to_lowercase())
    };
    loop {
        let typed = read().or_failed("cannot ask")?;
        if typed.is_empty() {
            return Ok("no");
        }
        if let Some(answer) = answers.iter().find(|answer| answer.starts_with(&typed)) {
            return Ok(answer);
        }
    }
}

/// Splits the sorted `changes` into those that can be decided apart. A removed directory goes with what it holds.
fn groups(mut changes: &[HeldChange]) -> Vec<&[HeldChange]> {
    let mut groups = Vec::new();
    while let Some(first) = changes.first() {
        // Paths sort by their bytes, so `a-b` may come between `a` and `a/b`.
        let last = changes.iter().rposition(|it| it.path.starts_with(&first.path));
        groups.extend(changes.split_off(..=last.unwrap_or_default()));
    }
    groups
}

fn selection_of(changes: &[HeldChange]) -> Selection {
    Selection::new(changes.iter().map(|change| change.path.clone()).collect())
}
