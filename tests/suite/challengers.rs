//! The parts of the challengers: temporal features, their explanations, and the multimodal model.

use candle_core::{Device, Tensor};
use phishweir::explain::tabular::{lime, tree_shap};
use phishweir::learn::challenger::multimodal::{Pca, Search};
use phishweir::learn::metrics::{mcnemar, roc_auc, roc_curve};
use phishweir::learn::tabular::Learner;
use phishweir::mail::Message;
use phishweir::models::challenger::lstm::Gates;
use phishweir::models::challenger::sent;
use phishweir::models::challenger::temporal::{Columns, NAMES, windows};
use phishweir::models::tabular::{Row, Tabular, Tree};
use rand::prelude::*;

use crate::tabular::{fit, measurements};

fn body(text: &str) -> Message {
    Message::from_parts("", Some(text), None)
}

fn feature(row: &Row, name: &str) -> f32 {
    row.get(NAMES.iter().position(|it| *it == name).unwrap())
}

#[test]
fn dates_come_from_the_header_or_else_the_text() {
    for (text, expected) in [
        ("on Thursday 28 June 2001, 9:58 I wrote", "2001-06-28 09"),
        ("sent 05 / 30 / 2001 12 : 07 am by", "2001-05-30 00"),
        ("due 5/25/99", "1999-05-25 12"),
        ("March 3, 2024 at 4:10 PM", "2024-03-03 16"),
        ("not 13/45/2003, room 12001", "2003-06-15 12"),
        ("room 12001, or 1850", ""),
    ] {
        let found = sent(&body(text)).map(|at| at.strftime("%F %H").to_string());
        assert_eq!(found.unwrap_or_default(), expected, "{text}");
    }
    let mail = Message::read(b"Date: Tue, 4 Mar 2025 23:15:00 -0800\n\nSince 1 May 1999.");
    let window = &windows(&mail, Columns::WithYear)[0];
    let clock = ["hour", "day of week", "month", "year"].map(|name| feature(window, name));
    assert_eq!(clock, [23.0, 1.0, 3.0, 2025.0]);
}

#[test]
fn sentences_are_timed_and_windows_overlap() {
    let text = "Read these four words. ".repeat(10) + "URGENT: your bank needs $money now!";
    let [first, second] = &windows(&body(&text), Columns::WithoutYear)[..] else {
        panic!("eleven sentences fill two windows");
    };
    assert_eq!(first.width(), NAMES.len() - 1);
    assert_eq!(feature(first, "window duration"), 7.0);
    assert_eq!(feature(first, "urgency density"), 0.0);
    assert_eq!(feature(second, "sentence count"), 6.0);
    assert_eq!(feature(second, "total words"), 26.0);
    assert_eq!(feature(second, "urgency density"), 2.0 / 6.0);
    assert_eq!(feature(second, "money density"), 3.0 / 6.0);

    for (words, chunks) in [(0, 0.0), (12, 3.0), (90, 6.0)] {
        let unpunctuated = windows(&body(&"word ".repeat(words)), Columns::WithoutYear);
        assert_eq!(feature(&unpunctuated[0], "sentence count"), chunks);
    }
}

/// The mean answer of a tree when only the columns in `known`, a set of bits, are.
fn expected(tree: &Tree, at: usize, row: &Row, known: usize) -> f32 {
    let node = &tree.0[at];
    if node.is_leaf() {
        node.value
    } else if known >> node.column & 1 == 1 {
        expected(tree, node.child_for(row), row, known)
    } else {
        let part = |child: usize| tree.0[child].cover * expected(tree, child, row, known);
        node.children.map(part).iter().sum::<f32>() / node.cover
    }
}

#[test]
fn tree_shap_gives_the_shapley_values() {
    let data = measurements(150, 1, |a, b| a * b > 0.1 || a > 0.8);
    for learner in [Learner::RandomForest, Learner::BoostedDepthwise] {
        let Tabular::Trees(model) = fit(learner, &data) else {
            panic!("{learner} gives trees");
        };
        for row in data.iter().take(8).map(|it| &it.row) {
            let worth = |known| -> f32 {
                model
                    .trees
                    .iter()
                    .map(|it| expected(it, 0, row, known))
                    .sum()
            };
            assert!((model.base + worth(7) - model.sum(row)).abs() < 1e-4);
            for (column, value) in tree_shap(&model, row).into_iter().enumerate() {
                let gain = |known: usize| {
                    let orders = if known.count_ones() == 1 { 6.0 } else { 3.0 };
                    (worth(known | 1 << column) - worth(known)) / orders
                };
                let by_definition: f32 = (0..8).map(gain).sum();
                assert!((value - by_definition).abs() < 1e-3, "{learner}");
            }
        }
    }
}

#[test]
fn lime_finds_the_column_that_decides() {
    let data = measurements(200, 1, |_, b| b > 0.5);
    let model = fit(Learner::DecisionTree, &data);
    let background = Vec::from_iter(data.iter().map(|it| &it.row));
    for (b, sign) in [(0.009, 1.0), (-0.009, -1.0)] {
        let row = Row::dense(&[2000.0, b, 0.0]);
        let rules = lime(&model, &row, &background, &mut StdRng::seed_from_u64(1)).unwrap();
        assert_eq!(rules[0].column, 1);
        assert!(
            sign * rules[0].weight > 0.2 && rules[1].weight.abs() < 0.1,
            "{rules:?}"
        );
    }
}

#[test]
fn an_outlier_turns_ordinary_components_but_not_spherical_ones() {
    let mut rows = Vec::from_iter((-20..=20).map(|x| vec![x as f32, (x % 3) as f32 / 4.0]));
    rows.push(vec![0.0, 500.0]);
    assert!(Pca::Ordinary.axes(&rows)[0][1].abs() > 0.99);
    assert!(Pca::Spherical.axes(&rows)[0][0].abs() > 0.99);
}

#[test]
fn seagulls_climb_where_guesses_do_not() {
    let fitness = |chosen: &[usize]| {
        chosen
            .iter()
            .map(|it| 1.0 - 2.0 * (it % 2) as f64)
            .sum::<f64>()
    };
    let [seagull, random] = [Search::Seagull, Search::Random].map(|search| {
        let chosen = search.choose(40, |it| Ok(fitness(it)), &mut StdRng::seed_from_u64(1));
        fitness(&chosen.unwrap())
    });
    assert!(seagull > random + 3.0, "{seagull} against {random}");
}

#[test]
fn gates_rise_from_shut_to_open() {
    for gates in [Gates::Sigmoid, Gates::SerfColu] {
        let inputs = Tensor::new(&[-1e4, -3.0, gates.middle(), 0.5, 1e4], &Device::Cpu).unwrap();
        let open: Vec<f32> = gates.open(&inputs).unwrap().to_vec1().unwrap();
        assert!(
            open.is_sorted() && (open[2] - 0.5).abs() < 0.005,
            "{open:?}"
        );
        assert_eq!((open[0], open[4]), (0.0, 1.0));
    }
}

#[test]
fn mcnemar_matches_worked_examples() {
    let p = |wins, losses| {
        let one = [vec![true; wins], vec![false; losses], vec![true; 30]].concat();
        let other = [vec![false; wins], vec![true; losses + 30]].concat();
        mcnemar(&one, &other)
    };
    assert!((p(1, 9) - 22.0 / 1024.0).abs() < 1e-12);
    assert!((p(1050, 950) - 0.0268).abs() < 1e-3);
    assert_eq!((p(0, 0), p(4, 4)), (1.0, 1.0));
}

#[test]
fn the_roc_curve_encloses_the_reported_area() {
    let mut rng = StdRng::seed_from_u64(1);
    for levels in [2, 5, 1000] {
        let [positives, negatives] = [1, 0].map(|lift| {
            Vec::from_iter((0..60).map(|_| (rng.random_range(0..levels) + lift) as f32))
        });
        let curve = roc_curve(&positives, &negatives);
        let strips = curve
            .windows(2)
            .map(|it| (it[1].0 - it[0].0) * it[0].1.midpoint(it[1].1));
        assert!((strips.sum::<f64>() - roc_auc(&positives, &negatives).unwrap()).abs() < 1e-9);
    }
}
