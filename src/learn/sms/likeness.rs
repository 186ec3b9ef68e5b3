//! Finds near-duplicates: texts that share most of their n-grams, whatever their links and numbers.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::models::{Hasher, ModelText};

/// The Jaccard index from which two texts are one.
const ALIKE: f32 = 0.6;
/// MinHash, in bands. A pair that is only just alike meets in some band 997 times in 1,000.
const BANDS: usize = 24;
const BAND_ROWS: usize = 3;
/// Keeps the time linear where many texts share a band.
const COMPARED_PER_BAND: usize = 64;

type Band = (usize, [u32; BAND_ROWS]);

#[derive(Default)]
pub struct Seen {
    hasher: Hasher,
    /// Each text's n-grams, sorted.
    texts: Vec<Vec<u32>>,
    by_band: FxHashMap<Band, Vec<usize>>,
}

impl Seen {
    pub fn count(&self) -> usize {
        self.texts.len()
    }

    pub fn add(&mut self, text: &str) {
        let grams = self.grams(text);
        self.keep(grams);
    }

    /// The number of an earlier text that this one is like. If there is none, it is added.
    pub fn add_if_new(&mut self, text: &str) -> Option<usize> {
        let grams = self.grams(text);
        let mut compared = FxHashSet::default();
        let earlier = (bands(&grams).filter_map(|band| self.by_band.get(&band)))
            .flat_map(|texts| texts.iter().rev().take(COMPARED_PER_BAND).copied())
            .find(|&other| compared.insert(other) && are_alike(&grams, &self.texts[other]));
        if earlier.is_none() {
            self.keep(grams);
        }
        earlier
    }

    fn grams(&mut self, text: &str) -> Vec<u32> {
        let mut grams = self.hasher.buckets(ModelText::new(text).as_str()).to_vec();
        if grams.is_empty() {
            // Nothing but a link or signs, which are then all that tells it apart.
            grams = self.hasher.buckets(&format!("-{text}")).to_vec();
        }
        grams.sort_unstable();
        grams
    }

    fn keep(&mut self, grams: Vec<u32>) {
        for band in bands(&grams) {
            self.by_band.entry(band).or_default().push(self.texts.len());
        }
        self.texts.push(grams);
    }
}

/// The n-grams are hashes already: one pass deals them into bins and keeps the least of each.
fn bands(grams: &[u32]) -> impl Iterator<Item = Band> + use<> {
    let mut least = [[u32::MAX; BAND_ROWS]; BANDS];
    for &gram in grams.iter().rev() {
        least.as_flattened_mut()[gram as usize % (BANDS * BAND_ROWS)] = gram;
    }
    (least.into_iter().enumerate()).filter(|(_, rows)| *rows != [u32::MAX; BAND_ROWS])
}

fn are_alike(a: &[u32], b: &[u32]) -> bool {
    if (a.len().min(b.len()) as f32) < ALIKE * a.len().max(b.len()) as f32 {
        return false;
    }
    let (mut i, mut j, mut shared) = (0, 0, 0);
    while i < a.len() && j < b.len() {
        let (left, right) = (a[i], b[j]);
        shared += usize::from(left == right);
        i += usize::from(left <= right);
        j += usize::from(right <= left);
    }
    shared as f32 >= ALIKE * (a.len() + b.len() - shared) as f32
}
