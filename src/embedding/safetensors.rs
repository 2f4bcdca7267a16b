//! Reads single tensors of a safetensors file, row by row, so that the rest of a large model is never loaded.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

/// The format's own limit.
const HEADER_BYTES_MAX: u64 = 100_000_000;
const ROW_VALUES_MAX: usize = 8192;

pub struct Tensors {
    file: BufReader<File>,
    header: HashMap<String, Value>,
    data_start: u64,
    data_bytes: u64,
}

#[derive(Deserialize)]
struct Description {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

impl Tensors {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        let mut length = [0; 8];
        file.read_exact(&mut length).context("is not a safetensors file")?;
        let length = u64::from_le_bytes(length);
        ensure!(length <= HEADER_BYTES_MAX, "is not a safetensors file: is it a Git LFS pointer?");
        let header = serde_json::from_reader(file.by_ref().take(length)).context("is not a safetensors file")?;
        let data_bytes = file.get_ref().metadata()?.len().saturating_sub(8 + length);
        Ok(Self { file, header, data_start: 8 + length, data_bytes })
    }

    /// The first name, in alphabetical order, that passes the test.
    pub fn find(&self, is_it: impl Fn(&str) -> bool) -> Option<String> {
        self.header.keys().filter(|name| is_it(name)).min().cloned()
    }

    /// Visits the rows of a matrix, or the values of a vector as rows of one.
    pub fn for_each_row(&mut self, name: &str, mut visit: impl FnMut(&[f32])) -> anyhow::Result<()> {
        let description = self.header.get(name).with_context(|| format!("has no tensor `{name}`"))?;
        let Description { dtype, shape, data_offsets: (start, end) } = Description::deserialize(description)?;
        let (rows, width) = match shape[..] {
            [rows] => (rows, 1),
            [rows, width @ 1..=ROW_VALUES_MAX] => (rows, width),
            _ => bail!("`{name}` has the shape {shape:?}, and is no table of up to {ROW_VALUES_MAX} dimensions"),
        };
        let (size, decode) = decoder(&dtype).with_context(|| format!("`{name}` has the unknown type {dtype}"))?;
        let expected_end = (rows as u64).checked_mul((width * size) as u64).and_then(|bytes| bytes.checked_add(start));
        ensure!(expected_end == Some(end) && end <= self.data_bytes, "`{name}` is cut short or damaged");

        self.file.seek(SeekFrom::Start(self.data_start + start))?;
        let (mut bytes, mut row) = (vec![0; width * size], Vec::with_capacity(width));
        for _ in 0..rows {
            self.file.read_exact(&mut bytes)?;
            row.clear();
            decode(&bytes, &mut row);
            ensure!(row.iter().all(|value| value.is_finite()), "`{name}` holds a value that is not a number");
            visit(&row);
        }
        Ok(())
    }

    /// A vector, if the file has one of this name.
    pub fn vector(&mut self, name: &str) -> anyhow::Result<Option<Vec<f32>>> {
        let mut values = Vec::new();
        let read = self.header.contains_key(name).then(|| self.for_each_row(name, |row| values.extend(row)));
        Ok(read.transpose()?.map(|()| values))
    }
}

type Decode = fn(&[u8], &mut Vec<f32>);

/// The size of a type's values, and what reads them.
fn decoder(dtype: &str) -> Option<(usize, Decode)> {
    fn each<const N: usize>(bytes: &[u8], out: &mut Vec<f32>, value: impl Fn([u8; N]) -> f32) {
        out.extend(bytes.as_chunks().0.iter().copied().map(value));
    }
    Some(match dtype {
        "F64" => (8, |bytes, out| each(bytes, out, |value| f64::from_le_bytes(value) as f32)),
        "F32" => (4, |bytes, out| each(bytes, out, f32::from_le_bytes)),
        "F16" => (2, |bytes, out| each(bytes, out, |value| half(u16::from_le_bytes(value)))),
        "BF16" => (2, |bytes, out| each(bytes, out, |[low, high]| f32::from_le_bytes([0, 0, low, high]))),
        "I64" => (8, |bytes, out| each(bytes, out, |value| i64::from_le_bytes(value) as f32)),
        "I32" => (4, |bytes, out| each(bytes, out, |value| i32::from_le_bytes(value) as f32)),
        "I8" => (1, |bytes, out| each(bytes, out, |value| i8::from_le_bytes(value).into())),
        _ => return None,
    })
}

/// Widens an IEEE half: its bits move to a float's places, and a product corrects the exponent's bias.
fn half(bits: u16) -> f32 {
    const BIAS: f32 = (1_u128 << 112) as f32;
    let is_finite = bits & 0x7c00 != 0x7c00;
    let moved = f32::from_bits((u32::from(bits & 0x8000) << 16) | (u32::from(bits & 0x7fff) << 13));
    if is_finite { moved * BIAS } else { f32::NAN }
}

#[cfg(test)]
mod tests {
    #[test]
    fn halves_are_widened_exactly() {
        let halves = [0x0000, 0x3c00, 0xc100, 0x7bff, 0x0001].map(super::half);
        assert_eq!(halves, [0.0, 1.0, -2.5, 65504.0, 1.0 / 16_777_216.0]);
        assert!(super::half(0x7c00).is_nan());
    }
}
