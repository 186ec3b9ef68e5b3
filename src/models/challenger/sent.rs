//! When a message says that it was sent: its Date header, or else a date in its text.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use regex::bytes::{Regex, RegexBuilder};

use crate::mail::Message;

const MONTHS: &str = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec";

/// The most reliable first. Some corpora put spaces around all punctuation.
static FORMS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    let year = "199[0-9]|20[0-3][0-9]";
    let month = format!(r"(?<name>{MONTHS})[a-z]{{0,6}}");
    let time = r"(?:[ ,]+(?:at )?(?<hour>\d\d?) ?: ?\d\d(?: ?: ?\d\d)? ?(?<half>[ap]m)?)?";
    [
        format!(r"\b(?<day>\d\d?) {month}[ ,.]+(?<year>{year})\b{time}"),
        format!(r"\b(?<month>\d\d?) ?/ ?(?<day>\d\d?) ?/ ?(?<year>{year}|\d\d)\b{time}"),
        format!(r"\b{month}[ .]+(?<day>\d\d?)[ ,]+(?<year>{year})\b{time}"),
        format!(r"\b(?<year>{year})\b"),
    ]
    .map(|form| {
        let mut builder = RegexBuilder::new(&form);
        let regex = builder.unicode(false).case_insensitive(true).build();
        regex.expect("the forms are valid")
    })
});

/// On the sender's own clock, to the hour. What a date leaves out is noon on 15 June.
pub fn sent(message: &Message) -> Option<DateTime> {
    [&message.headers.date, &message.text]
        .into_iter()
        .find_map(|text| FORMS.iter().find_map(|form| read(form, text)))
}

fn read(form: &Regex, text: &str) -> Option<DateTime> {
    let found = form.captures(text.as_bytes())?;
    let part = |name| text.get(found.name(name)?.range());
    let number = |name| part(name)?.parse::<i8>().ok();
    let year = match part("year")?.parse().ok()? {
        short @ 0..40 => short + 2000,
        short @ 90..100 => short + 1900,
        40..90 => return None,
        year => year,
    };
    let named = part("name").and_then(|name| {
        let mut months = MONTHS.split('|').zip(1..);
        Some(months.find(|(it, _)| it.eq_ignore_ascii_case(name))?.1)
    });
    let hour = match (number("hour").unwrap_or(12), part("half")) {
        (hour, Some(half)) => hour % 12 + 12 * i8::from(half.eq_ignore_ascii_case("pm")),
        (hour, None) => hour,
    };
    let month = named.or(number("month")).unwrap_or(6);
    DateTime::new(year, month, number("day").unwrap_or(15), hour, 0, 0, 0).ok()
}
