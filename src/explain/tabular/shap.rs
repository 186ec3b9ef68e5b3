//! Tree SHAP (Lundberg, Erion and Lee): exact Shapley values, where an absent column sends a row
//! down both sides of a split in the shares that the training data took.

use crate::models::tabular::{Ensemble, Row, Tree};

/// A column on the way to a leaf.
#[derive(Clone, Copy)]
struct Step {
    column: usize,
    /// The share of the row that comes this way when the column is absent, and when it is present.
    absent: f64,
    present: f64,
}

/// One for each column of a dense row. They add up to [`Ensemble::sum`] less its mean in training.
pub fn tree_shap(model: &Ensemble, row: &Row) -> Vec<f32> {
    let mut values = vec![0.0; row.width()];
    for tree in &model.trees {
        descend(tree, 0, row, &[], &[1.0], &mut values);
    }
    values.into_iter().map(|value| value as f32).collect()
}

/// `sizes[k]` is the Shapley-weighted share that comes here with `k` of the path's columns present.
fn descend(tree: &Tree, at: usize, row: &Row, path: &[Step], sizes: &[f64], values: &mut [f64]) {
    let node = &tree.0[at];
    if node.is_leaf() {
        for step in path {
            let weight: f64 = without(sizes, step).sum();
            values[step.column] += weight * (step.present - step.absent) * f64::from(node.value);
        }
        return;
    }
    let (mut path, mut sizes) = (path.to_vec(), sizes.to_vec());
    let (mut absent, mut present) = (1.0, 1.0);
    if let Some(place) = path.iter().position(|step| step.column == node.column) {
        let earlier = path.remove(place);
        (absent, present) = (earlier.absent, earlier.present);
        sizes = without(&sizes, &earlier).collect();
        sizes.reverse();
    }
    for child in node.children {
        let step = Step {
            column: node.column,
            absent: absent * f64::from(tree.0[child].cover / node.cover),
            present: present * f64::from(child == node.child_for(row)),
        };
        path.push(step);
        descend(tree, child, row, &path, &with(&sizes, &step), values);
        path.pop();
    }
}

fn with(sizes: &[f64], step: &Step) -> Vec<f64> {
    let count = sizes.len();
    let size = |k: usize| {
        let absent = sizes
            .get(k)
            .map_or(0.0, |it| it * step.absent * (count - k) as f64);
        let present = k
            .checked_sub(1)
            .map_or(0.0, |it| sizes[it] * step.present * k as f64);
        (absent + present) / (count + 1) as f64
    };
    (0..=count).map(size).collect()
}

/// Undoes [`with`], from the largest size down.
fn without(sizes: &[f64], step: &Step) -> impl Iterator<Item = f64> {
    let count = sizes.len() - 1;
    let (mut left, whole) = (sizes[count], sizes.len() as f64);
    (0..count).rev().map(move |k| {
        let absent = step.absent * (count - k) as f64 / whole;
        if step.present == 0.0 {
            return sizes[k] / absent;
        }
        let size = left * whole / ((k + 1) as f64 * step.present);
        left = sizes[k] - size * absent;
        size
    })
}
