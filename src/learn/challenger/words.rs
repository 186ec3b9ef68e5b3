//! Chooses a TF-IDF vocabulary.

use rustc_hash::FxHashMap;

use crate::models::challenger::Vocabulary;

const MOST_TERMS: usize = 50_000;

/// The terms that are in the most documents, and in at least two.
pub fn vocabulary<'a, Terms: Iterator<Item = &'a str>>(
    documents: impl ExactSizeIterator<Item = Terms>,
) -> Vocabulary {
    let total = documents.len() as f32;
    // How many documents have each term, and the last that did.
    let mut counts = FxHashMap::<&str, (u32, usize)>::default();
    for (terms, document) in documents.zip(1..) {
        for term in terms {
            let (count, last) = counts.entry(term).or_default();
            *count += u32::from(std::mem::replace(last, document) != document);
        }
    }
    let repeated = counts.into_iter().filter(|(_, (count, _))| *count > 1);
    let mut terms = Vec::from_iter(repeated.map(|(term, (count, _))| (count, term)));
    terms.sort_unstable_by(|a, b| b.cmp(a));
    let idf = |count: u32| ((total + 1.0) / (count as f32 + 1.0)).ln() + 1.0;
    let kept = terms.into_iter().take(MOST_TERMS);
    Vec::from_iter(kept.map(|(count, term)| (term.to_owned(), idf(count)))).into()
}
