//! Turning the bytes of a user's file, request body or header into text.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

pub use crate::compat::text::*;

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark. Anything else is read as Windows-1252.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    // `encoding_rs` uses this only when there is no byte-order mark. The detector `chardetng` cannot replace it: it
    // does not know UTF-16, and one damaged byte makes it read a whole UTF-8 text in another encoding.
    let unmarked = match bytes {
        [0, _, ..] => UTF_16BE,
        [_, 0, ..] => UTF_16LE,
        _ if bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) => UTF_8,
        _ => WINDOWS_1252,
    };
    unmarked.decode(bytes).0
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

    #[test]
    fn short_windows_1252_values_keep_their_accents() {
        let values: [&[u8]; 4] = [b"H\xe9l\xe8ne", b"Ana\xefs", b"Beno\xeet", b"It costs \xa35"];
        assert_eq!(values.map(decode), ["Hélène", "Anaïs", "Benoît", "It costs £5"]);
    }
}
