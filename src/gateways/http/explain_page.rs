//! A verdict taken apart, as one page that has no script and no link, and loads nothing.

use crate::explain::{Piece, escaped};
use crate::filter::{Breakdown, LinkShares, WordShares};

pub const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
const STRONGEST_WORDS: usize = 10;

pub fn breakdown_page(breakdown: &Breakdown) -> String {
    let judgement = &breakdown.judgement;
    let findings = judgement.findings.iter();
    let findings = findings.map(|it| (format!("{}: {}", it.kind, it.detail), it.weight));
    let sums = [
        ("before any finding", breakdown.bias),
        ("in all", breakdown.log_odds),
    ];
    let findings = findings.chain(sums.map(|(name, share)| (name.to_owned(), share)));
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
        <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
        <meta name=\"viewport\" content=\"width=device-width\">\n\
        <title>phishweir: {verdict}</title>\n<style>\n{style}</style>\n\
        <h1>{verdict}, with a score of {score:.2}</h1>\n<p>{explanation}</p>\n\
        <p>Figures are log-odds. <mark {for_}>Red</mark> speaks for phishing, and \
        <mark {against}>blue</mark> against.</p>\n\
        <h2>Findings</h2>\n{findings}{words}{links}</html>\n",
        verdict = judgement.verdict,
        score = judgement.score,
        style = include_str!("explain.css"),
        explanation = escaped(&judgement.explanation),
        for_ = tint(1.0, 1.0),
        against = tint(-1.0, 1.0),
        findings = bars(&Vec::from_iter(findings)),
        words = breakdown.words.as_ref().map(words).unwrap_or_default(),
        links = links(&breakdown.links),
    )
}

fn words(words: &WordShares) -> String {
    let strongest = bars(&words.strongest(STRONGEST_WORDS));
    let mut html = format!("<h2>Words</h2>\n<p>{}</p>\n{strongest}", words.summary());
    let largest = words.largest();
    for part in &words.parts {
        let (title, text) = (escaped(&part.title()), marked(&part.pieces, largest));
        html += &format!("<h3>{title}</h3>\n<p class=\"text\" dir=\"auto\">{text}</p>\n");
    }
    html
}

fn links(links: &[LinkShares]) -> String {
    let mut html = String::from(if links.is_empty() {
        ""
    } else {
        "<h2>Links</h2>\n"
    });
    for link in links {
        let (log_odds, text) = (link.log_odds, marked(&link.pieces, link.largest()));
        html += &format!(
            "<h3>The URL model gives {log_odds:+.2}</h3>\n<p class=\"text link\">{text}</p>\n"
        );
    }
    html
}

fn bars(rows: &[(impl AsRef<str>, f32)]) -> String {
    let largest = rows.iter().map(|(_, it)| it.abs()).fold(0.0, f32::max);
    let rows = rows.iter().map(|(name, share)| {
        let (tint, name) = (tint(*share, largest), escaped(name.as_ref()));
        format!("<tr {tint}><td>{share:+.2}<td><div class=\"bar\"></div><td>{name}\n")
    });
    format!("<table>\n{}</table>\n", String::from_iter(rows))
}

fn marked(pieces: &[Piece], largest: f32) -> String {
    let shown = pieces.iter().map(|piece| {
        let text = escaped(&piece.text) + piece.left_out.map_or("", |_| " […] ");
        match piece.share {
            Some(share) => format!(
                "<mark {} title=\"{share:+.3}\">{text}</mark>",
                tint(share, largest)
            ),
            None => text,
        }
    });
    shown.collect()
}

fn tint(share: f32, largest: f32) -> String {
    let side = if share > 0.0 { "for" } else { "against" };
    let size = share.abs() / largest.max(f32::EPSILON);
    format!("class=\"{side}\" style=\"--size:{size:.2}\"")
}
