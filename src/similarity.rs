//! Telling whether two texts say roughly the same thing.

/// Whether at least half the words of the shorter text are in the other. Words under `letters_min` are ignored.
pub fn share_most_words(a: &str, b: &str, letters_min: usize) -> bool {
    let words = |text: &str| {
        let words =
            text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.chars().count() >= letters_min.max(1));
        words.take(64).map(str::to_lowercase).collect::<Vec<_>>()
    };
    let (a, b) = (words(a), words(b));
    2 * a.iter().filter(|word| b.contains(word)).count() >= a.len().min(b.len())
}
