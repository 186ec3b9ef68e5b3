//! Whole messages made from bodies that came without headers.
//!
//! A genuine notice is sent once by its own site, and once, word for word, by a stranger.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::corpus::Sample;
use crate::filter::Context;
use crate::mail::{Address, Domain, Link, Mailbox, Message};
use crate::signals::{Authentication, Outcome};

/// Plain words for strangers' domains, so that the name alone gives nothing away.
const WORDS: [&str; 16] = [
    "alder", "birch", "canal", "delta", "ferry", "grove", "heron", "inlet", "jetty", "kiln",
    "larch", "meadow", "north", "orchard", "pier", "quarry",
];

/// How a body without headers is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Sending {
    /// Notices that have a link, from their own authenticated site
    Own,
    /// The same notices under the same name, with sender and links on two unrelated domains
    Twin,
    /// Every body, from an authenticated person at an unknown firm
    Outsider,
}

/// `None` if the sample is not of the kind that `sending` is for.
pub fn send(sample: &Sample, sending: Sending) -> Option<(Message, Context)> {
    if sample.is_raw() {
        return None;
    }
    let mut message = sample.message();
    let (name, address) = if sending == Sending::Outsider {
        let domain = stranger(sample, 0);
        ("Robin Marsh".to_owned(), format!("robin.marsh@{domain}"))
    } else {
        let site = Domain::parse(
            sample
                .notes
                .site
                .as_ref()
                .filter(|_| sample.notes.template.is_some())?,
        )?;
        let is_theirs = |link: &Link| {
            link.domain
                .as_ref()
                .is_some_and(|domain| domain.site() == site.site())
        };
        if !message.links.iter().any(is_theirs) {
            return None;
        }
        let name = site.as_str().split('.').next()?.to_owned();
        if sending == Sending::Own {
            (name, format!("no-reply@{site}"))
        } else {
            let target = Domain::parse(&stranger(sample, 1))?;
            for link in message.links.iter_mut().filter(|link| is_theirs(link)) {
                link.url.set_host(Some(target.as_str())).ok()?;
                link.domain = Some(target.clone());
                link.shown = link.shown.take().map(|_| target.clone());
            }
            (name, format!("no-reply@{}", stranger(sample, 2)))
        }
    };
    let author = Address::parse(&address)?;
    let authentication = Authentication {
        dmarc: Outcome::Pass,
        dmarc_domain: Some(author.domain.clone()),
        ..Authentication::default()
    };
    message.headers.from = vec![Mailbox {
        name,
        address: Some(author),
    }];
    Some((
        message,
        Context {
            authentication,
            ..Context::default()
        },
    ))
}

fn stranger(sample: &Sample, role: usize) -> String {
    let hash = FxBuildHasher.hash_one(&sample.id) as usize;
    format!(
        "{}{}.com",
        WORDS[(hash + 5 * role) % WORDS.len()],
        WORDS[(hash >> 8) % WORDS.len()]
    )
}

/// Stored mail as `scan` reads it: with the authentication that its receiving server recorded.
pub fn as_stored(sample: &Sample) -> (Message, Context) {
    let message = sample.message();
    let authentication = Authentication::topmost(&message.headers);
    (
        message,
        Context {
            authentication,
            ..Context::default()
        },
    )
}
