//! Disguises for a phishing URL, for measuring the model and for hardening it.

use rand::prelude::*;
use url::{Position, Url};

use crate::models::url_input::site_of;

const LOOK_ALIKES: [(char, char); 6] = [
    ('o', '0'),
    ('l', '1'),
    ('i', '1'),
    ('e', '3'),
    ('a', '4'),
    ('s', '5'),
];
const SUBSTITUTED_SHARE: f64 = 0.3;
const MISLEADING_WORDS: [&str; 8] = [
    "secure", "login", "account", "verify", "support", "update", "service", "portal",
];
const HARMLESS_WORDS: [&str; 12] = [
    "news", "garden", "history", "how", "review", "the", "summer", "guide", "music", "of", "city",
    "recipes",
];

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Attack {
    /// Digits for letters that they resemble, everywhere but in the public suffix.
    Substitution,
    /// A misleading subdomain and a misleading path.
    Obfuscation,
    /// The path and query replaced by those of an article: an attacker who knows the model.
    Camouflage,
}

impl Attack {
    pub fn apply(self, url: &Url, rng: &mut impl Rng) -> Url {
        let site = site_of(url);
        let suffix = site.find('.').map_or("", |dot| &site[dot..]);
        let host = url.host_str().unwrap_or_default();
        let front = url.domain().and_then(|host| host.strip_suffix(suffix));
        let rest = &url[Position::BeforePath..];
        let (host, rest) = match self {
            Self::Substitution => (
                front.map_or(host.into(), |front| substitute(front, rng) + suffix),
                substitute(rest, rng),
            ),
            Self::Obfuscation => (
                front.map_or(host.into(), |_| {
                    format!("{}.{host}", words(&MISLEADING_WORDS, 2, "-", rng))
                }),
                format!("/{}{rest}", words(&MISLEADING_WORDS, 2, "/", rng)),
            ),
            Self::Camouflage => (
                host.into(),
                format!("/blog/{}", words(&HARMLESS_WORDS, 4, "-", rng)),
            ),
        };
        let port = &url[Position::AfterHost..Position::AfterPort];
        let disguised = format!("{}{host}{port}{rest}", &url[..Position::BeforeHost]);
        // A substitution can break a Punycode label, and the attacker would then not make it.
        Url::parse(&disguised).unwrap_or_else(|_| url.clone())
    }
}

fn substitute(text: &str, rng: &mut impl Rng) -> String {
    text.chars()
        .map(
            |letter| match LOOK_ALIKES.iter().find(|pair| pair.0 == letter) {
                Some(&(_, digit)) if rng.random_bool(SUBSTITUTED_SHARE) => digit,
                _ => letter,
            },
        )
        .collect()
}

fn words(from: &[&str], count: usize, separator: &str, rng: &mut impl Rng) -> String {
    from.sample(rng, count)
        .copied()
        .collect::<Vec<_>>()
        .join(separator)
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn every_attack_changes_the_url_and_keeps_its_suffix() {
        let url =
            Url::parse("https://online.sales-tools.co.il:81/sessions/close?site=else").unwrap();
        let mut rng = StdRng::seed_from_u64(1);
        for attack in Attack::VARIANTS.repeat(20) {
            let disguised = attack.apply(&url, &mut rng);
            assert_ne!(disguised, url);
            assert!(disguised.authority().ends_with(".co.il:81"), "{disguised}");
        }
    }
}
