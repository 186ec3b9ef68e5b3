//! The features of a page's links, style sheets, pictures and title.
//!
//! The model learnt them from published columns, so they are counted as those were, oddities included.

use super::{Features, ratio};
use crate::mail::{Element, WebPage};
use crate::models::url_input::site_of;

/// How far from the first `©`, `™` or `®` the site's name is looked for.
const NOTICE_REACH: usize = 50;

/// Relative references, and absolute ones to other sites. Those to the page's own are not counted.
#[derive(Clone, Copy, Default)]
struct Count {
    inner: usize,
    outer: usize,
}

impl Count {
    fn total(self) -> usize {
        self.inner + self.outer
    }

    fn percent(self, part: usize) -> f32 {
        100.0 * ratio(part, self.total())
    }
}

pub fn features(page: &WebPage) -> Features {
    use Element::*;
    let (markup, site) = (&page.markup, site_of(&page.address().url));
    let is_relative = |address: &str| !address.starts_with("http");
    let is_outer = |address: &str| {
        !is_relative(address) && !address.contains(site) && address.matches('.').count() != 1
    };
    let addresses = |elements: &'static [Element]| {
        let references = markup.references.iter();
        (references.filter(|it| elements.contains(&it.0))).map(|it| it.1.as_str())
    };
    let count = |elements| Count {
        inner: addresses(elements).filter(|it| is_relative(it)).count(),
        outer: addresses(elements).filter(|it| is_outer(it)).count(),
    };
    let [anchors, media, tags, links, sheets, icons, forms] = [
        &[Anchor][..],
        &[Media],
        &[Script, Stylesheet, Icon, Link],
        &[Stylesheet, Icon, Link],
        &[Stylesheet],
        &[Icon],
        &[Form],
    ]
    .map(count);
    // A `<link>` counts twice, and a style sheet or an icon three times.
    let parts = [anchors, media, tags, links, sheets, icons, forms];
    let all = Count {
        inner: parts.iter().map(|part| part.inner).sum(),
        outer: parts.iter().map(|part| part.outer).sum(),
    };
    let leads_nowhere = |address: &&str| {
        let address = address.to_ascii_lowercase();
        !is_outer(&address)
            && ["#", "javascript", "mailto"]
                .iter()
                .any(|it| address.contains(it))
    };
    let dead = addresses(&[Anchor]).filter(leads_nowhere).count();
    let name = site.split('.').next().unwrap_or(site);
    let lacks_name = |text: &str| !text.to_lowercase().contains(name);
    let text = &page.message.text;
    let notice = text.find(['©', '™', '®']).map(|at| {
        let start = text.floor_char_boundary(at.saturating_sub(NOTICE_REACH));
        &text[start..text.floor_char_boundary(at + NOTICE_REACH)]
    });
    let script = markup.script.replace(' ', "");
    vec![
        ("nb_hyperlinks", all.total() as f32),
        ("ratio_inthyperlinks", ratio(all.inner, all.total())),
        ("ratio_exthyperlinks", ratio(all.outer, all.total())),
        ("nb_extcss", sheets.outer as f32),
        ("login_form", f32::from(forms.outer > 0)),
        ("external_favicon", f32::from(links.outer > 0)),
        ("links_in_tags", tags.percent(tags.inner)),
        ("ratio_intmedia", media.percent(media.inner)),
        ("ratio_extmedia", media.percent(media.outer)),
        ("safe_anchor", 100.0 * ratio(dead, dead + anchors.outer)),
        ("iframe", f32::from(markup.has_hidden_frame)),
        ("popup_window", f32::from(script.contains("prompt("))),
        ("onmouseover", f32::from(markup.hides_status)),
        ("right_clic", f32::from(script.contains("event.button==2"))),
        ("empty_title", f32::from(markup.title.is_empty())),
        ("domain_in_title", f32::from(lacks_name(&markup.title))),
        (
            "domain_with_copyright",
            f32::from(notice.is_some_and(lacks_name)),
        ),
    ]
}
