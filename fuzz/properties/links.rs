//! Link reading and unwrapping. An input is a URL.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use phishweir::mail::{Link, Message};

use super::{assert_sound, assert_sound_link, escaped, fixture_mail};

pub fn check(input: &[u8]) {
    let typed = String::from_utf8_lossy(input);
    assert_sound(&Message::from_parts("", Some(&typed), None));
    let Some(link) = Link::parse(&typed) else {
        return;
    };
    assert_sound_link(&link);
    let url = link.url.as_str();
    let target = |wrapped: &str| Link::parse(wrapped).map(|link| link.url.to_string());
    assert_eq!(
        target(url).as_deref(),
        Some(url),
        "unwrapping is unfinished"
    );
    for wrapped in wrappings(url) {
        assert_eq!(target(&wrapped).as_deref(), Some(url), "behind {wrapped}");
    }
    let anchor = format!("<a href=\"{}\">Open</a>", escaped(url));
    let links = Message::from_parts("", None, Some(&anchor)).links;
    assert!(links.iter().map(|link| link.url.as_str()).eq([url]));
}

fn wrappings(url: &str) -> [String; 5] {
    let encoded = utf8_percent_encode(url, NON_ALPHANUMERIC).to_string();
    let (dashed, base64) = (
        encoded.replace('%', "-"),
        BASE64_URL_SAFE_NO_PAD.encode(url),
    );
    [
        format!("https://eur01.safelinks.protection.outlook.com/?url={encoded}&data=05"),
        format!("https://urldefense.proofpoint.com/v2/url?u={dashed}&d=Dw"),
        format!("https://secure-web.cisco.com/1x/{encoded}"),
        format!("https://www.google.co.uk/url?url={encoded}"),
        format!("https://www.bing.com/ck/a?p=1&u=a1{base64}"),
    ]
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mail = fixture_mail();
    let links = mail.iter().flat_map(|raw| Message::read(raw).links);
    let other_wrappings = [
        "https://urldefense.com/v3/__https://a.example/*x**Ay__;Iz8m!!id$",
        "https://url.avanan.click/v2/___https://a.example/___.YXA",
        "https://eu.protection.sophos.com/?d=a.example&u=aHR0cHM6Ly9hLmV4YW1wbGUv",
        "https://a--b-example.translate.goog/page?_x_tr_sl=de",
        "https://a-example.cdn.ampproject.org/c/s/a.example/page",
        "https://www.google.com/amp/s/a.example/page",
        "https://l.facebook.com/l.php?u=https%3A%2F%2Fa.example%2F",
        "https://href.li/?https://href.li/?https://b\u{FC}cher.example/",
        "user:secret@[::1]:8080/#top",
    ];
    links
        .map(|link| link.url.to_string())
        .chain(wrappings("https://a.example/a b?c=d#e"))
        .chain(other_wrappings.map(str::to_owned))
        .map(String::into_bytes)
        .collect()
}
