//! `<style>` rules. One that names a single tag, class or id applies in full; any other can only
//! reveal text, so that a rule which we misread never hides a lure.

use super::style::{Declarations, normalise};
use crate::mail::tables::Map;

/// Conditions that do not hold for the usual reader.
const UNUSUAL_MEDIA: [&str; 5] = ["max-width", "max-device-width", "print", "dark", "speech"];

#[derive(Clone, Copy, Default)]
struct Rule {
    declarations: Declarations,
    order: usize,
}

#[derive(Default)]
pub struct Sheet {
    tags: Map<Vec<u8>, Rule>,
    classes: Map<Vec<u8>, Rule>,
    ids: Map<Vec<u8>, Rule>,
    pub rules: usize,
}

impl Sheet {
    pub fn add(&mut self, css: &[u8]) {
        let css = normalise(css);
        // For each open at-rule, whether its content can apply.
        let mut conditions: Vec<bool> = Vec::new();
        let mut rest = css.as_str();
        while let Some(at) = memchr::memchr2(b'{', b'}', rest.as_bytes()) {
            let prelude = rest[..at].rsplit(';').next().unwrap_or_default();
            let prelude = prelude.trim().trim_start_matches("<!--").trim_start();
            let opens = rest.as_bytes()[at] == b'{';
            let can_apply = conditions.last() != Some(&false);
            rest = &rest[at + 1..];
            if !opens {
                conditions.pop();
            } else if prelude.starts_with('@') {
                conditions
                    .push(can_apply && !UNUSUAL_MEDIA.iter().any(|word| prelude.contains(word)));
            } else {
                let (block, after) = rest.split_once('}').unwrap_or((rest, ""));
                rest = after;
                if can_apply {
                    let declarations = Declarations::parse(block);
                    for selector in prelude.split(',') {
                        self.add_rule(selector.trim(), declarations, conditions.is_empty());
                    }
                }
            }
        }
    }

    fn add_rule(&mut self, selector: &str, mut declarations: Declarations, is_unconditional: bool) {
        if declarations == Declarations::default() || selector.contains(":hover") {
            return;
        }
        let subject = selector
            .rsplit([' ', '>', '+', '~', '\n', '\t'])
            .next()
            .unwrap_or_default();
        let subject = subject.split([':', '[']).next().unwrap_or_default();
        let (tag, name) = subject.split_at(subject.rfind(['.', '#']).unwrap_or(subject.len()));
        if !is_unconditional || subject != selector || tag.contains(['.', '#']) {
            declarations.normal = declarations.normal.revealing();
            declarations.important = declarations.important.revealing();
        }
        let (rules, key) = match name.split_at_checked(1) {
            Some((".", class)) => (&mut self.classes, class),
            Some((_, id)) => (&mut self.ids, id),
            None => (&mut self.tags, tag),
        };
        self.rules += 1;
        let rule = rules.entry(key.into()).or_default();
        *rule = Rule {
            declarations: declarations.over(rule.declarations),
            order: self.rules,
        };
    }

    pub fn declarations(&self, tag: &[u8], classes: &[u8], id: &[u8]) -> Option<Declarations> {
        if self.rules == 0 {
            return None;
        }
        let by_class = classes
            .split(u8::is_ascii_whitespace)
            .filter_map(|class| find(&self.classes, class));
        let by_class = by_class.copied().reduce(|a, b| {
            let (earlier, later) = if a.order < b.order { (a, b) } else { (b, a) };
            Rule {
                declarations: later.declarations.over(earlier.declarations),
                ..later
            }
        });
        let rules = [
            find(&self.tags, tag),
            by_class.as_ref(),
            find(&self.ids, id),
        ]
        .into_iter()
        .flatten();
        rules
            .map(|rule| rule.declarations)
            .reduce(|weaker, stronger| stronger.over(weaker))
    }
}

fn find<'a>(rules: &'a Map<Vec<u8>, Rule>, key: &[u8]) -> Option<&'a Rule> {
    match key {
        _ if key.is_empty() || rules.is_empty() => None,
        _ if key.iter().any(u8::is_ascii_uppercase) => rules.get(&key.to_ascii_lowercase()),
        _ => rules.get(key),
    }
}
