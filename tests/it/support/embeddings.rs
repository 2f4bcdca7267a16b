//! A tiny embedding model, in which the words of one subject share a direction.

use std::path::Path;

use serde_json::{Map, Value, json};

const SUBJECTS: [&str; 4] = ["umbrella brolly parapluie", "dog spaniel chien", "weather sunshine", "holidays valley"];

/// How its `model.safetensors` holds the table.
#[derive(Debug, Clone, Copy)]
pub enum Layout {
    /// model2vec's, with a row for each subject.
    Mapped,
    /// A transformer's token matrix, whose rows have much in common.
    TokenMatrix,
}

/// Each word, with the number of its subject.
fn words() -> impl Iterator<Item = (&'static str, usize)> {
    SUBJECTS.into_iter().enumerate().flat_map(|(subject, words)| words.split(' ').map(move |word| (word, subject)))
}

pub fn tokenizer() -> Vec<u8> {
    let vocab: Vec<_> = words().map(|(word, _)| json!([format!("▁{word}"), -12.0])).collect();
    json!({"normalizer": {"type": "Lowercase"}, "model": {"type": "Unigram", "vocab": vocab}}).to_string().into()
}

pub fn weights(layout: Layout) -> Vec<u8> {
    let (width, count) = (SUBJECTS.len(), words().count());
    let row = |subject: usize| (0..width).map(move |axis| u8::from(axis == subject));
    safetensors(&match layout {
        Layout::Mapped => vec![
            ("embeddings", "I8", vec![width, width], (0..width).flat_map(row).collect()),
            ("mapping", "I32", vec![count], words().flat_map(|(_, subject)| (subject as i32).to_le_bytes()).collect()),
            ("weights", "F64", vec![count], 0.5_f64.to_le_bytes().repeat(count)),
        ],
        Layout::TokenMatrix => {
            let values = words().flat_map(|(_, subject)| row(subject)).map(|value| 50.0 + f32::from(value));
            vec![(
                "embeddings.word_embeddings.weight",
                "F32",
                vec![count, width],
                values.flat_map(f32::to_le_bytes).collect(),
            )]
        }
    })
}

/// A file of tensors, each given as its name, type, shape and bytes.
pub fn safetensors(tensors: &[(&str, &str, Vec<usize>, Vec<u8>)]) -> Vec<u8> {
    let (mut header, mut data) = (Map::new(), Vec::<u8>::new());
    for (name, dtype, shape, bytes) in tensors {
        let offsets = [data.len(), data.len() + bytes.len()];
        header.insert((*name).into(), json!({"dtype": dtype, "shape": shape, "data_offsets": offsets}));
        data.extend(bytes);
    }
    let header = Value::from(header).to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat()
}

pub fn write(folder: &Path, weights: &[u8]) {
    std::fs::write(folder.join("tokenizer.json"), tokenizer()).unwrap();
    std::fs::write(folder.join("model.safetensors"), weights).unwrap();
}
