//! Optional sentence embeddings, from a static table: a text's vector is the weighted mean of its tokens' rows.
//!
//! Only [`Embeddings::load`] reads files or the network. Embedding a text is pure, bounded, and takes microseconds.

mod hub;
mod safetensors;
mod table;
#[cfg(test)]
mod tests;
mod tokenizer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, ensure};
use serde::Deserialize;

use hub::Hub;
use table::Table;
use tokenizer::Tokenizer;

/// A model's files, on a hub as in a folder.
const TOKENIZER_FILE: &str = "tokenizer.json";
const WEIGHTS_FILE: &str = "model.safetensors";

/// Only the start of a longer text is embedded.
const TEXT_BYTES_MAX: usize = 1024;

/// The embedding model that the configuration names. Clones share it, and it is absent until it has loaded.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Embeddings {
    /// A folder, or else a model's name on the Hugging Face hub.
    model: Option<String>,
    #[serde(skip)]
    loaded: Arc<OnceLock<Embedder>>,
}

impl Embeddings {
    /// The model in this folder or, if there is no such folder, of this name on the hub. Nothing is read yet.
    pub fn new(model: &str) -> Self {
        Self { model: Some(model.to_owned()), loaded: Arc::default() }
    }

    /// Loads the model, if one is named, after downloading it if need be.
    pub async fn load(&self) -> anyhow::Result<()> {
        let Some(model) = self.model().filter(|_| self.get().is_none()) else { return Ok(()) };
        let embedder =
            Embedder::load(model).await.with_context(|| format!("cannot load the embedding model `{model}`"))?;
        self.loaded.get_or_init(|| embedder);
        Ok(())
    }

    /// Loads the model while calls are served, and logs how that went.
    pub(crate) fn load_in_background(&self) {
        let embeddings = self.clone();
        tokio::spawn(async move {
            match (embeddings.load().await, embeddings.model()) {
                (Ok(()), None) => {}
                (Ok(()), Some(model)) => tracing::info!(model, "embeddings are loaded"),
                (Err(error), _) => tracing::warn!(error = format!("{error:#}"), "recall matches words only"),
            }
        });
    }

    /// The embedder, once it has loaded.
    pub(crate) fn get(&self) -> Option<&Embedder> {
        self.loaded.get()
    }

    fn model(&self) -> Option<&str> {
        self.model.as_deref().map(str::trim).filter(|model| !model.is_empty())
    }
}

impl std::fmt::Debug for Embeddings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Embeddings").field("model", &self.model).finish_non_exhaustive()
    }
}

impl PartialEq for Embeddings {
    fn eq(&self, other: &Self) -> bool {
        self.model() == other.model()
    }
}

/// Turns texts into vectors.
pub(crate) struct Embedder {
    tokenizer: Tokenizer,
    table: Table,
}

impl Embedder {
    async fn load(model: &str) -> anyhow::Result<Self> {
        let folder = match Path::new(model).is_dir() {
            true => PathBuf::from(model),
            false => Hub::new(&|name| std::env::var(name).ok())?.fetch(model, &[TOKENIZER_FILE, WEIGHTS_FILE]).await?,
        };
        tokio::task::spawn_blocking(move || Self::read(&folder)).await?
    }

    fn read(folder: &Path) -> anyhow::Result<Self> {
        let tokenizer = Tokenizer::read(&folder.join(TOKENIZER_FILE)).context(TOKENIZER_FILE)?;
        let table = Table::read(&folder.join(WEIGHTS_FILE), &tokenizer.rarities()).context(WEIGHTS_FILE)?;
        ensure!(table.tokens() >= tokenizer.len(), "{WEIGHTS_FILE} lacks tokens that {TOKENIZER_FILE} has");
        Ok(Self { tokenizer, table })
    }

    /// The meaning of a text, unless the model knows none of its words.
    pub fn embed(&self, text: &str) -> Option<Vector> {
        let ids = self.tokenizer.encode(&text[..text.floor_char_boundary(TEXT_BYTES_MAX)]);
        Vector::new(&self.table.sum(&ids))
    }
}

/// A direction, at one byte for each dimension.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Vector {
    values: Box<[i8]>,
    /// What makes its length 1.
    scale: f32,
}

impl Vector {
    fn new(floats: &[f32]) -> Option<Self> {
        let mut values = Vec::with_capacity(floats.len());
        table::quantise(floats, &mut values);
        let length = (dot(&values, &values) as f32).sqrt();
        (length > 0.0).then(|| Self { values: values.into(), scale: length.recip() })
    }

    /// The cosine, from -1 to 1.
    pub fn similarity(&self, other: &Self) -> f32 {
        dot(&self.values, &other.values) as f32 * self.scale * other.scale
    }
}

fn dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).map(|(a, b)| i32::from(i16::from(*a) * i16::from(*b))).sum()
}
