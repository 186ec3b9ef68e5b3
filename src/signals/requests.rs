//! Findings about phishing that needs no link: a number to call, gift cards, a new bank account.

use super::cues::Cue;
use super::{Case, Finding, Kind, Owner};

/// Two cues this close belong to one request.
const NEAR_BYTES: usize = 160;

pub(super) fn find(case: &Case, findings: &mut Vec<Finding>) {
    let message = case.message;
    let carried = message
        .attachments
        .iter()
        .map(|attachment| attachment.text.as_str());
    let text = [message.headers.subject.as_str(), &message.text]
        .into_iter()
        .chain(carried)
        .collect::<Vec<_>>()
        .join("\n");
    let cues = case.knowledge.cues.in_text(&text);
    let has = |cue| cues.iter().any(|(found, _)| *found == cue);
    let places = |cue| -> Vec<usize> {
        let mut places: Vec<_> = cues
            .iter()
            .filter(|(found, _)| *found == cue)
            .map(|(_, at)| *at)
            .collect();
        places.sort_unstable();
        places
    };
    let has_own_site = case.offered_links().any(|link| link.owner == Owner::Sender);
    let speaks_for_itself = case.is_verified_brand()
        || case.name_fits_domain() && (has_own_site || case.is_authenticated);
    let is_colleague =
        case.is_authenticated && case.sender.is_some_and(|sender| case.is_own(sender));

    let numbers = if has(Cue::Charge) && !is_colleague {
        phone_numbers(&text)
    } else {
        Vec::new()
    };
    let borrows_a_brand = findings.iter().any(|finding| {
        matches!(
            finding.kind,
            Kind::BrandInContent | Kind::BrandImpersonation
        )
    });
    if !numbers.is_empty() && (borrows_a_brand || !(speaks_for_itself || has_own_site)) {
        let cancels = places(Cue::Cancel);
        let brand_links = case
            .offered_links()
            .filter(|link| link.owner == Owner::Brand)
            .count();
        let strength = if brand_links >= 3 {
            Some(0.3)
        } else if numbers.iter().any(|number| is_near(*number, &cancels)) {
            Some(1.0)
        } else {
            // A number in a signature is no callback.
            (borrows_a_brand || case.has_borrowed_address() && !case.is_from_person())
                .then_some(0.8)
        };
        findings
            .extend(strength.map(|strength| Finding::new(Kind::CallbackNumber).scaled(strength)));
    }
    let subject = &message.headers.subject;
    let is_passed_on =
        !message.headers.references.is_empty() || subject.bytes().take(5).any(|byte| byte == b':');
    if case.has_free_mail
        && !is_passed_on
        && cues
            .iter()
            .any(|(cue, at)| *cue == Cue::OrderNotice && *at < subject.len())
    {
        findings.push(Finding::new(Kind::OrderFromFreeMail));
    }
    // Shops sell gift cards and banks mention accounts, but they do it with links to themselves.
    if has(Cue::GiftCard) && has(Cue::Favour) && !has_own_site && !is_colleague {
        findings.push(Finding::new(Kind::GiftCardRequest));
    }
    let (changes, denials) = (places(Cue::Change), places(Cue::NoChange));
    let is_changed = |details: &usize| is_near(*details, &changes) && !is_near(*details, &denials);
    if places(Cue::BankDetails).iter().any(is_changed) && !case.is_verified_brand() && !is_colleague
    {
        findings.push(Finding::new(Kind::ChangedBankDetails).scaled(
            if has_own_site && speaks_for_itself {
                0.5
            } else {
                1.0
            },
        ));
    }
    if has(Cue::WalletSecret) && !speaks_for_itself && case.offered_links().next().is_some() {
        findings.push(Finding::new(Kind::WalletLure));
    }
}

/// `places` is sorted.
fn is_near(at: usize, places: &[usize]) -> bool {
    let next = places.partition_point(|place| place + NEAR_BYTES <= at);
    places
        .get(next)
        .is_some_and(|place| *place < at + NEAR_BYTES)
}

/// The places of ten to thirteen digits in short groups, as a number is written to be dialled.
fn phone_numbers(text: &str) -> Vec<usize> {
    let is_part = |c: char| c.is_ascii_digit() || " +()-.–—_*~[]{}".contains(c);
    text.split(|c: char| !is_part(c))
        .filter(|run| run.len() >= 10)
        .filter(|run| {
            let groups: Vec<usize> = run
                .split(|c: char| !c.is_ascii_digit())
                .map(str::len)
                .filter(|length| *length > 0)
                .collect();
            let is_international = run.contains('+');
            (10..=13).contains(&groups.iter().sum::<usize>())
                && (is_international
                    || groups.len() >= 3
                        && groups.iter().all(|length| *length <= 5)
                        && groups[..3] != [4, 2, 2])
        })
        .map(|run| run.as_ptr().addr() - text.as_ptr().addr())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::phone_numbers;

    #[test]
    fn phone_numbers_differ_from_dates_and_order_numbers() {
        for text in [
            "call +1 (555) 010-0199 now",
            "on 555.010.0199",
            "+442079460000",
            "0800 123 4567",
        ] {
            assert_eq!(phone_numbers(text).len(), 1, "{text}");
        }
        for text in [
            "order 123-1234567-1234567",
            "at 2026-03-04 10",
            "id 5550100199",
            "$1,204.50",
        ] {
            assert!(phone_numbers(text).is_empty(), "{text}");
        }
    }
}
