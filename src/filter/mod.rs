//! The cascade, fusion and policy: the function that every entrance calls.

mod judgement;
mod policy;
mod service;
mod service_mail;
mod service_workers;

pub use judgement::*;
pub use policy::*;
pub use service::*;
pub use service_mail::*;

use crate::mail::{Address, Message};
use crate::settings::Settings;
use crate::signals::{Authentication, Finding};

/// What is known about a message beyond its bytes.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The envelope's recipients; where there is no envelope, To and Cc stand in.
    pub recipients: Vec<Address>,
    pub authentication: Authentication,
    /// Findings from stored state: the blacklist, the allow list and sender history.
    pub remembered: Vec<Finding>,
}

/// Judges messages. It blocks, does no I/O and changes no state.
pub struct Filter {}

impl Filter {
    pub fn load(_settings: &Settings) -> anyhow::Result<Self> {
        Ok(Self {})
    }

    pub fn judge(&self, _message: &Message, _context: &Context) -> Judgement {
        Judgement::unchecked("no models are loaded")
    }

    pub fn judge_url(&self, _link: &crate::mail::Link, _remembered: &[Finding]) -> Judgement {
        Judgement::unchecked("no models are loaded")
    }
}
