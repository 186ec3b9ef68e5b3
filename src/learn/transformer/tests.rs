//! Training is tested on a tiny random encoder, stored as Hugging Face would store it.

use std::cell::Cell;
use std::collections::HashMap;

use candle_core::backprop::GradStore;
use candle_core::{DType, Var};
use clap::Parser;
use rand::prelude::*;
use serde_json::json;
use strum::VariantArray;
use tempfile::TempDir;

use super::base::{Family, stored_name};
use super::encoder::{Dropout, Part, WORDS, Weights};
use super::fit::Task;
use super::*;
use crate::models::{Ask, Precision, Provider, Runtime, Transformer, tokenise};

const WIDTH: usize = 8;
const LURE: [&str; 4] = ["verify", "password", "now", "suspended"];
const CHAT: [&str; 4] = ["lunch", "thanks", "notes", "friday"];

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    tuning: TuningOptions,
    #[command(flatten)]
    student: StudentOptions,
}

struct Workshop {
    folder: TempDir,
    examples: Vec<Example>,
    options: Options,
}

impl Workshop {
    fn new(family: Family, flags: &str) -> Self {
        let folder = TempDir::new().unwrap();
        write_base(folder.path(), family);
        let small = "train --tokens 12 --batch-size 8 --student-width 32 --student-layers 1 --base";
        let flags = small
            .split(' ')
            .chain(folder.path().to_str())
            .chain(flags.split_whitespace());
        let mut rng = StdRng::seed_from_u64(1);
        let example = |index: usize| {
            let phishing = index.is_multiple_of(2);
            let (words, ask) = if phishing {
                (LURE, Ask::SignIn)
            } else {
                (CHAT, Ask::Nothing)
            };
            let words: Vec<&str> = (0..2 + index % 7)
                .map(|_| *words.choose(&mut rng).unwrap())
                .collect();
            Example {
                text: ModelText::new(&words.join(" ")),
                phishing,
                asks: std::array::from_fn(|place| place == ask as usize),
                weight: if phishing { 1.5 } else { 0.5 },
                source: String::new(),
                is_validation: index < 8,
            }
        };
        Self {
            options: Options::parse_from(flags),
            examples: (0..48).map(example).collect(),
            folder,
        }
    }

    fn base(&self) -> TextEncoder {
        read_base(self.folder.path(), None, 12, &Device::Cpu).unwrap()
    }

    fn serve(&self, files: Files, precision: Precision) -> Transformer {
        for (name, bytes) in files {
            std::fs::write(self.folder.path().join(name), bytes).unwrap();
        }
        let mut settings = Settings::default();
        settings.models.dir = Some(self.folder.path().into());
        crate::cli::setup::ensure(&settings);
        Transformer::load_on(
            &Runtime::load(&settings).unwrap(),
            &settings,
            Provider::Cpu,
            precision,
        )
        .unwrap()
    }
}

fn random(shape: &[usize], centre: f32, rng: &mut StdRng) -> Tensor {
    let values = (0..shape.iter().product()).map(|_| centre + rng.random_range(-0.5..0.5));
    Tensor::from_iter(values, &Device::Cpu)
        .unwrap()
        .reshape(shape)
        .unwrap()
}

fn write_base(folder: &Path, family: Family) {
    let words = LURE
        .iter()
        .chain(&CHAT)
        .map(|word| json!([format!("▁{word}"), -2.0]));
    let special = ["<s>", "</s>", "<unk>"].map(|piece| json!([piece, 0.0]));
    let unused = [
        json!(["▁LOUD", -1.0]),
        json!(["▁rare", -9.0]),
        json!(["▁common", -1.5]),
    ];
    let letters = ('a'..='z').chain(['▁']).map(|letter| json!([letter, -8.0]));
    let pieces: Vec<_> = special
        .into_iter()
        .chain(unused)
        .chain(words)
        .chain(letters)
        .collect();
    let tokenizer = json!({
        "model": {"type": "Unigram", "unk_id": 2, "vocab": pieces},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1]},
    });
    let (prefix, config) = match family {
        Family::Distilbert => (
            "distilbert.",
            json!({"model_type": "distilbert", "n_layers": 2, "n_heads": 2, "activation": "gelu"}),
        ),
        _ => (
            "",
            json!({"model_type": "bert", "num_hidden_layers": 2, "num_attention_heads": 2, "hidden_act": "gelu"}),
        ),
    };
    let mut rng = StdRng::seed_from_u64(2);
    let mut tensors = HashMap::new();
    let mut add = |name: &str, shape: &[usize]| {
        tensors.insert(
            format!("{prefix}{name}.weight"),
            random(shape, f32::from(shape.len() == 1), &mut rng),
        );
        tensors.insert(
            format!("{prefix}{name}.bias"),
            random(&shape[..1], 0.0, &mut rng),
        );
    };
    add("embeddings.word_embeddings", &[pieces.len(), WIDTH]);
    add("embeddings.position_embeddings", &[16, WIDTH]);
    add("embeddings.token_type_embeddings", &[2, WIDTH]);
    add("embeddings.LayerNorm", &[WIDTH]);
    for layer in 0..2 {
        for &part in Part::VARIANTS {
            let shape: &[usize] = match part {
                Part::AttentionNorm | Part::OutputNorm => &[WIDTH],
                Part::Expand => &[2 * WIDTH, WIDTH],
                Part::Contract => &[WIDTH, 2 * WIDTH],
                _ => &[WIDTH, WIDTH],
            };
            add(&stored_name(family, layer, part), shape);
        }
    }
    std::fs::write(folder.join("config.json"), config.to_string()).unwrap();
    std::fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
    candle_core::safetensors::save(&tensors, folder.join("model.safetensors")).unwrap();
}

fn number(tensor: candle_core::Result<Tensor>) -> f64 {
    tensor
        .unwrap()
        .to_dtype(DType::F64)
        .unwrap()
        .to_scalar()
        .unwrap()
}

/// Variables near `weights`: one that starts at zero would hide its partner's gradient.
fn variables(weights: &Weights) -> Weights {
    let mut rng = StdRng::seed_from_u64(3);
    let mut shaken =
        |tensor: &Tensor| (tensor + random(tensor.dims(), 0.0, &mut rng) * 0.2).unwrap();
    Weights(
        weights
            .0
            .iter()
            .map(|(name, tensor)| {
                (
                    name.clone(),
                    Var::from_tensor(&shaken(tensor)).unwrap().into_inner(),
                )
            })
            .collect(),
    )
}

/// Each weight's gradient must predict finite differences, both along itself and at random.
fn check_gradients(weights: &Weights, gradients: &GradStore, loss: impl Fn(&Weights) -> f64) {
    const STEP: f64 = 0.02;
    let mut rng = StdRng::seed_from_u64(4);
    let still = Weights(
        weights
            .0
            .iter()
            .map(|(name, weight)| (name.clone(), weight.detach()))
            .collect(),
    );
    for (name, weight) in &weights.0 {
        let gradient = gradients
            .get(weight)
            .unwrap_or_else(|| panic!("{name} has no gradient"));
        let length = |tensor: &Tensor| number(tensor.sqr().unwrap().sum_all()).sqrt();
        // A key's bias shifts all of a query's scores alike, which softmax ignores.
        let matters = !name.ends_with("key.bias");
        assert_eq!(length(gradient) > 1e-4, matters, "{name}");
        for direction in [random(weight.dims(), 0.0, &mut rng)]
            .iter()
            .chain(matters.then_some(gradient))
        {
            let direction = (direction / length(direction)).unwrap();
            let loss_at = |step: f64| {
                let mut moved = still.clone();
                moved
                    .0
                    .insert(name.clone(), (weight + &direction * step).unwrap().detach());
                loss(&moved)
            };
            let measured = (loss_at(STEP) - loss_at(-STEP)) / (2.0 * STEP);
            let predicted = number((gradient * &direction).unwrap().sum_all());
            assert!(
                (measured - predicted).abs() < 5e-5 + 0.01 * length(gradient),
                "{name}: {measured} {predicted}"
            );
        }
    }
}

#[test]
fn every_tuned_weight_gets_the_gradient_of_the_clean_and_adversarial_loss() {
    for (family, tune, count) in [
        (Family::Bert, "all", 38),
        (Family::Distilbert, "layers", 37),
        (Family::Bert, "adapter", 10),
    ] {
        let shop = Workshop::new(family, &format!("--tune {tune} --epsilon 0.3"));
        let (base, passages) = (shop.base(), Passages::new(&shop.examples, &[]).unwrap());
        let tuning = Tuning::new(&base, &passages, &shop.options.tuning).unwrap();
        let weights = variables(&tuning.initial_weights().unwrap());
        assert_eq!(weights.0.len(), count);
        let batch = tuning
            .batch(
                &passages.validation,
                &base.tokenise_all(&passages.validation).unwrap(),
            )
            .unwrap();
        let dropout =
            Dropout::new(8 * 12 * WIDTH, &mut StdRng::seed_from_u64(5), &Device::Cpu).unwrap();
        let loss =
            |weights: &Weights, nudge| number(tuning.loss(weights, &batch, nudge, Some(&dropout)));

        let (_, nudge) = tuning.clean_pass(&weights, &batch, Some(&dropout)).unwrap();
        assert!((number(nudge.sqr().unwrap().sum_all()) - 8.0 * 0.3 * 0.3).abs() < 1e-4);
        assert!(loss(&weights, Some(&nudge)) > loss(&weights, None));
        let gradients = tuning
            .batch_gradients(&weights, &batch, Some(&dropout))
            .unwrap();
        check_gradients(&weights, &gradients, |weights| {
            loss(weights, None) + 0.5 * loss(weights, Some(&nudge))
        });
    }
}

#[test]
fn every_weight_of_the_student_gets_the_right_gradient() {
    let shop = Workshop::new(Family::Bert, "");
    let (mut base, passages) = (shop.base(), Passages::new(&shop.examples, &[]).unwrap());
    base.encoder
        .weights
        .add_linear(
            HEAD,
            (WIDTH, TEXT_OUTPUTS),
            &mut StdRng::seed_from_u64(6),
            &Device::Cpu,
        )
        .unwrap();
    let student = new_student(&base, &shop.options.student, 1, shop.folder.path()).unwrap();
    let distillation = Distillation {
        teacher: &base,
        student: &student,
        passages: &passages,
        tuning: &shop.options.tuning,
    };
    let lessons = [
        (vec![0, 6, 7, 1], None),
        (vec![0, 9, 1], Some(vec![0, 20, 21, 22, 1])),
    ];
    let weights = variables(&distillation.initial_weights().unwrap());
    let gradients = distillation
        .loss(&weights, &lessons)
        .unwrap()
        .backward()
        .unwrap();
    check_gradients(&weights, &gradients, |weights| {
        number(distillation.loss(weights, &lessons))
    });
}

/// Fails once it has taken `steps_left` steps, and reports the given validation losses in turn.
struct Scripted<'a> {
    tuning: &'a Tuning<'a>,
    steps_left: Cell<usize>,
    losses: Cell<&'a [f64]>,
}

impl Task for Scripted<'_> {
    fn gradients(&self, weights: &Weights, rng: &mut StdRng) -> anyhow::Result<GradStore> {
        self.steps_left
            .set(self.steps_left.get().checked_sub(1).context("power cut")?);
        self.tuning.gradients(weights, rng)
    }

    fn validation_loss(&self, _: &Weights) -> anyhow::Result<f64> {
        Ok(self.losses.replace(&self.losses.get()[1..])[0])
    }

    fn learning_rate(&self, _: &str) -> f64 {
        0.01
    }
}

#[test]
fn training_resumes_exactly_and_stops_early_with_the_best_weights() {
    let shop = Workshop::new(Family::Bert, "");
    let (base, passages) = (shop.base(), Passages::new(&shop.examples, &[]).unwrap());
    let tuning = Tuning::new(&base, &passages, &shop.options.tuning).unwrap();
    let run = |file: &str, recipe: &str, steps_left, losses: &'static [f64]| {
        let checkpoint = shop.folder.path().join(file);
        let plan = Plan {
            name: "test",
            steps: 10,
            round: 2,
            patience: 2,
            seed: 1,
            checkpoint,
            recipe: recipe.into(),
        };
        let task = Scripted {
            tuning: &tuning,
            steps_left: Cell::new(steps_left),
            losses: Cell::new(losses),
        };
        let weights = fit(&task, &tuning.initial_weights()?, &plan)?;
        anyhow::Ok(weights.pair(&Part::Query.of(0))?.0.to_vec2::<f32>()?)
    };
    let unbroken = run("a", "", 10, &[5.0, 4.0, 3.0, 2.0, 1.0]).unwrap();
    assert_eq!(
        run("b", "", 5, &[5.0, 4.0]).unwrap_err().to_string(),
        "power cut"
    );
    assert!(format!("{:#}", run("b", "other", 6, &[]).unwrap_err()).contains("other options"));
    assert_eq!(run("b", "", 6, &[3.0, 2.0, 1.0]).unwrap(), unbroken);

    let stopped = run("c", "", 8, &[5.0, 4.0, 6.0, 7.0]).unwrap();
    assert_ne!(stopped, unbroken);
    assert!(run("d", "", 4, &[5.0, 4.0]).is_err());
    assert_eq!(run("d", "", 4, &[9.0, 9.0]).unwrap(), stopped);
}

#[test]
fn onnx_runtime_agrees_with_candle() {
    let shop = Workshop::new(Family::Distilbert, "");
    let mut model = shop.base();
    let weights = &mut model.encoder.weights;
    weights
        .add_linear(
            HEAD,
            (WIDTH, TEXT_OUTPUTS),
            &mut StdRng::seed_from_u64(7),
            &Device::Cpu,
        )
        .unwrap();
    // Word vectors that are whole steps already are stored without loss.
    let words = weights.get(WORDS).unwrap();
    let words = words
        .broadcast_div(&words.abs().unwrap().max_keepdim(1).unwrap())
        .unwrap();
    weights.0.insert(
        WORDS.into(),
        ((words * 127.0).unwrap().round().unwrap() / 127.0).unwrap(),
    );

    let long = "verify now ".repeat(20);
    let texts = ["", "lunch", "thanks xyz é password", &long];
    let tokens = texts.map(|text| tokenise(&model.tokenizer, text).unwrap());
    let encoded = model
        .encoder
        .read(&Tokens::new(&tokens, &Device::Cpu).unwrap())
        .unwrap();
    let expected = model
        .encoder
        .logits(&encoded)
        .unwrap()
        .to_vec2::<f32>()
        .unwrap();
    for (precision, tolerance) in [(Precision::Fp32, 1e-5), (Precision::Int8, 0.03)] {
        let served = shop
            .serve(export::export(&model).unwrap(), precision)
            .read(&texts)
            .unwrap();
        assert_eq!(served.len(), texts.len());
        for (served, logits) in served.iter().zip(&expected) {
            let expected =
                crate::models::Reading::from_logits(logits.as_slice().try_into().unwrap());
            let pairs = served
                .asks
                .into_iter()
                .zip(expected.asks)
                .chain([(served.phishing, expected.phishing)]);
            assert!(
                pairs.into_iter().all(|(a, b)| (a - b).abs() < tolerance),
                "{precision:?} {served:?} {expected:?}"
            );
        }
    }
}

#[test]
fn pruning_keeps_the_pieces_in_use_with_their_vectors() {
    let mut base = Workshop::new(Family::Bert, "").base();
    let text = "verify lunch common";
    let vectors = |base: &TextEncoder| {
        let tokens =
            Tokens::new(&[tokenise(&base.tokenizer, text).unwrap()], &Device::Cpu).unwrap();
        base.encoder
            .embed(&tokens)
            .unwrap()
            .to_vec2::<f32>()
            .unwrap()
    };
    let before = vectors(&base);
    vocabulary::prune(&mut base, &["verify lunch"; 3], 33).unwrap();
    assert_eq!(vectors(&base), before);
    assert_eq!(
        ["▁LOUD", "▁rare"].map(|piece| base.tokenizer.token_to_id(piece)),
        [None; 2]
    );
}

#[test]
fn a_distilled_model_learns_both_answers() {
    let shop = Workshop::new(
        Family::Bert,
        "--learning-rate 0.005 --epochs 24 --student-epochs 24 --patience 24",
    );
    let Options { tuning, student } = &shop.options;
    let files = train_transformer(
        shop.examples.clone(),
        &[],
        tuning,
        student,
        shop.folder.path(),
        &Settings::default(),
    );
    let readings = shop
        .serve(files.unwrap(), Precision::Int8)
        .read(&[&LURE.join(" "), &CHAT.join(" ")])
        .unwrap();
    assert!(
        readings[0].phishing > 1.0 && readings[0].asks_for(Ask::SignIn) > 0.6,
        "{readings:?}"
    );
    assert!(
        readings[1].phishing < -1.0 && readings[1].asks_for(Ask::Nothing) > 0.6,
        "{readings:?}"
    );
}
