//! Exact token counts, with OpenAI's `o200k_base` vocabulary.

use std::collections::HashSet;

use crate::memo;

/// What a chat message costs besides its text: the delimiters and the role.
pub const PER_MESSAGE: u32 = 4;

/// What a request costs besides its messages: the priming of the reply.
pub const PER_REQUEST: u32 = 3;

/// Longer words are not cached, because they are unlikely to be repeated.
const WORD_BYTES_MAX: usize = 32;

/// Loads the vocabulary, which takes a third of a second: do it before reporting ready.
pub fn warm_up() {
    count("warm");
}

/// The number of tokens in `text`, in which special tokens are ordinary text.
pub fn count(text: &str) -> u32 {
    // The text is counted word by word, so that the counts can be cached.
    let (mut start, mut total) = (0, 0_u32);
    while start < text.len() {
        let end = (start + 1..text.len()).find(|at| is_cut(text, *at)).unwrap_or(text.len());
        total = total.saturating_add(match &text[start..end] {
            word if word.len() <= WORD_BYTES_MAX => memo::remembered("tokens", word, || count_whole(word)),
            long => count_whole(long),
        });
        start = end;
    }
    total
}

/// Whether no token crosses the boundary before this byte, whatever the rest of the text is.
#[inline]
fn is_cut(text: &str, at: usize) -> bool {
    let before = text.as_bytes()[at - 1];
    match text.as_bytes()[at] {
        b'a'..=b'z' => before == b'\n',
        b' ' => before.is_ascii_graphic() || !text[..at].ends_with(char::is_whitespace),
        b'\'' => false,
        byte if before == b'\n' => byte.is_ascii_graphic() && byte != b'/',
        byte => (byte.is_ascii_punctuation() || byte == b'\n') && before.is_ascii_alphanumeric(),
    }
}

/// How many more tokens two texts take when they are joined by a separator than when they are apart.
pub(crate) fn joining(first: &str, separator: &str, second: &str) -> i32 {
    // Only the words on either side of the joint can be cut differently.
    let end = &first[(1..first.len()).rfind(|at| is_cut(first, *at)).unwrap_or(0)..];
    let start = &second[..(1..second.len()).find(|at| is_cut(second, *at)).unwrap_or(second.len())];
    count(&[end, separator, start].concat()).wrapping_sub(count(end) + count(start)) as i32
}

fn count_whole(text: &str) -> u32 {
    // The tokenizer fails on huge runs of one character. The byte length is then used, which is an upper bound.
    let tokens = tiktoken_rs::o200k_base_singleton().count(text, &HashSet::new()).unwrap_or(text.len());
    u32::try_from(tokens).unwrap_or(u32::MAX)
}

/// A prefix of `text` with at most `tokens_max` tokens. It is close to the longest such prefix.
pub fn truncate(text: &str, tokens_max: u32) -> &str {
    let mut kept = text;
    loop {
        let tokens = count(kept);
        if tokens <= tokens_max {
            return kept;
        }
        let share = kept.len() as u64 * u64::from(tokens_max) / u64::from(tokens);
        kept = &kept[..kept.floor_char_boundary(share as usize)];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn counting_word_by_word_is_exact(text in "( |  |'s|the|[A-Cst0-9é東•/.,:<_'\"\n\r\t\u{a0}\u{301}]){0,60}") {
            prop_assert_eq!(count(&text), count_whole(&text));
        }

        #[test]
        fn the_cost_of_a_joint_is_exact(a in "[ a-cé<>/.?\n]{0,12}", b in "[ a-cé<>/.?\n]{0,12}") {
            let apart = (count(&a) + count(&b)) as i32;
            prop_assert_eq!(apart + joining(&a, "\n", &b), count(&format!("{a}\n{b}")) as i32);
        }
    }

    #[test]
    fn counts_match_the_published_vocabulary() {
        assert_eq!(count("hello world"), 2);
        assert_eq!(count(""), 0);
        assert!(count("<|endoftext|>") > 1, "a special token in a caller's text is ordinary text");
    }

    #[test]
    fn a_megabyte_of_spaces_is_counted_without_a_panic() {
        assert!(count(&" ".repeat(1 << 20)) > 1000);
    }

    #[test]
    fn truncation_fits_and_keeps_whole_characters() {
        let text = "été 東京 مرحبا 0612345678 ".repeat(50);
        for limit in [0, 1, 7, 100] {
            let kept = count(truncate(&text, limit));
            assert!(kept <= limit && kept + 2 + limit / 5 >= limit, "{kept} for {limit}");
        }
        assert_eq!(truncate("short", 10), "short");
    }
}
