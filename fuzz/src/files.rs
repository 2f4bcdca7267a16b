//! The files that an operator gives to callmem.

#[allow(dead_code)]
#[path = "../../src/embedding/safetensors.rs"]
mod safetensors;
#[allow(dead_code)]
#[path = "../../src/embedding/tokenizer.rs"]
mod tokenizer;

use callmem::{profile, text};

pub fn customers(bytes: &[u8]) {
    let text = text::decode(bytes);
    for region in ["FR", "US"] {
        drop(profile::read_customers(&text, region, &[]));
        drop(profile::read_list(&text, region));
    }
}

/// Either a tokenizer on the first line and a text after it, or a file of tensors.
pub fn embeddings(bytes: &[u8]) {
    if let Some((json, text)) = String::from_utf8_lossy(bytes).split_once('\n')
        && let Ok(tokenizer) = tokenizer::Tokenizer::parse(json)
    {
        return drop((tokenizer.rarities(), tokenizer.encode(text)));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    if let Ok(mut tensors) = safetensors::Tensors::open(file.path())
        && let Some(name) = tensors.find(|_| true)
    {
        drop(tensors.vector(&name));
    }
}
