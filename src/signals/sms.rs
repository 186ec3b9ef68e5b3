//! Findings about a text message. No sender vouches for it, so its links must.

use std::sync::LazyLock;

use regex::Regex;

use super::brands::{BrandId, Naming};
use super::spelling::{self, label_of};
use super::{
    Case, CaseLink, Finding, Kind, Owner, Service, Slot, evasion, impersonation, links, ramp,
};
use crate::mail::{Domain, Link};

/// A text names its author within this many words.
const OPENING_WORDS: usize = 4;

/// Digits, with what may stand between those of one number.
pub static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9](?:[ ()-]{0,2}[0-9])*").expect("the pattern is valid"));

pub fn digits_in(number: &str) -> usize {
    number.bytes().filter(u8::is_ascii_digit).count()
}

pub fn is_phone_number(number: &str) -> bool {
    (9..=13).contains(&digits_in(number))
}

/// `asks_to_call` is the chance that the words ask for a call.
pub fn find_in_sms(case: &Case, asks_to_call: f32) -> Vec<Finding> {
    let mut findings = Vec::new();
    links::find(case, &mut findings);
    findings.retain(|finding| finding.kind != Kind::ForeignLink);
    let signals = [
        links::risky,
        impersonation::lookalike_link,
        evasion::disguised,
        false_ending,
    ];
    findings.extend(signals.iter().filter_map(|signal| signal(case)));

    let text = &case.message.text;
    let has_number = (NUMBER.find_iter(text)).any(|number| is_phone_number(number.as_str()));
    if has_number && asks_to_call > 0.3 {
        findings.push(Finding::new(Kind::NumberToCall).scaled(asks_to_call));
    }
    let words = spelling::words(text);
    let claims = claims(case, &words);
    let unknown = case.links.iter().filter(|link| is_unknown(link));
    let risk = |link: &CaseLink| link.risk.unwrap_or(0.0);
    match unknown.max_by(|a, b| risk(a).total_cmp(&risk(b))) {
        Some(link) => findings.extend(about_unknown(case, link, &words, &claims)),
        None if findings.iter().any(|it| it.kind == Kind::DeviceCodeLink) => {}
        // A real link is easy to add to a lure that wants a call.
        None => findings.extend(
            official(case, &claims).map(|credit| credit.scaled(if has_number { 0.4 } else { 1.0 })),
        ),
    }
    findings
}

/// A click tracker hides its target from the reader of a text as a shortener does.
fn is_unknown(link: &CaseLink) -> bool {
    (link.is_unknown() || link.owner == Owner::Service(Service::ClickTracker))
        && !link
            .link
            .domain
            .as_ref()
            .is_some_and(Domain::is_governments)
}

/// The brands that the text may speak for, the likeliest first, and how likely each is.
fn claims(case: &Case, words: &[String]) -> Vec<(BrandId, f32)> {
    let claim = |naming: Naming| {
        let opens = naming.words.start < OPENING_WORDS;
        let name = case.knowledge.brands.name(naming.brand);
        let strength = match (naming.ambiguous, opens) {
            (false, true) => 1.0,
            (false, false) => 0.7,
            (true, true) if case.message.text.contains(name) => 0.7,
            (true, _) => return None,
        };
        Some((naming.brand, strength))
    };
    let namings = case.knowledge.brands.named_in(words);
    let mut claims: Vec<_> = namings.into_iter().filter_map(claim).collect();
    claims.sort_by(|a, b| f32::total_cmp(&b.1, &a.1));
    claims
}

fn about_unknown(
    case: &Case,
    link: &CaseLink,
    words: &[String],
    claims: &[(BrandId, f32)],
) -> Vec<Finding> {
    let about = |kind| Finding::new(kind).about(&link.link.url);
    let domain = link.link.domain.as_ref();
    let is_cheap = domain.is_some_and(|it| case.knowledge.services.is(it, Service::AbusedEnding));
    // A shop that writes under the name of its site only mentions the carrier or the card.
    let is_authors = link.owner == Owner::Stranger
        && !is_cheap
        && domain.is_some_and(|domain| {
            let label = label_of(domain.site());
            let is_brands = |&(brand, _): &(BrandId, f32)| {
                let name = spelling::words(case.knowledge.brands.name(brand));
                label.contains(&name.concat())
            };
            label.len() >= 4 && words.concat().contains(label) && !claims.iter().any(is_brands)
        });
    let looks_ordinary = link.risk.is_some_and(|risk| risk < -2.0);
    let doubt = if is_authors || looks_ordinary {
        0.4
    } else {
        1.0
    };
    let claim = claims.first().map(|&(brand, strength)| {
        about(Kind::BrandLinksElsewhere)
            .with(Slot::Brand, case.knowledge.brands.name(brand))
            .scaled(strength * doubt)
    });
    let is_shortened = link.owner == Owner::Service(Service::Shortener);
    let strangeness = ramp(link.risk.unwrap_or(0.0), -4.0, -1.0).filter(|_| !is_shortened);
    let unknown = strangeness.map(|it| about(Kind::UnknownLink).scaled(it.min(doubt)));
    let is_coded = link.owner == Owner::Stranger && !is_authors && is_coded(link.link);
    let facts = [(is_cheap, Kind::AbusedEnding), (is_coded, Kind::CodedLink)];
    let facts = facts.into_iter().filter(|it| it.0).map(|it| about(it.1));
    claim.into_iter().chain(unknown).chain(facts).collect()
}

/// A name that is used once, and a code for each reader. A firm's own shortener has a short name,
/// and at its supplier it has a subdomain.
fn is_coded(link: &Link) -> bool {
    let code = link.url.path().trim_matches('/');
    let kinds: [fn(&u8) -> bool; 3] = [
        u8::is_ascii_lowercase,
        u8::is_ascii_digit,
        u8::is_ascii_uppercase,
    ];
    let is_within = |is_kind: &&fn(&u8) -> bool| code.as_bytes().iter().skip(1).any(is_kind);
    (link.domain.as_ref()).is_some_and(|domain| {
        domain.as_str() == domain.site() && label_of(domain.site()).len() >= 5
    }) && (5..=12).contains(&code.len())
        && code.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && kinds.iter().filter(is_within).count() >= 2
}

/// `tolls.gov-pay.example`: on a small screen the name seems to end before it does.
fn false_ending(case: &Case) -> Option<Finding> {
    let link = case.links.iter().find(|link| {
        let domain = link.link.domain.as_ref().filter(|_| is_unknown(link));
        domain.is_some_and(|domain| {
            let ending_at = domain.as_str().len() - domain.site().len();
            let name = &domain.as_str()[..ending_at + label_of(domain.site()).len()];
            [".com-", ".gov-", ".org-", ".gov.", ".co.uk-"]
                .iter()
                .any(|ending| name.contains(ending))
        })
    })?;
    Some(Finding::new(Kind::HiddenHost).about(&link.link.url))
}

/// For a text with no unknown link. Anyone can link to a brand's page, or be paid through one.
fn official(case: &Case, claims: &[(BrandId, f32)]) -> Option<Finding> {
    let (link, domain) = (case.links.iter())
        .find_map(|link| Some((link, link.link.domain.as_ref()?)))
        .filter(|(link, domain)| link.owner != Owner::Reader || case.is_own(domain))?;
    let is_claimed = |&(brand, _): &(BrandId, f32)| case.knowledge.brands.owns(brand, domain);
    let is_authors = domain.is_governments() || claims.iter().any(is_claimed);
    let strength = match link.owner {
        Owner::Service(_) => 0.3,
        Owner::Reader => 1.0,
        _ if is_authors => 1.0,
        _ => 0.6,
    };
    let credit = Finding::new(Kind::KnownLink).about(&link.link.url);
    Some(credit.scaled(strength))
}
