//! Findings about a web page: whose it seems to be, whose it is, and what it does with a secret.

use super::brands::BrandId;
use super::impersonation::{copyright_holder, lookalike_link};
use super::spelling::{label_of, words};
use super::{Case, Finding, Kind, Owner, Service, Slot};
use crate::mail::{Domain, Element, Feature, Field, Link, WebPage};

/// A page with a field and less text than this is there for the field.
const FORM_PAGE_BYTES: usize = 1500;
/// A longer title is an article's, which only mentions a brand.
const SIGN_IN_TITLE_WORDS: usize = 9;
const REFERENCES_READ: usize = 500;
/// Where kits are put on a site that was broken into. The site's own pages are never here.
const SOFTWARE_FOLDERS: [&str; 5] = [
    "/wp-content/",
    "/wp-includes/",
    "/wp-admin/",
    "/.well-known/",
    "/vendor/phpunit/",
];
/// The hosts that a provider of free mail keeps for itself.
const PROVIDERS_HOSTS: &str = "www login signin account accounts auth id mail webmail outlook";

/// How far the page is there to take what its reader types, from 0 to 1.
pub fn lure_of_page(page: &WebPage) -> f32 {
    let is_short = page.message.text.len() < FORM_PAGE_BYTES;
    match page.markup.field {
        Some(Field::Secret) => 1.0,
        _ if page.features.contains(&Feature::PasswordForm) => 1.0,
        Some(Field::Text) if is_short => 0.7,
        // A script may draw the form, where we cannot see it.
        _ if page.features.contains(&Feature::MostlyScript) => 0.4,
        _ => 0.0,
    }
}

/// `case` is that of the page's message.
pub fn find_in_page(case: &Case, page: &WebPage) -> Vec<Finding> {
    let (address, owner) = (page.address(), case.links[0].owner);
    let here = |kind| Finding::new(kind).about(&address.url);
    let has = |feature| page.features.contains(&feature);
    let mut findings = Vec::new();
    findings.extend(has(Feature::Exfiltration).then(|| Finding::new(Kind::SendsToBot)));
    let path = address.url.path().to_ascii_lowercase();
    let is_among_software = SOFTWARE_FOLDERS.iter().any(|folder| path.contains(folder));
    let sent_away = sent_away(case, page);
    // A town hall's site can be broken into, and an archive keeps copies of anything.
    let is_misused = is_among_software
        || owner != Owner::Brand && sent_away.as_ref().is_some_and(|it| it.strength >= 1.0);
    if is_known_site(case, address, owner) && !is_misused {
        findings.push(here(Kind::KnownSite));
        return findings;
    }
    let is_cheap = |domain| case.knowledge.services.is(domain, Service::AbusedEnding);

    let is_shared = matches!(owner, Owner::Service(service) if service <= Service::FileSharing);
    let facts = [
        (Kind::AsksForSecret, lure_of_page(page) >= 1.0),
        (Kind::PageOnSharedHost, is_shared),
        (Kind::PageAtBareAddress, address.domain.is_none()),
        (
            Kind::PageUnderAbusedEnding,
            address.domain.iter().any(is_cheap),
        ),
        (Kind::PageAmongSoftware, is_among_software),
        (Kind::HiddenScript, has(Feature::Obfuscation)),
        (Kind::HiddenDownload, has(Feature::Smuggling)),
    ];
    findings.extend(facts.iter().filter(|it| it.1).map(|it| here(it.0)));
    let lookalike = lookalike_link(case).map(|finding| Finding {
        kind: Kind::LookalikePage,
        ..finding
    });
    let names_itself = lookalike.is_none() && names_its_site(case, page);
    let worn = worn_brand(case, page).map(|(brand, strength)| {
        here(Kind::PageWearsBrand)
            .with(Slot::Brand, case.knowledge.brands.name(brand))
            .scaled(strength * if names_itself { 0.3 } else { 1.0 })
    });
    let is_plain = !is_shared && !address.domain.iter().any(is_cheap);
    findings.extend((names_itself && is_plain).then(|| here(Kind::NamesItsSite)));
    findings.extend([lookalike, worn, sent_away].into_iter().flatten());
    findings
}

fn is_known_site(case: &Case, address: &Link, owner: Owner) -> bool {
    let is_providers = |domain: &Domain| {
        let host = domain
            .as_str()
            .strip_suffix(domain.site())
            .unwrap_or_default();
        case.knowledge.services.is(domain, Service::FreeMail)
            && (host.is_empty() || PROVIDERS_HOSTS.split(' ').any(|own| own == label_of(host)))
    };
    match (owner, &address.domain) {
        (Owner::Brand | Owner::Reader | Owner::Service(Service::Common), _) => true,
        (Owner::Stranger, Some(domain)) => domain.is_governments() || is_providers(domain),
        _ => false,
    }
}

/// Whether the title or the copyright notice has the name under which the site is registered.
fn names_its_site(case: &Case, page: &WebPage) -> bool {
    let Some(domain) = &page.address().domain else {
        return false;
    };
    let label = words(label_of(domain.site()));
    let is_generic = |word: &String| {
        case.knowledge.is_office_word(word) || ["login", "signin", "sign", "in"].contains(&&**word)
    };
    let text = &page.message.text;
    let notice = text.rfind('©').map_or("", |at| &text[at..]);
    let names = [
        &page.markup.title,
        &notice[..notice.floor_char_boundary(80)],
    ]
    .map(words);
    let label = (!label.iter().all(is_generic)).then(|| label.concat());
    label.is_some_and(|label| {
        names.iter().any(|name| {
            let initials: String = name.iter().filter_map(|word| word.chars().next()).collect();
            let opens_label = |word: &String| {
                word.len() >= 5 && !is_generic(word) && label.starts_with(word.as_str())
            };
            name.contains(&label)
                || label.len() >= 5 && name.concat().contains(&label)
                || label.len() >= 3 && initials.contains(&label)
                || name.iter().any(opens_label)
        })
    })
}

/// The brand that the title, the copyright notice and the borrowed files point to, and how surely.
fn worn_brand(case: &Case, page: &WebPage) -> Option<(BrandId, f32)> {
    let brands = &case.knowledge.brands;
    let title = words(&page.markup.title);
    let is_short = title.len() <= SIGN_IN_TITLE_WORDS;
    let in_title = brands.named_in(&title).into_iter().map(|naming| {
        let strength = match (naming.ambiguous, is_short) {
            (false, true) => 0.8,
            (true, true) => 0.3,
            (_, false) => 0.2,
        };
        (naming.brand, strength)
    });
    let mut clues: Vec<_> = in_title.collect();
    clues.extend(copyright_holder(case).map(|brand| (brand, 0.5)));
    let mut borrowed = Vec::new();
    for (element, reference) in page.markup.references.iter().take(REFERENCES_READ) {
        // Honest pages have the buttons and badges of brands too, but not their icons.
        let strength = match element {
            Element::Icon => 0.6,
            Element::Media | Element::Stylesheet => 0.2,
            _ => continue,
        };
        let link = page.resolve(reference);
        let link = link.filter(|link| case.knowledge.services.of_link(link).is_none());
        let domain = link.and_then(|link| link.domain);
        let clue = domain.and_then(|domain| Some((brands.owners(&domain).next()?, strength)));
        borrowed.extend(clue.filter(|clue| !borrowed.contains(clue)));
    }
    clues.extend(borrowed);
    let total = |brand| {
        let own = clues.iter().filter(|clue| clue.0 == brand);
        (brand, own.map(|clue| clue.1).sum::<f32>().min(1.0))
    };
    let totals = clues.iter().map(|clue| total(clue.0));
    (totals.filter(|(_, strength)| *strength >= 0.5)).max_by(|a, b| a.1.total_cmp(&b.1))
}

/// Firms send a sign-in to their suppliers too, but seldom to a host that anyone can use.
fn sent_away(case: &Case, page: &WebPage) -> Option<Finding> {
    let (knowledge, own) = (case.knowledge, page.address());
    let label = |link: &Link| Some(label_of(link.domain.as_ref()?.site()).to_owned());
    let findings = page.secret_targets().filter_map(|target| {
        let is_brands = |domain| knowledge.brands.owners(domain).next().is_some();
        let strength = match knowledge.services.of_link(&target) {
            _ if target.url.host() == own.url.host() => return None,
            _ if target.domain.is_none() => 1.0,
            _ if label(&target) == label(own) => return None,
            Some(service) if service < Service::ClickTracker => 1.0,
            _ if target.domain.iter().any(is_brands) => return None,
            _ if target.url.path().ends_with(".php") => 1.0,
            _ => 0.5,
        };
        let finding = Finding::new(Kind::FormInBody).about(&target.url);
        Some(finding.scaled(strength))
    });
    findings.max_by(|a, b| a.strength.total_cmp(&b.strength))
}
