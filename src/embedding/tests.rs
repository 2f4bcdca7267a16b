use serde_json::{Value, json};

use super::*;

fn encode(tokenizer: &Value, text: &str) -> Vec<u32> {
    Tokenizer::parse(&tokenizer.to_string()).unwrap().encode(text)
}

#[test]
fn unigram_takes_the_most_probable_split_and_skips_unknown_characters() {
    let vocab = json!([["▁", -1], ["▁chat", -5], ["▁chato", -9], ["on", -2], ["n", -2], ["▁été", -4]]);
    let tokenizer = json!({"model": {"type": "Unigram", "vocab": vocab}});
    assert_eq!(encode(&tokenizer, " chaton\u{a0}e\u{301}té"), [1, 3, 5]);
    assert_eq!(encode(&tokenizer, "chat🐈n"), [1, 4]);
    assert_eq!(encode(&tokenizer, &"n".repeat(65)), [0; 0]);
}

#[test]
fn wordpiece_takes_the_longest_pieces_and_drops_a_word_that_it_cannot_finish() {
    let vocab = json!({"cafe": 0, "ca": 1, "##s": 2, "!": 3, "##fes": 4});
    let tokenizer = json!({
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "BertNormalizer", "lowercase": true}]},
        "model": {"type": "WordPiece", "continuing_subword_prefix": "##", "vocab": vocab},
    });
    assert_eq!(encode(&tokenizer, "CAFÉS! cafés猫 ca"), [0, 2, 3, 1]);
}

#[test]
fn another_kind_of_tokenizer_is_refused_by_name() {
    let refused = Tokenizer::parse(r#"{"model": {"type": "BPE", "vocab": {}}}"#).err().unwrap();
    assert_eq!(refused.to_string(), "is of the kind BPE, and only Unigram and WordPiece are read");
}

/// What the Python libraries make of some texts with one model.
#[derive(Deserialize)]
struct Reference {
    model: String,
    texts: Vec<String>,
    ids: Vec<Vec<u32>>,
    /// The cosine of each text with the next.
    cosines: Vec<f32>,
}

#[tokio::test]
#[ignore = "needs real models: run scripts/test-embeddings"]
async fn real_models_give_the_tokens_and_cosines_of_the_python_libraries() {
    let references = std::fs::read(std::env::var("CALLMEM_TEST_EMBEDDINGS").unwrap()).unwrap();
    let references: Vec<Reference> = serde_json::from_slice(&references).unwrap();
    assert!(!references.is_empty());
    for Reference { model, texts, ids, cosines } in references {
        let embedder = Embedder::load(&model).await.unwrap();
        for (text, ids) in texts.iter().zip(ids) {
            assert_eq!(embedder.tokenizer.encode(text), ids, "{model}: {text}");
        }
        for (pair, expected) in texts.windows(2).zip(cosines) {
            let cosine = embedder.embed(&pair[0]).unwrap().similarity(&embedder.embed(&pair[1]).unwrap());
            assert!((cosine - expected).abs() < 0.01, "{model}: {cosine} for {expected} on {pair:?}");
        }
    }
}
