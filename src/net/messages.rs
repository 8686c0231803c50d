//! What the broker is told, and what it tells the root's daemon.

use serde::{Deserialize, Serialize};

use super::list::HostList;
use super::options::{HostRule, Publication};

/// From `run`, with the channels to the socket maker, for [`BrokerEvent`] and for [`NewList`] attached. It is answered with an
/// outcome, and the broker ends when `run` closes its channel.
#[derive(Serialize, Deserialize)]
pub struct BrokerSetup {
    pub list: HostList,
    pub published: Vec<Publication>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum BrokerEvent {
    Refused {
        destination: String,
        reason: String,
        remedy: String,
    },
    /// An entry that a list would need for a connection that was made. Each is sent once.
    Reached(String),
    /// Nothing follows. Without this, the broker has died.
    Ended,
}

/// What the policy file lists now. It is answered with an outcome.
#[derive(Serialize, Deserialize)]
pub(super) struct NewList(pub Vec<HostRule>);

/// How many entries are recorded as reached.
pub(super) const MAX_REACHED: usize = 10_000;
