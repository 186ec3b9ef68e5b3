//! Trains the multi-layer perceptron.

use candle_core::{Device, Tensor};
use rand::prelude::*;

use super::columns::most_telling;
use super::{Labelled, Options, Scales};
use crate::learn::classifier::Classifier;
use crate::learn::transformer::Weights;
use crate::models::tabular::{Layer, Mlp};

const LAYERS: [(&str, usize); 3] = [("first", 200), ("second", 50), ("output", 1)];

pub fn fit(data: &[Labelled], options: &Options) -> anyhow::Result<Mlp> {
    let (columns, scales) = (most_telling(data), Scales::of(data));
    let values = data.iter().flat_map(|it| {
        let scaled = |&column: &usize| scales.scaled(column, it.row.get(column));
        columns.iter().map(scaled)
    });
    let inputs = Tensor::from_iter(values, &Device::Cpu)?.reshape((data.len(), ()))?;

    let (mut initial, mut width) = (Weights::default(), columns.len());
    let mut rng = StdRng::seed_from_u64(options.seed);
    for (name, outputs) in LAYERS {
        initial.add_linear(name, (width, outputs), &mut rng, &Device::Cpu)?;
        width = outputs;
    }
    let classifier = Classifier {
        name: "mlp",
        labels: data.iter().map(|it| (it.phishing, it.weight)).collect(),
        epochs: 20.0,
        batch_size: (data.len() / 20).clamp(1, 256),
        learning_rate: |_| 5e-3,
        seed: options.seed,
        logits: &|weights, rows| {
            let first = weights.linear(LAYERS[0].0, &inputs.index_select(rows, 0)?);
            (LAYERS[1..].iter()).try_fold(first?, |values, (name, _)| {
                weights.linear(name, &values.relu()?)
            })
        },
    };
    let trained = classifier.fit(&initial)?;
    let mut layers = Vec::new();
    for (name, _) in LAYERS {
        let (weights, bias) = trained.pair(name)?;
        layers.push(Layer {
            weights: weights.to_vec2()?,
            bias: bias.to_vec1()?,
        });
    }
    scales.fold_into(&mut layers[0], columns.iter().copied());
    Ok(Mlp { columns, layers })
}
