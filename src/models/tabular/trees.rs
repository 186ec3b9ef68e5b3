//! Decision trees, alone, in a forest or boosted.

use serde::{Deserialize, Serialize};

use super::{Row, are_finite};

/// A unanimous forest is this far from certain.
const DOUBT: f32 = 1e-3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ensemble {
    pub trees: Vec<Tree>,
    /// What the trees' values are added to.
    pub base: f32,
    pub vote: Vote,
}

/// What the sum over the trees is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Vote {
    LogOdds,
    Probability,
}

/// The root first, and each node before its children.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree(pub Vec<Node>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredNode", into = "StoredNode")]
pub struct Node {
    /// Where a row goes if its `column` is below `value`, and where if not. Zeros in a leaf.
    pub children: [usize; 2],
    pub column: usize,
    /// The threshold, or a leaf's answer.
    pub value: f32,
    /// How much of the training data came here.
    pub cover: f32,
}

type StoredNode = (usize, usize, usize, f32, f32);

impl From<StoredNode> for Node {
    fn from((below, above, column, value, cover): StoredNode) -> Self {
        Self {
            children: [below, above],
            column,
            value,
            cover,
        }
    }
}

impl From<Node> for StoredNode {
    fn from(node: Node) -> Self {
        let [below, above] = node.children;
        (below, above, node.column, node.value, node.cover)
    }
}

impl Node {
    pub fn leaf(value: f32, cover: f32) -> Self {
        (0, 0, 0, value, cover).into()
    }

    pub fn is_leaf(&self) -> bool {
        self.children == [0, 0]
    }

    pub fn child_for(&self, row: &Row) -> usize {
        self.children[usize::from(row.get(self.column) >= self.value)]
    }
}

impl Tree {
    fn value(&self, row: &Row) -> f32 {
        let mut node = &self.0[0];
        while !node.is_leaf() {
            node = &self.0[node.child_for(row)];
        }
        node.value
    }

    fn is_sound(&self) -> bool {
        let is_sound = |(place, node): (usize, &Node)| {
            let follows = |child| (place + 1..self.0.len()).contains(child);
            are_finite([&node.value, &node.cover])
                && (node.is_leaf() || node.children.iter().all(follows))
        };
        !self.0.is_empty() && self.0.iter().enumerate().all(is_sound)
    }
}

impl Ensemble {
    /// In the unit that `vote` names.
    pub fn sum(&self, row: &Row) -> f32 {
        self.base + self.trees.iter().map(|tree| tree.value(row)).sum::<f32>()
    }

    pub fn log_odds(&self, row: &Row) -> f32 {
        match (self.vote, self.sum(row)) {
            (Vote::LogOdds, sum) => sum,
            (Vote::Probability, sum) => {
                let chance = sum.clamp(0.0, 1.0);
                ((chance + DOUBT) / (1.0 - chance + DOUBT)).ln()
            }
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.base.is_finite() && self.trees.iter().all(Tree::is_sound)
    }
}
