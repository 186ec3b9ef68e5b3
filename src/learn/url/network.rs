//! The CharCNN: a tower of convolutions over the host, another over the rest, and a head that also
//! takes the n-gram scores. `export.rs` writes the same steps as ONNX.

use candle_core::{DType, Device, Result, Tensor, Var};
use rand::prelude::*;

use crate::models::url_input::{ALPHABET, FIELDS, HOST_FIELDS, HOST_WINDOW, PATH_WINDOW};

/// Beside the characters: each field's n-gram score, then each field's length.
pub const EXTRAS: usize = 2 * FIELDS;

const EMBEDDING: usize = 16;
const HIDDEN: usize = 128;

/// Each convolution's width, stride and number of filters.
type Plan = &'static [(usize, usize, usize)];
const HOST_PLAN: Plan = &[(3, 1, 48), (4, 2, 80), (3, 2, 128)];
const PATH_PLAN: Plan = &[(4, 2, 40), (4, 2, 64), (4, 2, 96)];

pub struct Network {
    pub towers: [Tower; 2],
    pub hidden: Dense,
    pub output: Dense,
}

pub struct Tower {
    /// The part of the input that it reads.
    pub start: usize,
    pub length: usize,
    pub embedding: Var,
    pub convolutions: Vec<Convolution>,
}

/// A product with the gathered windows: in candle and in ONNX Runtime it beats their convolution.
pub struct Convolution {
    /// The positions that the first output reads, then those of the second, and so on.
    pub windows: Tensor,
    pub outputs: usize,
    pub filters: Dense,
}

pub struct Dense {
    pub weight: Var,
    pub bias: Var,
}

impl Network {
    pub fn new(rng: &mut StdRng, device: &Device) -> Result<Self> {
        let towers = [
            Tower::new(
                0,
                HOST_WINDOW,
                HOST_FIELDS * ALPHABET,
                HOST_PLAN,
                rng,
                device,
            )?,
            Tower::new(HOST_WINDOW, PATH_WINDOW, ALPHABET, PATH_PLAN, rng, device)?,
        ];
        Ok(Self {
            towers,
            hidden: Dense::new(Self::features() + EXTRAS, HIDDEN, rng, device)?,
            output: Dense::new(HIDDEN, 1, rng, device)?,
        })
    }

    /// How many numbers the towers give the head.
    pub fn features() -> usize {
        HOST_PLAN
            .iter()
            .chain(PATH_PLAN)
            .map(|&(_, _, filters)| filters)
            .sum()
    }

    pub fn variables(&self) -> Vec<Var> {
        let convolutions = self.towers.iter().flat_map(|tower| &tower.convolutions);
        let layers = convolutions
            .map(|layer| &layer.filters)
            .chain([&self.hidden, &self.output]);
        let embeddings = self.towers.iter().map(|tower| &tower.embedding);
        layers
            .flat_map(|layer| [&layer.weight, &layer.bias])
            .chain(embeddings)
            .cloned()
            .collect()
    }

    /// One logit a row. In training, `dropout` multiplies the towers' features.
    pub fn forward(
        &self,
        chars: &Tensor,
        extras: &Tensor,
        dropout: Option<&Tensor>,
    ) -> Result<Tensor> {
        let mut features = Vec::new();
        for tower in &self.towers {
            features.extend(tower.forward(chars)?);
        }
        let mut features = Tensor::cat(&features, 1)?;
        if let Some(mask) = dropout {
            features = (features * mask)?;
        }
        let hidden = self
            .hidden
            .forward(&Tensor::cat(&[&features, extras], 1)?)?
            .relu()?;
        self.output.forward(&hidden)?.squeeze(1)
    }
}

impl Tower {
    fn new(
        start: usize,
        length: usize,
        symbols: usize,
        plan: Plan,
        rng: &mut StdRng,
        device: &Device,
    ) -> Result<Self> {
        let (mut positions, mut channels) = (length, EMBEDDING);
        let mut convolutions = Vec::new();
        for &(width, stride, filters) in plan {
            let outputs = (positions - width) / stride + 1;
            let windows = (0..outputs).flat_map(|output| output * stride..output * stride + width);
            convolutions.push(Convolution {
                windows: Tensor::from_iter(windows.map(|position| position as i64), device)?,
                outputs,
                filters: Dense::new(width * channels, filters, rng, device)?,
            });
            (positions, channels) = (outputs, filters);
        }
        let embedding = uniform(symbols, EMBEDDING, 3_f32.sqrt(), rng, device)?;
        Ok(Self {
            start,
            length,
            embedding,
            convolutions,
        })
    }

    /// The strongest response of each filter, layer by layer.
    fn forward(&self, chars: &Tensor) -> Result<Vec<Tensor>> {
        let rows = chars.dim(0)?;
        let symbols = chars.narrow(1, self.start, self.length)?.flatten_all()?;
        let mut signal = self.embed(&symbols)?.reshape((rows, self.length, ()))?;
        let mut strongest = Vec::new();
        for layer in &self.convolutions {
            let windows = signal
                .index_select(&layer.windows, 1)?
                .reshape((rows * layer.outputs, ()))?;
            signal = layer
                .filters
                .forward(&windows)?
                .relu()?
                .reshape((rows, layer.outputs, ()))?;
            strongest.push(signal.max(1)?);
        }
        Ok(strongest)
    }

    fn embed(&self, symbols: &Tensor) -> Result<Tensor> {
        let device = symbols.device();
        if device.is_cpu() {
            return self.embedding.index_select(symbols, 0);
        }
        // On a GPU, candle adds up the gradient of a look-up one symbol at a time.
        let identity = Tensor::eye(self.embedding.dim(0)?, DType::F32, device)?;
        identity.index_select(symbols, 0)?.matmul(&self.embedding)
    }
}

impl Dense {
    fn new(inputs: usize, outputs: usize, rng: &mut StdRng, device: &Device) -> Result<Self> {
        Ok(Self {
            weight: uniform(inputs, outputs, (inputs as f32).sqrt().recip(), rng, device)?,
            bias: Var::zeros(outputs, DType::F32, device)?,
        })
    }

    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        input.matmul(&self.weight)?.broadcast_add(&self.bias)
    }
}

/// Drawn from our generator, because candle's cannot be seeded.
fn uniform(
    rows: usize,
    columns: usize,
    limit: f32,
    rng: &mut StdRng,
    device: &Device,
) -> Result<Var> {
    let values = (0..rows * columns)
        .map(|_| rng.random_range(-limit..limit))
        .collect();
    Var::from_vec(values, (rows, columns), device)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::url_input::WINDOW;

    #[test]
    fn every_weight_receives_a_gradient() -> Result<()> {
        let mut rng = StdRng::seed_from_u64(1);
        let network = Network::new(&mut rng, &Device::Cpu)?;
        let chars = (0..2 * WINDOW)
            .map(|_| rng.random_range(0..ALPHABET as u32))
            .collect();
        let chars = Tensor::from_vec(chars, (2, WINDOW), &Device::Cpu)?;
        let extras = Tensor::ones((2, EXTRAS), DType::F32, &Device::Cpu)?;
        let gradients = network
            .forward(&chars, &extras, None)?
            .sum_all()?
            .backward()?;
        for variable in network.variables() {
            let size = gradients.get(&variable).unwrap().abs()?.sum_all()?;
            assert!(size.to_scalar::<f32>()? > 0.0, "{:?}", variable.shape());
        }
        Ok(())
    }
}
