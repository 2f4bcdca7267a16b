//! Scores a sentence by its numbers and names. Recall and the summariser both prefer such sentences.

/// Scores the numbers and names in a sentence, which a model could not guess. A long number scores the most.
pub fn details(sentence: &str) -> f32 {
    let mut starts_sentence = true;
    let weigh = |word: &str| {
        let is_name =
            !starts_sentence && word.len() > 2 && word.starts_with(char::is_uppercase) && !word.contains('\'');
        starts_sentence = word.ends_with(['.', '!', '?', ':']);
        match word.bytes().filter(u8::is_ascii_digit).count() {
            0 => f32::from(u8::from(is_name)),
            1..=2 => 0.5,
            3..=4 => 1.0,
            _ => 4.0,
        }
    };
    sentence.split([' ']).map(weigh).sum::<f32>().min(6.0)
}
