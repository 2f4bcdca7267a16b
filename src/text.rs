//! Text as people save it and reword it.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Decodes UTF-8 or UTF-16, with a byte-order mark or without, and takes anything else for Windows-1252.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let guess = || match bytes {
        [0, _, ..] => UTF_16BE,
        [_, 0, ..] => UTF_16LE,
        // One damaged character must not garble all the others.
        _ if bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) || bytes.is_ascii() => UTF_8,
        _ => WINDOWS_1252,
    };
    Encoding::for_bom(bytes).map_or_else(guess, |(encoding, _)| encoding).decode(bytes).0
}

/// Whether at least half the words of the shorter text are in the other. Words of fewer letters than asked are ignored.
pub fn overlaps(a: &str, b: &str, letters_min: usize) -> bool {
    let words = |text: &str| {
        let words =
            text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.chars().count() >= letters_min.max(1));
        words.take(64).map(str::to_lowercase).collect::<Vec<_>>()
    };
    let (a, b) = (words(a), words(b));
    2 * a.iter().filter(|word| b.contains(word)).count() >= a.len().min(b.len())
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_usual_encoding_gives_the_same_text() {
        let files: [&[u8]; 5] = [b"d\xc3\xa9", b"\xef\xbb\xbfd\xc3\xa9", b"\xff\xfed\0\xe9\0", b"\0d\0\xe9", b"d\xe9"];
        assert_eq!(files.map(decode), ["dé"; 5]);
        assert_eq!(decode(b"d\xc3\xa9j\xc3"), "déj\u{fffd}");
    }
}
