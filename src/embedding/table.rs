//! A vector for each token, held at one byte a value.

use std::path::Path;

use anyhow::{Context, ensure};

use super::safetensors::Tensors;

/// What model2vec and sentence-transformers call a static table.
const STATIC_NAMES: [&str; 2] = ["embeddings", "embedding.weight"];

/// How the name of a transformer's token matrix ends.
const TOKEN_MATRIX: &str = "word_embeddings.weight";

#[derive(Default)]
pub struct Table {
    dimensions: usize,
    rows: Vec<i8>,
    /// Each token's row, and what its values are multiplied by.
    tokens: Vec<(u32, f32)>,
}

impl Table {
    /// Reads a static table, or else makes one of a transformer's token matrix, whose rows need `rarities` as weights.
    pub fn read(path: &Path, rarities: &[f32]) -> anyhow::Result<Self> {
        let mut tensors = Tensors::open(path)?;
        let mut table = Self::default();
        if let Some(name) = tensors.find(|name| STATIC_NAMES.contains(&name)) {
            tensors.for_each_row(&name, |row| table.push(row))?;
            tensors.vector("mapping")?.iter().try_for_each(|rows| table.remap(rows))?;
            tensors.vector("weights")?.iter().for_each(|weights| table.weigh(weights));
            return Ok(table);
        }
        let name = tensors.find(|name| name.ends_with(TOKEN_MATRIX)).context("holds no token embeddings")?;
        // What all the rows share would make any two texts look alike.
        let (mean, mut centred) = (mean_row(&mut tensors, &name)?, Vec::new());
        tensors.for_each_row(&name, |row| {
            centred.clear();
            centred.extend(row.iter().zip(&mean).map(|(value, mean)| value - mean));
            table.push(&centred);
        })?;
        table.weigh(rarities);
        Ok(table)
    }

    fn push(&mut self, row: &[f32]) {
        self.dimensions = row.len();
        self.tokens.push((self.tokens.len() as u32, quantise(row, &mut self.rows)));
    }

    /// Lets tokens share rows.
    fn remap(&mut self, rows: &[f32]) -> anyhow::Result<()> {
        let known = 0.0..self.tokens.len() as f32;
        ensure!(rows.iter().all(|row| known.contains(row)), "`mapping` names a row that does not exist");
        self.tokens = rows.iter().map(|row| self.tokens[*row as usize]).collect();
        Ok(())
    }

    fn weigh(&mut self, weights: &[f32]) {
        self.tokens.iter_mut().zip(weights).for_each(|((_, scale), weight)| *scale *= weight);
    }

    /// How many tokens it has.
    pub fn tokens(&self) -> usize {
        self.tokens.len()
    }

    /// The weighted sum of these tokens' rows.
    pub fn sum(&self, ids: &[u32]) -> Vec<f32> {
        let mut sum = vec![0.0; self.dimensions];
        for (row, scale) in ids.iter().filter_map(|id| self.tokens.get(*id as usize)) {
            let row = &self.rows[*row as usize * self.dimensions..][..self.dimensions];
            sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += scale * f32::from(*value));
        }
        sum
    }
}

fn mean_row(tensors: &mut Tensors, name: &str) -> anyhow::Result<Vec<f32>> {
    let (mut sum, mut count) = (Vec::new(), 0.0);
    tensors.for_each_row(name, |row| {
        sum.resize(row.len(), 0.0);
        sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += f64::from(*value));
        count += 1.0;
    })?;
    Ok(sum.into_iter().map(|sum| (sum / count) as f32).collect())
}

/// Appends the values as bytes, and returns what one unit of them is worth.
pub fn quantise(values: &[f32], out: &mut Vec<i8>) -> f32 {
    let unit = values.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / 127.0;
    out.extend(values.iter().map(|value| (value / unit + 0.5_f32.copysign(*value)) as i8));
    unit
}
