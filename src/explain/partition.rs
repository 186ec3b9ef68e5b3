//! Partition SHAP: Owen values over a tree of sentences, clauses and words.
//!
//! A group's worth is divided between its two halves, each of which is then divided twice: with
//! the other half absent, and with it present. Readings go to the groups that are worth most;
//! when they run out, a group's words share its worth equally.

use std::ops::Range;

/// How many groups are halved with one batch of readings.
const GROUPS_AT_ONCE: usize = 8;

struct Group {
    words: Range<usize>,
    /// The other words that are present.
    company: Vec<bool>,
    /// The model's output without the group, and with it.
    outputs: [f32; 2],
    /// How likely this company is.
    chance: f32,
}

impl Group {
    fn worth(&self) -> f32 {
        self.chance * (self.outputs[1] - self.outputs[0])
    }

    fn company_with(&self, words: &Range<usize>) -> Vec<bool> {
        let mut mask = self.company.clone();
        mask[words.clone()].fill(true);
        mask
    }

    /// Cuts near the middle, at the end of a sentence or else a clause if there is one.
    fn halves(&self, words: &[&str]) -> [Range<usize>; 2] {
        let Range { start, end } = self.words;
        let margin = ((end - start) / 4).max(1);
        let cut = (start + margin..=end - margin).min_by_key(|&cut| {
            let goes_on = |marks: &[char]| !words[cut - 1].ends_with(marks);
            let off_centre = (2 * cut).abs_diff(start + end);
            (
                goes_on(&['.', '!', '?', '。']),
                goes_on(&[',', '、']),
                off_centre,
            )
        });
        let cut = cut.unwrap_or(start + 1);
        [start..cut, cut..end]
    }
}

/// The output for no words, and each word's share of the difference that all of them make.
/// `read` gives the model's output for each mask, and is asked about `readings` masks at most.
pub fn owen_values(
    words: &[&str],
    readings: usize,
    read: impl Fn(&[Vec<bool>]) -> anyhow::Result<Vec<f32>>,
) -> anyhow::Result<(f32, Vec<f32>)> {
    let ends = read(&[false, true].map(|kept| vec![kept; words.len()]))?;
    let mut groups = vec![Group {
        words: 0..words.len(),
        company: vec![false; words.len()],
        outputs: [ends[0], ends[1]],
        chance: 1.0,
    }];
    let (mut done, mut halvings_left) = (Vec::new(), readings.saturating_sub(2) / 2);
    loop {
        done.extend(groups.extract_if(.., |group| group.words.len() < 2));
        let count = groups.len().min(GROUPS_AT_ONCE).min(halvings_left);
        if count == 0 {
            break;
        }
        halvings_left -= count;
        groups.sort_by(|a, b| a.worth().abs().total_cmp(&b.worth().abs()));
        let chosen = groups.split_off(groups.len() - count);
        let masks = chosen
            .iter()
            .flat_map(|group| group.halves(words).map(|half| group.company_with(&half)));
        let outputs = read(&Vec::from_iter(masks))?;
        for (group, alone) in chosen.iter().zip(outputs.as_chunks::<2>().0) {
            let (halves, [neither, both]) = (group.halves(words), group.outputs);
            for (own, other) in [(0, 1), (1, 0)] {
                let half = |company, outputs| Group {
                    words: halves[own].clone(),
                    company,
                    outputs,
                    chance: group.chance / 2.0,
                };
                groups.push(half(group.company.clone(), [neither, alone[own]]));
                groups.push(half(
                    group.company_with(&halves[other]),
                    [alone[other], both],
                ));
            }
        }
    }
    let mut shares = vec![0.0; words.len()];
    for group in done.iter().chain(&groups) {
        for share in &mut shares[group.words.clone()] {
            *share += group.worth() / group.words.len() as f32;
        }
    }
    Ok((ends[0], shares))
}
