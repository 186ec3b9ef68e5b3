//! Decision trees by Gini impurity, and Breiman's random forest.
//!
//! smartcore's take dense rows only, answer with a class and no probability, and visit every row
//! at every node.

use rand::prelude::*;
use rayon::prelude::*;

use super::{Labelled, Options, width};
use crate::models::tabular::{Ensemble, Node, Tree, Vote};

/// A lone tree needs leaves of several rows to give more scores than 0 and 1.
const LONE_TREE_LEAF: f32 = 5.0;
const DEEPEST: usize = 200;

/// The weight of the genuine rows, and of the phishing ones.
type Mass = [f32; 2];
/// Each column's values other than zero, rising, with their rows.
type Columns = Vec<Vec<(f32, u32)>>;

pub fn tree(data: &[Labelled], options: &Options) -> Ensemble {
    let columns = by_column(data);
    let grower = Grower {
        data,
        weights: data.iter().map(|it| it.weight).collect(),
        tried: columns.len(),
        columns: &columns,
        lightest_leaf: LONE_TREE_LEAF,
        share: 1.0,
    };
    averaged(vec![grower.grow(&mut StdRng::seed_from_u64(options.seed))])
}

pub fn forest(data: &[Labelled], options: &Options) -> Ensemble {
    let columns = by_column(data);
    let grow = |tree: usize| {
        let mut rng = StdRng::seed_from_u64(options.seed.rotate_left(32) ^ tree as u64);
        let mut weights = vec![0.0; data.len()];
        for _ in data {
            let drawn = rng.random_range(0..data.len());
            weights[drawn] += data[drawn].weight;
        }
        let grower = Grower {
            data,
            weights,
            tried: columns.len().isqrt(),
            columns: &columns,
            lightest_leaf: 1e-3,
            share: (options.trees as f32).recip(),
        };
        grower.grow(&mut rng)
    };
    averaged((0..options.trees).into_par_iter().map(grow).collect())
}

fn averaged(trees: Vec<Tree>) -> Ensemble {
    Ensemble {
        trees,
        base: 0.0,
        vote: Vote::Probability,
    }
}

fn by_column(data: &[Labelled]) -> Columns {
    let mut columns = vec![Vec::new(); width(data)];
    for (it, place) in data.iter().zip(0..) {
        for (column, value) in it.row.entries().filter(|(_, value)| *value != 0.0) {
            columns[column].push((value, place));
        }
    }
    columns.iter_mut().for_each(|column| sort(column));
    columns
}

fn sort(values: &mut [(f32, u32)]) {
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
}

struct Grower<'a> {
    data: &'a [Labelled],
    columns: &'a Columns,
    /// Of each row in this tree; 0 leaves it out.
    weights: Vec<f32>,
    /// How many columns a node tries, or more until one splits it.
    tried: usize,
    lightest_leaf: f32,
    /// This tree's share of the vote.
    share: f32,
}

struct Split {
    column: usize,
    threshold: f32,
    impurity: f32,
}

impl Grower<'_> {
    fn grow(&self, rng: &mut StdRng) -> Tree {
        let drawn = (0..self.data.len() as u32).filter(|&row| self.weights[row as usize] > 0.0);
        let mut waiting = vec![(0, 0, Vec::from_iter(drawn))];
        let mut nodes = vec![Node::leaf(0.0, 0.0)];
        let mut node_of = vec![usize::MAX; self.data.len()];
        let mut order = Vec::from_iter(0..self.columns.len());
        let mut values = Vec::new();
        while let Some((node, depth, rows)) = waiting.pop() {
            rows.iter().for_each(|&row| node_of[row as usize] = node);
            let mass = self.mass(rows.iter().copied());
            let cover = mass[0] + mass[1];
            nodes[node] = Node::leaf(self.share * mass[1] / cover, cover);
            if mass.contains(&0.0) || depth == DEEPEST {
                continue;
            }
            let mut best: Option<Split> = None;
            for turn in 0..order.len() {
                if turn >= self.tried && (best.is_some() || turn >= 20 * self.tried) {
                    break;
                }
                let drawn = rng.random_range(turn..order.len());
                order.swap(turn, drawn);
                let is_here = |row: u32| node_of[row as usize] == node;
                self.gather(order[turn], &rows, is_here, &mut values);
                self.improve(&mut best, order[turn], &values, mass, rows.len());
            }
            let Some(split) = best else { continue };
            let is_below =
                |row: &u32| self.data[*row as usize].row.get(split.column) < split.threshold;
            let (below, above) = rows.into_iter().partition(is_below);
            let children = [nodes.len(), nodes.len() + 1];
            nodes[node] = Node {
                children,
                column: split.column,
                value: split.threshold,
                cover,
            };
            for (child, rows) in children.into_iter().zip([below, above]) {
                nodes.push(Node::leaf(0.0, 0.0));
                waiting.push((child, depth + 1, rows));
            }
        }
        Tree(nodes)
    }

    fn mass(&self, rows: impl IntoIterator<Item = u32>) -> Mass {
        let mut mass = [0.0; 2];
        for row in rows.into_iter().map(|row| row as usize) {
            mass[usize::from(self.data[row].phishing)] += self.weights[row];
        }
        mass
    }

    /// A node's values other than zero, rising: from the column or from the rows, as is cheaper.
    fn gather(
        &self,
        column: usize,
        rows: &[u32],
        is_here: impl Fn(u32) -> bool,
        values: &mut Vec<(f32, u32)>,
    ) {
        values.clear();
        if self.columns[column].len() < 16 * rows.len() {
            values.extend(self.columns[column].iter().filter(|it| is_here(it.1)));
        } else {
            let value = |&row: &u32| (self.data[row as usize].row.get(column), row);
            values.extend(rows.iter().map(value).filter(|it| it.0 != 0.0));
            sort(values);
        }
    }

    fn improve(
        &self,
        best: &mut Option<Split>,
        column: usize,
        values: &[(f32, u32)],
        mass: Mass,
        rows: usize,
    ) {
        let less = |a: Mass, b: Mass| [a[0] - b[0], a[1] - b[1]];
        let weighed = |&(value, row): &(f32, u32)| (value, self.mass([row]));
        let (negative, positive) = values.split_at(values.partition_point(|it| it.0 < 0.0));
        let zeros = (values.len() < rows)
            .then(|| (0.0, less(mass, self.mass(values.iter().map(|it| it.1)))));
        let rising = (negative.iter().map(weighed))
            .chain(zeros)
            .chain(positive.iter().map(weighed));
        let (mut below, mut previous) = ([0.0; 2], f32::INFINITY);
        for (value, added) in rising {
            let sides = [below, less(mass, below)];
            if value > previous && sides.iter().all(|[a, b]| a + b >= self.lightest_leaf) {
                let impurity = sides.iter().map(|[a, b]| a * b / (a + b)).sum();
                if best.as_ref().is_none_or(|best| impurity < best.impurity) {
                    *best = Some(Split {
                        column,
                        threshold: previous.midpoint(value).max(previous.next_up()),
                        impurity,
                    });
                }
            }
            (below, previous) = ([below[0] + added[0], below[1] + added[1]], value);
        }
    }
}
