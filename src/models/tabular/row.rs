//! One thing's features.

/// A column that it does not hold is zero, as is a value that is not a number.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row(Vec<(u32, f32)>);

impl Row {
    /// Measurements, each on a scale of its own: the learners that mind standardise them.
    pub fn dense(values: &[f32]) -> Self {
        Self::sparse((0..).zip(values.iter().copied()).collect())
    }

    /// A few of many columns that share a scale, such as TF-IDF. Repeats are added up.
    pub fn sparse(mut entries: Vec<(u32, f32)>) -> Self {
        for (_, value) in entries.iter_mut().filter(|(_, value)| !value.is_finite()) {
            *value = 0.0;
        }
        entries.sort_unstable_by_key(|&(column, _)| column);
        entries.dedup_by(|repeat, first| {
            let is_repeat = repeat.0 == first.0;
            if is_repeat {
                first.1 += repeat.1;
            }
            is_repeat
        });
        Self(entries)
    }

    pub fn get(&self, column: usize) -> f32 {
        match self.0.get(column) {
            Some(&(held, value)) if held as usize == column => value,
            _ => (self.0)
                .binary_search_by_key(&column, |&(held, _)| held as usize)
                .map_or(0.0, |place| self.0[place].1),
        }
    }

    /// Each column that it holds, in order, with its value.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (usize, f32)> {
        (self.0.iter()).map(|&(column, value)| (column as usize, value))
    }

    /// One past its last column.
    pub fn width(&self) -> usize {
        self.0.last().map_or(0, |&(column, _)| column as usize + 1)
    }
}
