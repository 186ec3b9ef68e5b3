//! The features of a page's address. Where a name misleads, the published column is what counts.

use url::{Position, Url};

use super::{Features, ratio};
use crate::models::url_input::site_of;

const COUNTED: [(&str, char); 16] = [
    ("nb_dots", '.'),
    ("nb_hyphens", '-'),
    ("nb_at", '@'),
    ("nb_qm", '?'),
    ("nb_and", '&'),
    ("nb_or", '|'),
    ("nb_eq", '='),
    ("nb_underscore", '_'),
    ("nb_tilde", '~'),
    ("nb_percent", '%'),
    ("nb_slash", '/'),
    ("nb_star", '*'),
    ("nb_colon", ':'),
    ("nb_comma", ','),
    ("nb_semicolumn", ';'),
    ("nb_dollar", '$'),
];
/// The words that the `phish_hints` column counts.
const HINTS: &str = "wp login includes admin content site images js alibaba css myaccount dropbox \
    themes plugins signin view";
const LURE_WORDS: &str = "secur verif account update confirm auth bank pay mail support service";

pub fn address_features(url: &Url) -> Features {
    let (whole, host) = (url.as_str(), url.host_str().unwrap_or_default());
    let lower = whole.to_ascii_lowercase();
    let rest = url[Position::BeforePath..].to_ascii_lowercase();
    let site = site_of(url);
    let ending = (url.domain().and(site.split_once('.'))).map_or("", |(_, ending)| ending);
    let name = host.strip_suffix(ending).unwrap_or(host);
    let subdomain = host.strip_suffix(site).unwrap_or_default();
    let (in_host, in_rest) = (words(name), words(&rest));
    let all = [in_host.as_slice(), &in_rest].concat();

    let count = |count: usize| count as f32;
    let digits = |text: &str| ratio(text.bytes().filter(u8::is_ascii_digit).count(), text.len());
    let with = |part| count(all.iter().filter(|word| word.contains(part)).count());
    let occurrences = |list: &str| count(list.split(' ').map(|it| lower.matches(it).count()).sum());
    let has_ending = |text: &str| f32::from(!ending.is_empty() && text.contains(ending));
    let longest_run = |is_in: fn(char) -> bool| lower.split(|c| !is_in(c)).map(str::len).max();
    let is_consonant = |c: char| c.is_ascii_alphabetic() && !"aeiouy".contains(c);
    let has_hex = longest_run(|c| c.is_ascii_hexdigit()) >= Some(7);
    let switches = (whole.as_bytes().windows(2))
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());

    let mut features =
        Features::from(COUNTED.map(|(name, c)| (name, count(whole.matches(c).count()))));
    features.extend([
        ("length_url", count(whole.len())),
        ("length_hostname", count(host.len())),
        ("ip", f32::from(url.domain().is_none() || has_hex)),
        ("port", f32::from(url.port().is_some())),
        ("punycode", f32::from(host.starts_with("xn--"))),
        ("nb_space", count(whole.matches("%20").count())),
        ("nb_www", with("www")),
        ("nb_com", with("com")),
        ("nb_dslash", f32::from(rest.contains("//"))),
        ("http_in_path", count(rest.matches("http").count())),
        ("ratio_digits_url", digits(whole)),
        ("ratio_digits_host", digits(host)),
        ("tld_in_path", has_ending(&rest)),
        ("tld_in_subdomain", has_ending(subdomain)),
        ("nb_subdomains", count(whole.matches('.').count().min(3))),
        ("length_words_raw", count(all.len())),
        ("phish_hints", occurrences(HINTS)),
        // These have no published column.
        ("lure_words", occurrences(LURE_WORDS)),
        ("path_length", count(url.path().len())),
        ("query_length", count(url.query().map_or(0, str::len))),
        ("ends_in_slash", f32::from(url.path().ends_with('/'))),
        ("ends_in_php", f32::from(url.path().ends_with(".php"))),
        ("host_labels", count(host.split('.').count())),
        ("host_hyphens", count(host.matches('-').count())),
        ("ending_length", count(ending.len())),
        ("capitals", count(whole.matches(char::is_uppercase).count())),
        ("digit_switches", count(switches.count())),
        (
            "consonant_run",
            count(longest_run(is_consonant).unwrap_or(0)),
        ),
    ]);
    let lengths = [
        (
            &all,
            ["shortest_words_raw", "longest_words_raw", "avg_words_raw"],
        ),
        (
            &in_host,
            ["shortest_word_host", "longest_word_host", "avg_word_host"],
        ),
        (
            &in_rest,
            ["shortest_word_path", "longest_word_path", "avg_word_path"],
        ),
    ];
    for (words, [shortest, longest, mean]) in lengths {
        let lengths = words.iter().map(|word| word.len());
        features.extend([
            (shortest, count(lengths.clone().min().unwrap_or(0))),
            (longest, count(lengths.clone().max().unwrap_or(0))),
            (mean, ratio(lengths.sum(), words.len())),
        ]);
    }
    features
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split(|c| "-./?=@&%:_".contains(c));
    words.filter(|word| !word.is_empty()).collect()
}
