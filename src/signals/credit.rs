//! Findings that speak for a message. Each can be faked, so each is withdrawn by a doubtful link.

use super::case::CaseLink;
use super::{Case, Finding, Kind, Outcome, Owner, Service, Slot};
use crate::mail::LinkPlace;

pub(super) fn find(case: &Case, findings: &mut Vec<Finding>) {
    findings.extend(
        [own_links, conversation, delivery_report]
            .iter()
            .filter_map(|signal| signal(case)),
    );
}

fn own_links(case: &Case) -> Option<Finding> {
    let sender = case
        .message
        .headers
        .author()
        .filter(|_| !case.has_borrowed_address())?;
    let count =
        |test: fn(&CaseLink) -> bool| case.offered_links().filter(|link| test(link)).count();
    let (own, unknown) = (
        count(|link| link.owner == Owner::Sender),
        count(|link| link.is_unknown()),
    );
    let at_home = match (own, unknown) {
        (1.., 0) => 1.0,
        (0, 0) => 0.6,
        _ if own > 2 * unknown => 0.5,
        _ => return None,
    };
    if let Some(&brand) = case.sender_brands.first().filter(|_| case.is_authenticated) {
        let finding =
            Finding::new(Kind::VerifiedBrand).with(Slot::Brand, case.knowledge.brands.name(brand));
        return Some(finding.scaled(at_home));
    }
    // Domains are cheap: one that is not what the sender calls itself earns little.
    let fits =
        case.name_fits_domain() || !case.sender_brands.is_empty() || case.is_own(&sender.domain);
    let named = if fits {
        1.0
    } else if case.name.is_empty() {
        0.7
    } else {
        0.25
    };
    let (kind, proved) = match (case.is_authenticated, case.authentication.dmarc) {
        (true, _) if own == 0 => (Kind::AuthenticatedSender, 1.0),
        (true, _) => (Kind::OwnLinks, 1.0),
        (false, _) if own == 0 => return None,
        (false, Outcome::Fail) => (Kind::OwnLinks, 0.4),
        (false, _) => (Kind::OwnLinks, 0.7),
    };
    Some(
        Finding::new(kind)
            .with(Slot::Sender, &sender.domain)
            .scaled(at_home * named * proved),
    )
}

fn has_doubtful_link(case: &Case) -> bool {
    case.offered_links().any(|link| {
        let is_button = link.link.place != LinkPlace::Text && link.link.shown.is_none();
        let on_open_host = matches!(
            link.owner,
            Owner::Service(Service::Ipfs | Service::FormBuilder)
        );
        link.is_unknown()
            && (on_open_host
                || link
                    .risk
                    .is_some_and(|risk| risk > if is_button { 0.0 } else { 2.0 }))
    })
}

fn conversation(case: &Case) -> Option<Finding> {
    let is_reply = !case.message.headers.references.is_empty();
    let strength = 0.5 * (f32::from(is_reply) + f32::from(case.is_list_post()));
    (strength > 0.0 && !has_doubtful_link(case))
        .then(|| Finding::new(Kind::Conversation).scaled(strength))
}

/// Many servers write reports in plain text, and are known only by their name.
fn delivery_report(case: &Case) -> Option<Finding> {
    let message = case.message;
    let mailbox = message
        .headers
        .author()
        .map_or_else(|| case.name.to_lowercase(), |author| author.local.clone());
    let is_server = ["mailer-daemon", "postmaster", "mail delivery"]
        .iter()
        .any(|name| mailbox.starts_with(name));
    let has_button = case
        .offered_links()
        .any(|link| link.is_unknown() && link.link.place != LinkPlace::Text);
    let is_report =
        message.is_report || is_server && (!message.is_html || !message.attached.is_empty());
    (is_report && !has_button && !has_doubtful_link(case))
        .then(|| Finding::new(Kind::DeliveryReport))
}
