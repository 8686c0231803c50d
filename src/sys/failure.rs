//! How a command fails: a message for the user and an exit code.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// The exit codes. They are part of the stable interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    /// The command worked and found something that needs attention.
    Findings = 1,
    /// The arguments, or what they name, are unusable.
    BadInput = 2,
    Failed = 3,
    Busy = 4,
}

#[derive(Clone, Debug, Serialize, Deserialize, derive_more::Display)]
#[display("{message}")]
pub struct Failure {
    pub exit: Exit,
    /// The cause, and on further lines the remedy.
    pub message: String,
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self {
            exit,
            message: message.into(),
        }
    }

    pub fn bad_input(message: impl Into<String>) -> Self {
        Self::new(Exit::BadInput, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Exit::Failed, message)
    }

    #[must_use]
    pub fn remedy(mut self, remedy: impl Display) -> Self {
        self.message = format!("{}\n  {remedy}", self.message);
        self
    }

    /// The same, unless the failure has a remedy of its own, which fits its cause better.
    pub fn or_remedy(self, remedy: impl Display) -> Self {
        if self.message.contains('\n') {
            self
        } else {
            self.remedy(remedy)
        }
    }
}

/// Turns a low-level error into a [`Failure`] that says what was being done.
pub trait Context<T> {
    fn or_failed(self, what: impl Display) -> Outcome<T>;
    fn or_bad_input(self, what: impl Display) -> Outcome<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_failed(self, what: impl Display) -> Outcome<T> {
        self.map_err(|error| Failure::failed(format!("{what}: {error}")))
    }

    fn or_bad_input(self, what: impl Display) -> Outcome<T> {
        self.map_err(|error| Failure::bad_input(format!("{what}: {error}")))
    }
}
