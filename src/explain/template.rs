//! Sentences from the findings' own templates.

use super::inert;
use crate::signals::{Family, Finding, Kind, Role, Slot};

const LONGEST_SLOT: usize = 60;
const FILE_OPENING: usize = 30;
/// A finding that added less than this is not worth the reader's time.
const WORTH_SAYING: f32 = 0.25;

/// How the sentence should leave its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Warning,
    Caution,
    Reassurance,
}

/// What one finding says, as words that follow "This message".
pub fn detail(finding: &Finding) -> String {
    let mut detail = String::new();
    for (index, piece) in finding.kind.sentence().split(['{', '}']).enumerate() {
        if index % 2 == 0 {
            detail.push_str(piece);
        } else if let Some((slot, text)) = finding
            .slots
            .iter()
            .find(|(slot, _)| <&str>::from(slot) == piece)
        {
            detail.push_str(&clean(*slot, text));
        }
    }
    detail
}

/// The sender wrote this text: it must stay short, on one line, and unclickable.
fn clean(slot: Slot, text: &str) -> String {
    let is_plain = |c: &char| c.is_alphanumeric() || " .-_@&'+:".contains(*c);
    let plain: String = text
        .chars()
        .map(|c| if is_plain(&c) { c } else { ' ' })
        .collect();
    let plain: Vec<char> = plain
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .collect();
    let is_quoted = matches!(slot, Slot::Name | Slot::File);
    // The end of a host or a file name is the part that tells.
    let short: String = match plain.len().checked_sub(LONGEST_SLOT) {
        None | Some(0) => plain.into_iter().collect(),
        Some(_) if slot == Slot::Name => plain[..LONGEST_SLOT].iter().chain(&['~']).collect(),
        Some(excess) if slot == Slot::File => plain[..FILE_OPENING]
            .iter()
            .chain(&['~'])
            .chain(&plain[excess + FILE_OPENING..])
            .collect(),
        Some(excess) => ['~'].iter().chain(&plain[excess..]).collect(),
    };
    let defanged = match short.rsplit_once('.') {
        Some((name, ending)) if slot == Slot::File && is_plain_extension(ending) => {
            format!("{}.{ending}", inert(name))
        }
        _ => inert(&short),
    };
    if is_quoted {
        format!("\"{defanged}\"")
    } else {
        defanged
    }
}

/// `pdf` is one, but `zip` and `com` also end the names of sites.
fn is_plain_extension(ending: &str) -> bool {
    let suffix = ending.to_ascii_lowercase();
    ending.bytes().all(|letter| letter.is_ascii_alphanumeric())
        && psl::suffix(suffix.as_bytes()).is_none_or(|suffix| !suffix.is_known())
}

/// One verdict's explanation, from its findings and what each added, strongest first.
pub fn sentence(subject: &str, tone: Tone, findings: &[(&Finding, f32)]) -> String {
    let reasons = reasons(subject, tone, findings);
    match findings
        .iter()
        .find(|(finding, _)| finding.kind == Kind::Overloaded)
    {
        Some((overloaded, _)) => format!("{reasons} It {}.", detail(overloaded)),
        None => reasons,
    }
}

fn reasons(subject: &str, tone: Tone, findings: &[(&Finding, f32)]) -> String {
    let with_role = |role| {
        findings
            .iter()
            .find(|(finding, _)| finding.kind.role() == role)
            .map(|(finding, _)| *finding)
    };
    if tone == Tone::Reassurance {
        let has_doubts = findings.iter().any(|(_, weight)| *weight >= WORTH_SAYING);
        let opening = if has_doubts {
            "Too little points to phishing"
        } else {
            "No sign of phishing was found"
        };
        let credit = findings
            .last()
            .filter(|(_, weight)| *weight <= -WORTH_SAYING)
            .map(|(finding, _)| *finding);
        return match with_role(Role::Acquits).or(credit) {
            Some(credit) => format!("{opening}: this {subject} {}.", detail(credit)),
            None => format!("{opening}."),
        };
    }
    let reasons = findings
        .iter()
        .filter(|(_, weight)| *weight >= WORTH_SAYING)
        .map(|(finding, _)| *finding);
    let is_wording = |finding: &&Finding| finding.kind.family() == Family::Wording;
    let first = (with_role(Role::Convicts).or_else(|| with_role(Role::Warns)))
        .or_else(|| reasons.clone().find(|finding| !is_wording(finding)))
        .or_else(|| findings.first().map(|(finding, _)| *finding));
    let Some(first) = first else {
        return format!("Nothing speaks for this {subject}. Be careful with it.");
    };
    let names_sender = |finding: &Finding| finding.kind.sentence().contains("{sender}");
    let second = reasons.clone().find(|finding| {
        finding.kind.family() != first.kind.family()
            && !(names_sender(first) && names_sender(finding))
    });
    let why = match second {
        Some(second) => format!("{}, and it {}", detail(first), detail(second)),
        None => detail(first),
    };
    let why = if subject == "link" {
        why.replace("links to", "leads to")
    } else {
        why
    };
    let advice = match (subject, tone) {
        ("page", Tone::Warning) => "Don't type anything into it or open what it downloads.",
        _ => advice(tone, reasons),
    };
    format!("This {subject} {why}. {advice}")
}

fn advice<'a>(tone: Tone, reasons: impl Iterator<Item = &'a Finding>) -> &'static str {
    if tone == Tone::Caution {
        return "Check it by another route before you act on it.";
    }
    let mut specific = reasons.filter_map(|finding| match (finding.kind, finding.kind.family()) {
        (Kind::CallbackNumber | Kind::NumberToCall, _) => Some("Don't call its number."),
        (Kind::GiftCardRequest | Kind::ChangedBankDetails, _) => {
            Some("Don't pay or change anything because of it.")
        }
        (Kind::QrCodeLink, _) => Some("Don't scan its code."),
        (_, Family::Attachments) => Some("Don't open its attachment."),
        _ => finding.link.as_ref().map(|_| "Don't use the link."),
    });
    specific
        .next()
        .unwrap_or("Don't reply to it or do what it asks.")
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_gap_in_a_sentence_is_a_slot() {
        for kind in Kind::iter() {
            for gap in kind.sentence().split(['{', '}']).skip(1).step_by(2) {
                assert!(
                    Slot::iter().any(|slot| <&str>::from(slot) == gap),
                    "{kind}: {gap}"
                );
            }
        }
    }

    #[test]
    fn the_senders_text_cannot_break_out_of_its_slot() {
        let finding = Finding::new(Kind::UnrelatedName)
            .with(Slot::Name, "Bank\"\r\nX-Evil: <b>{sender}</b> go.example/x")
            .with(Slot::Sender, format!("{}.evil.example", "a".repeat(200)));
        let expected = format!(
            "signs as \"Bank X-Evil: b sender b go[.]example x\" but comes from ~{}[.]evil[.]example",
            "a".repeat(47)
        );
        assert_eq!(detail(&finding), expected);
    }
}
