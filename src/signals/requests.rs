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
    let together = |first, second| {
        let places = cues
            .iter()
            .filter(|(cue, _)| *cue == first || *cue == second);
        places
            .clone()
            .zip(places.skip(1))
            .any(|(a, b)| a.0 != b.0 && a.1.abs_diff(b.1) < NEAR_BYTES)
    };
    let has_own_site = case.offered_links().any(|link| link.owner == Owner::Sender);
    let speaks_for_itself = case.is_verified_brand()
        || case.name_fits_domain() && (has_own_site || case.is_authenticated);
    let is_colleague =
        case.is_authenticated && case.sender.is_some_and(|sender| case.is_own(sender));

    if has(Cue::Charge) && !is_colleague && has_phone_number(&text) {
        let strength = match (speaks_for_itself || has_own_site, has(Cue::Cancel)) {
            (false, _)
                if case
                    .offered_links()
                    .filter(|link| link.owner == Owner::Brand)
                    .count()
                    >= 3 =>
            {
                Some(0.3)
            }
            (false, true) => Some(1.0),
            (false, false) if case.has_borrowed_address() => Some(0.8),
            (false, false) => Some(0.4),
            (true, _) => None,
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
    if together(Cue::BankDetails, Cue::Change) && !case.is_verified_brand() && !is_colleague {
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

/// Ten to thirteen digits in short groups, as a number is written to be dialled.
fn has_phone_number(text: &str) -> bool {
    let is_part = |c: char| c.is_ascii_digit() || " +()-.–—_*~[]{}".contains(c);
    text.split(|c: char| !is_part(c))
        .filter(|run| run.len() >= 10)
        .any(|run| {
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
}

#[cfg(test)]
mod tests {
    use super::has_phone_number;

    #[test]
    fn phone_numbers_differ_from_dates_and_order_numbers() {
        for text in [
            "call +1 (555) 010-0199 now",
            "on 555.010.0199",
            "+442079460000",
            "0800 123 4567",
        ] {
            assert!(has_phone_number(text), "{text}");
        }
        for text in [
            "order 123-1234567-1234567",
            "at 2026-03-04 10",
            "id 5550100199",
            "$1,204.50",
        ] {
            assert!(!has_phone_number(text), "{text}");
        }
    }
}
