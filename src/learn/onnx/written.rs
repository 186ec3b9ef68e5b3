//! Reading back a model that [`super::Graph`] wrote.

use candle_core::{DType, Device, Tensor};
use prost::Message;

use super::{Element, proto};

pub struct Written(proto::Model);

impl Written {
    pub fn decode(onnx: &[u8]) -> anyhow::Result<Self> {
        Ok(Self(proto::Model::decode(onnx)?))
    }

    pub fn encode(&self) -> Vec<u8> {
        self.0.encode_to_vec()
    }

    /// Its `f32` constants, in the order in which they were written.
    pub fn weights(&self) -> candle_core::Result<Vec<Tensor>> {
        let constants = self.0.graph.iter().flat_map(|graph| &graph.initializer);
        let read = |constant: &proto::Tensor| {
            let shape = Vec::from_iter(constant.dims.iter().map(|&length| length as usize));
            Tensor::from_raw_buffer(&constant.raw_data, DType::F32, &shape, &Device::Cpu)
        };
        let floats = constants.filter(|it| it.data_type == f32::CODE);
        floats.map(read).collect()
    }

    /// Its `i8` constant with so many elements.
    pub fn table(&mut self, length: usize) -> Option<&mut [u8]> {
        let mut constants = self.0.graph.as_mut()?.initializer.iter_mut();
        let table = constants.find(|it| it.data_type == i8::CODE && it.raw_data.len() == length);
        Some(&mut table?.raw_data)
    }

    /// The value of each numeric attribute of this name, node by node.
    pub fn numbers(&self, name: &str) -> Vec<f32> {
        let nodes = self.0.graph.iter().flat_map(|graph| &graph.node);
        let attributes = nodes.flat_map(|node| &node.attribute);
        let named = attributes.filter(|it| it.name == name);
        Vec::from_iter(named.filter_map(|it| it.f.or(it.i.map(|whole| whole as f32))))
    }
}
