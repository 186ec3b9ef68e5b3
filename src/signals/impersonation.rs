//! Findings about posing as a brand, or as the reader's own organisation.

use rustc_hash::FxHashSet;

use super::brands::{BrandId, HostParts, Likeness};
use super::cues::Office;
use super::spelling::{label_of, outline, words};
use super::{Case, CaseLink, Finding, Kind, Outcome, Owner, Service, Slot};
use crate::mail::Domain;

/// How much of the text's start, and of what follows a copyright sign, can name the author.
const LETTERHEAD_BYTES: usize = 240;
const COPYRIGHT_BYTES: usize = 48;
const FEW_LINKS: usize = 5;
/// No other firm's domain is one slip away from a name this long.
const UNIQUE_LABEL: usize = 10;

pub(super) fn find(case: &Case, findings: &mut Vec<Finding>) {
    findings.extend(brand_in_name(case).or_else(|| brand_in_content(case)));
    let signals = [
        lookalike_sender,
        lookalike_link,
        false_brand_link,
        protected_name,
        own_organisation,
    ];
    findings.extend(signals.iter().filter_map(|signal| signal(case)));
}

fn about_brand(kind: Kind, brand: &str, case: &Case) -> Finding {
    Finding::new(kind)
        .with(Slot::Brand, brand)
        .with(Slot::Sender, case.sender_text())
}

fn brand_in_name(case: &Case) -> Option<Finding> {
    let brands = &case.knowledge.brands;
    let namings = brands.named_in(&case.name_words);
    if case.is_verified_brand() && case.name_fits_domain()
        || namings
            .iter()
            .any(|naming| case.sender_brands.contains(&naming.brand))
    {
        return None;
    }
    let is_office = |word: &String| {
        case.knowledge.cues.office(word).is_some() || word.len() < 3 || word.parse::<u64>().is_ok()
    };
    let is_own_domain = case.name_fits_domain() && !case.has_dressed_up_domain();
    let is_own_name = is_own_domain || case.is_from_person();
    let mailbox = case
        .message
        .headers
        .author()
        .map_or("", |author| &author.local);
    let spelt_out = case
        .name
        .split([' ', '@'])
        .filter(|word| word.contains('.'))
        .filter_map(Domain::parse);
    let by_domain = spelt_out.filter_map(|domain| {
        let brand = brands
            .owners(&domain)
            .next()
            .filter(|brand| !case.sender_brands.contains(brand))?;
        (!case.is_own(&domain) && !case.is_list_post()).then_some((brand, 1.0))
    });
    let claims = namings.iter().filter_map(|naming| {
        let mut others = case.name_words[..naming.words.start]
            .iter()
            .chain(&case.name_words[naming.words.end..]);
        let stands_alone = others.clone().next().is_none();
        // Any brand can be somebody's surname or trade; then the mailbox has their own name.
        let is_persons = others
            .clone()
            .any(|word| !is_office(word) && mailbox.contains(word.as_str()))
            || case.name.contains(',') && case.is_from_person();
        let strength = match (naming.ambiguous, others.all(is_office)) {
            (false, true) => 1.0,
            // "Norton Family Dental" at its own domain is nobody's imitation.
            (false, false) if is_own_domain || is_persons => 0.3,
            (false, false) => 0.8,
            (true, false) if is_own_name || !is_named_in_content(case, naming.brand) => {
                return None;
            }
            (true, false) => 0.7,
            (true, true) if !stands_alone && !case.has_office_name() => return None,
            (true, true) if is_own_domain => {
                if stands_alone {
                    0.3
                } else {
                    0.6
                }
            }
            (true, true) if stands_alone && !is_named_in_content(case, naming.brand) => 0.5,
            (true, true) => 0.9,
        };
        Some((naming.brand, strength))
    });
    let (brand, strength) = claims
        .chain(by_domain)
        .max_by(|a, b| f32::total_cmp(&a.1, &b.1))?;
    // A brand's agents, and its domains that we do not know, lead only to it and to themselves.
    let is_theirs = |domain: &Domain| brands.owns(brand, domain);
    let is_agent = case.is_authenticated
        && !case.has_borrowed_address()
        && !case.has_dressed_up_domain()
        && !case.offered_links().any(|link| link.is_unknown())
        && case
            .offered_links()
            .any(|link| link.link.domain.as_ref().is_some_and(is_theirs));
    let strength = if is_agent || case.is_verified_brand() {
        strength * 0.6
    } else {
        strength
    };
    Some(about_brand(Kind::BrandImpersonation, brands.name(brand), case).scaled(strength))
}

fn letterhead(case: &Case) -> Vec<String> {
    let carried = case
        .message
        .attachments
        .iter()
        .map(|attachment| &attachment.text)
        .take(2);
    let openings = [&case.message.text].into_iter().chain(carried);
    let openings = openings
        .flat_map(|text| text[..text.floor_char_boundary(LETTERHEAD_BYTES)].split_whitespace());
    openings
        .filter(|word| !word.contains(['/', '@']))
        .flat_map(words)
        .collect()
}

fn is_named_in_content(case: &Case, brand: BrandId) -> bool {
    let names = |words: &[String]| {
        case.knowledge
            .brands
            .named_in(words)
            .iter()
            .any(|naming| naming.brand == brand)
    };
    names(&case.subject_words) || names(&letterhead(case)) || copyright_holder(case) == Some(brand)
}

pub(super) fn copyright_holder(case: &Case) -> Option<BrandId> {
    let text = &case.message.text;
    let notice = &text[text.rfind('©')?..];
    let words = words(&notice[..notice.floor_char_boundary(COPYRIGHT_BYTES)]);
    let holder = words
        .iter()
        .position(|word| word.parse::<u16>().is_err() && word != "copyright")?;
    let first = case
        .knowledge
        .brands
        .named_in(&words[holder..])
        .into_iter()
        .next();
    first
        .filter(|naming| naming.words.start == 0)
        .map(|naming| naming.brand)
}

/// Mail that wears a brand's letterhead. A sender who writes under its own name only mentions it.
fn brand_in_content(case: &Case) -> Option<Finding> {
    let is_open_about_itself =
        case.name_fits_domain() && case.offered_links().any(|link| link.owner == Owner::Sender);
    if !case.sender_brands.is_empty() || case.is_list_post() {
        return None;
    }
    let brands = &case.knowledge.brands;
    let named = |words: &[String]| {
        brands
            .named_in(words)
            .into_iter()
            .find(|naming| !naming.ambiguous)
            .map(|naming| naming.brand)
    };
    let mailbox = case
        .message
        .headers
        .author()
        .map(|author| words(&author.local))
        .unwrap_or_default();
    let (brand, strength) = match copyright_holder(case) {
        Some(brand) => (brand, if is_open_about_itself { 0.7 } else { 1.0 }),
        None if is_open_about_itself => return None,
        None => (named(&mailbox).map(|brand| (brand, 0.8)))
            .or_else(|| Some((named(&case.subject_words)?, 0.7)))
            .or_else(|| Some((named(&letterhead(case))?, 0.5)))?,
    };
    let is_theirs = |link: &CaseLink| {
        link.link
            .domain
            .as_ref()
            .is_some_and(|domain| brands.owns(brand, domain))
    };
    // A forwarded notice, or an invitation to a meeting, leads to the brand that it names.
    if case.offered_links().any(is_theirs) && !case.offered_links().any(CaseLink::is_unknown) {
        return None;
    }
    Some(about_brand(Kind::BrandInContent, brands.name(brand), case).scaled(strength))
}

/// The brand or own domain that `domain` resembles, and how telling the likeness is.
fn imitated<'a>(case: &'a Case, domain: &Domain) -> Option<(&'a str, f32)> {
    let brands = &case.knowledge.brands;
    if case.is_own(domain) || brands.owners(domain).next().is_some() {
        return None;
    }
    let host = HostParts::new(domain, case.knowledge.services.is_shared(domain));
    let own = case.own_domains.iter().filter_map(|own| {
        let likeness = host.likeness_to(label_of(own.site()))?;
        // Firms hold their name under several endings and at their suppliers; unless the
        // administrator has listed the real ones, those prove nothing.
        let is_listed = case.knowledge.protected_domains.contains(own);
        let is_registered = label_of(domain.site()).contains(label_of(own.site()));
        let is_no_accident =
            likeness == Likeness::Typo && label_of(own.site()).len() >= UNIQUE_LABEL;
        let likeness = if is_no_accident {
            Likeness::Disguise
        } else {
            likeness
        };
        (likeness > Likeness::Contains || is_listed && is_registered)
            .then_some((own.site(), likeness))
    });
    let brand = brands
        .imitated_by(&host)
        .map(|(brand, likeness)| (brands.name(brand), likeness));
    let (name, likeness) = own.chain(brand).max_by_key(|(_, likeness)| *likeness)?;
    let strength = match likeness {
        Likeness::Contains => 0.4,
        Likeness::Typo => 0.7,
        Likeness::Disguise => 1.0,
    };
    Some((name, strength))
}

fn lookalike_sender(case: &Case) -> Option<Finding> {
    let is_known = case.sender_is(Service::FreeMail)
        || case.sender_is(Service::Common)
        || case.sender_is(Service::ClickTracker);
    let (brand, strength) = imitated(case, case.sender.filter(|_| !is_known)?)?;
    // An honest firm with a similar name signs with its own, and names no brand.
    let names_brand = |words: &[String]| {
        let brands = &case.knowledge.brands;
        brands
            .named_in(words)
            .iter()
            .any(|naming| brands.name(naming.brand) == brand)
    };
    let is_coincidence = strength < 1.0
        && !case.own_domains.iter().any(|own| own.site() == brand)
        && !names_brand(&case.name_words)
        && !names_brand(&case.subject_words)
        && (case.name_fits_domain() || case.is_list_post());
    (!is_coincidence).then(|| about_brand(Kind::LookalikeSender, brand, case).scaled(strength))
}

pub(super) fn lookalike_link(case: &Case) -> Option<Finding> {
    let mut seen = FxHashSet::default();
    let candidates = case.offered_links().filter(|link| {
        matches!(
            link.owner,
            Owner::Stranger | Owner::Sender | Owner::Service(Service::FreeHosting)
        )
    });
    let imitations = candidates.filter_map(|link| {
        let domain = link
            .link
            .domain
            .as_ref()
            .filter(|domain| seen.insert(*domain))?;
        // The sender's own name is `lookalike_sender`'s business; here only a plain disguise counts.
        let is_telling = |(_, strength): &(&str, f32)| {
            link.owner != Owner::Sender || *strength >= 1.0 && Some(domain) != case.sender
        };
        Some((link.link, imitated(case, domain).filter(is_telling)?))
    });
    let (link, (brand, strength)) = imitations.max_by(|a, b| a.1.1.total_cmp(&b.1.1))?;
    // A brand keeps pages under its name at its suppliers.
    let own_links = case
        .offered_links()
        .filter(|link| link.owner == Owner::Sender)
        .count();
    let is_brands = case.is_verified_brand()
        || case.has_brands_address()
            && own_links >= 3
            && case.authentication.dmarc != Outcome::Fail;
    if strength < 1.0 && is_brands {
        return None;
    }
    Some(
        Finding::new(Kind::LookalikeLink)
            .with(Slot::Brand, brand)
            .about(&link.url)
            .scaled(strength),
    )
}

/// A brand's full address as the text of a link that stays with a sender who is not that brand.
/// A newsletter's tracker does the same, but to many links.
fn false_brand_link(case: &Case) -> Option<Finding> {
    if case.has_brands_address() || case.offered_links().nth(FEW_LINKS).is_some() {
        return None;
    }
    let mut own_links = case
        .offered_links()
        .filter(|link| link.owner == Owner::Sender && link.link.text.contains("://"));
    own_links.find_map(|link| {
        let shown = link
            .link
            .shown
            .as_ref()
            .filter(|shown| !case.knowledge.services.is_shared(shown))?;
        let brand = case.knowledge.brands.owners(shown).next()?;
        let finding =
            Finding::new(Kind::FalseBrandLink).with(Slot::Brand, case.knowledge.brands.name(brand));
        Some(finding.with(Slot::Shown, shown).about(&link.link.url))
    })
}

fn protected_name(case: &Case) -> Option<Finding> {
    let is_inside = case.sender.is_some_and(|sender| case.is_own(sender));
    // Services that act for a colleague put the colleague's name on their own mail.
    if is_inside || case.is_verified_brand() || case.knowledge.protected_names.is_empty() {
        return None;
    }
    let outlines: Vec<String> = case.name_words.iter().map(|word| outline(word)).collect();
    let (name, _) = case.knowledge.protected_names.iter().find(|(_, parts)| {
        !parts.is_empty()
            && (parts.iter().all(|part| outlines.contains(part))
                || outlines.concat() == parts.concat())
    })?;
    let strength = if case.is_list_post() { 0.6 } else { 1.0 };
    Some(
        Finding::new(Kind::ProtectedName)
            .with(Slot::Name, name)
            .with(Slot::Sender, case.sender_text())
            .scaled(strength),
    )
}

/// Outside mail that signs as the reader's own domain, or as one of its internal offices.
fn own_organisation(case: &Case) -> Option<Finding> {
    let is_inside = case.sender.is_some_and(|sender| case.is_own(sender));
    if is_inside || case.is_verified_brand() || case.name_fits_domain() {
        return None;
    }
    let (name, subject) = (
        case.name.to_lowercase(),
        case.message.headers.subject.to_lowercase(),
    );
    let is_internal_office = case
        .name_words
        .iter()
        .any(|word| case.knowledge.cues.office(word) == Some(Office::Internal))
        || ["help desk", "service desk", "human resources"]
            .iter()
            .any(|office| name.contains(office));
    let claims = case.own_domains.iter().filter_map(|own| {
        let label = label_of(own.site());
        let signs_with_label = label.len() >= 4
            && case.has_office_name()
            && case.name_words.concat().contains(&label.replace('-', ""));
        let titled = subject
            .match_indices(own.site())
            .any(|(at, _)| !subject[..at].ends_with('@'));
        // Payroll and benefits suppliers sign with their customer's name, and link to themselves.
        let could_be_supplier =
            case.is_authenticated && !case.offered_links().any(CaseLink::is_unknown);
        let strength = if name.contains(own.site()) {
            1.0
        } else if signs_with_label {
            if could_be_supplier { 0.5 } else { 1.0 }
        } else {
            (titled && !case.is_list_post()).then_some(0.5)?
        };
        Some(about_brand(Kind::PosesAsOwnDomain, own.site(), case).scaled(strength))
    });
    claims
        .max_by(|a, b| a.strength.total_cmp(&b.strength))
        .or_else(|| {
            let is_suppliers_desk =
                case.sender_is(Service::ClickTracker) && case.name_fits_subdomain();
            (is_internal_office && !is_suppliers_desk).then(|| {
                Finding::new(Kind::PosesAsOffice)
                    .with(Slot::Name, &case.name)
                    .with(Slot::Sender, case.sender_text())
            })
        })
}
