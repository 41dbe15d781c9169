//! Reads tensors from a safetensors file, without loading the rest of it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

const MAX_HEADER_BYTES: u64 = 1 << 20;
const FLOAT_BYTES: usize = size_of::<f32>();

pub struct Weights {
    file: File,
    tensors: Metadata,
    data_start: u64,
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self> {
        let (file, mut length) = (File::open(path)?, [0; 8]);
        file.read_exact_at(&mut length, 0).context("it is cut short")?;
        let length = u64::from_le_bytes(length);
        ensure!(length <= MAX_HEADER_BYTES, "it isn't a safetensors file; if git cloned it, run `git lfs pull`");
        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, 8).context("it is cut short")?;
        let (tensors, data_start): (Metadata, _) = (serde_json::from_slice(&header)?, 8 + length);
        ensure!(file.metadata()?.len() - data_start == tensors.data_len() as u64, "it is cut short");
        Ok(Self { file, tensors, data_start })
    }

    pub fn read(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor = self.find(name)?;
        ensure!(tensor.shape == shape, "{name} has the shape {:?}, where {shape:?} is needed", tensor.shape);
        self.floats(tensor, 0, shape.iter().product())
    }

    /// Reads one row of a table. The table of words is most of a model, and a text needs few of its rows.
    pub fn row(&self, name: &str, row: usize, width: usize) -> Result<Vec<f32>> {
        let tensor = self.find(name)?;
        ensure!(
            matches!(tensor.shape[..], [rows, columns] if row < rows && columns == width),
            "{name} has no row {row}"
        );
        self.floats(tensor, row * width, width)
    }

    fn find(&self, name: &str) -> Result<&TensorInfo> {
        let tensor = self.tensors.info(name).with_context(|| format!("it has no tensor {name}"))?;
        ensure!(tensor.dtype == Dtype::F32, "{name} is stored as {}, and only F32 can be run", tensor.dtype);
        Ok(tensor)
    }

    fn floats(&self, tensor: &TensorInfo, first: usize, count: usize) -> Result<Vec<f32>> {
        let mut floats = vec![0.0; count];
        let offset = self.data_start + (tensor.data_offsets.0 + first * FLOAT_BYTES) as u64;
        self.file.read_exact_at(bytemuck::cast_slice_mut(&mut floats), offset)?;
        Ok(floats)
    }
}
