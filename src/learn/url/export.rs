//! The trained URL model as an ONNX graph.

use candle_core::Result;

use super::network::{Dense, Tower};
use super::ngrams::Ngrams;
use super::training::Trained;
use crate::learn::onnx::{Attribute, Axis, Graph, Value};
use crate::models::url_input::{FIELDS, URL_FORMAT, WINDOW};

const URLS: Axis = Axis::Dynamic("urls");
const PER_FIELD: [Axis; 2] = [URLS, Axis::Fixed(FIELDS)];
const SECOND_AXIS: (&str, Attribute) = ("axis", Attribute::Int(1));

impl Trained {
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let mut graph = Graph::new("url", URL_FORMAT);
        let chars = graph.input::<i32>("chars", &[URLS, Axis::Fixed(WINDOW)]);
        let mut features = Vec::new();
        for part in &self.network.towers {
            features.extend(tower(&mut graph, part, &chars)?);
        }
        features.push(field_scores(&mut graph, &self.ngrams));
        features.push(graph.input::<f32>("lengths", &PER_FIELD));
        let features = graph.node("Concat", &Vec::from_iter(&features), &[SECOND_AXIS]);
        let hidden = dense(&mut graph, &self.network.hidden, &features)?;
        let hidden = graph.node("Relu", &[&hidden], &[]);
        let logits = dense(&mut graph, &self.network.output, &hidden)?;
        graph.output::<f32>("logits", &logits, &[URLS, Axis::Fixed(1)]);
        Ok(graph.encode())
    }
}

fn dense(graph: &mut Graph, layer: &Dense, input: &Value) -> Result<Value> {
    let (weight, bias) = (graph.weights(&layer.weight)?, graph.weights(&layer.bias)?);
    Ok(graph.node("Gemm", &[input, &weight, &bias], &[]))
}

fn tower(graph: &mut Graph, tower: &Tower, chars: &Value) -> Result<Vec<Value>> {
    let [start, end, axis] = [tower.start, tower.start + tower.length, 1]
        .map(|number| graph.constant(&[1], &[number as i64]));
    let symbols = graph.node("Slice", &[chars, &start, &end, &axis], &[]);
    let embedding = graph.weights(&tower.embedding)?;
    let mut signal = graph.node("Gather", &[&embedding, &symbols], &[]);
    let mut strongest = Vec::new();
    for layer in &tower.convolutions {
        let (inputs, filters) = layer.filters.weight.dims2()?;
        let positions = graph.constant::<i64>(layer.windows.dims(), &layer.windows.to_vec1()?);
        let windows = graph.node("Gather", &[&signal, &positions], &[SECOND_AXIS]);
        let windows = graph.reshape(&windows, &[-1, inputs as i64]);
        let response = dense(graph, &layer.filters, &windows)?;
        let response = graph.node("Relu", &[&response], &[]);
        signal = graph.reshape(&response, &[-1, layer.outputs as i64, filters as i64]);
        strongest.push(graph.node(
            "ReduceMax",
            &[&signal, &axis],
            &[("keepdims", Attribute::Int(0))],
        ));
    }
    Ok(strongest)
}

/// The whole batch's n-grams come as one list, with no padding. A field's sum is the difference of
/// two running totals, which is exact in integers.
fn field_scores(graph: &mut Graph, ngrams: &Ngrams) -> Value {
    let grams = graph.input::<i32>("grams", &[Axis::Dynamic("grams")]);
    let [starts, ends] = ["starts", "ends"].map(|name| graph.input::<i32>(name, &PER_FIELD));
    let table = graph.constant(&[ngrams.weights.len()], &ngrams.weights);
    let weights = graph.node("GatherElements", &[&table, &grams], &[]);
    let weights = graph.cast::<i32>(&weights);
    let axis = graph.constant(&[], &[0_i32]);
    let totals = graph.node("CumSum", &[&weights, &axis], &[]);
    let [before, after] =
        [&starts, &ends].map(|bounds| graph.node("Gather", &[&totals, bounds], &[]));
    let [sums, counts] = [[&after, &before], [&ends, &starts]].map(|pair| {
        let difference = graph.node("Sub", &pair, &[]);
        graph.cast::<f32>(&difference)
    });
    let roots = graph.node("Sqrt", &[&counts], &[]);
    let scores = graph.node("Div", &[&sums, &roots], &[]);
    let step = graph.constant(&[], &[ngrams.step]);
    graph.node("Mul", &[&scores, &step], &[])
}
