//! The supported languages. Everything that callmem reads or writes in one language is in that language's folder.
//!
//! To add a language, copy `en`, translate it, and add its code to [`FOLDERS`]. `docs/recognition.md` describes the
//! files. `neutral` holds what is written the same way everywhere, and serves the languages that have no folder.

#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use super::words::{DataFile, Language};

/// Embeds one file of this directory.
macro_rules! embed {
    ($folder:literal, $name:literal) => {
        DataFile { path: concat!($folder, "/", $name), text: include_str!(concat!($folder, "/", $name)) }
    };
}

/// Embeds a language's folder, so that a missing file is a compile error.
macro_rules! folder {
    ($code:literal) => {
        Folder {
            code: $code,
            rules: embed!($code, "language.toml"),
            // The order matters: a phrase keeps the first value that it is given in a section.
            lexicon: &[
                NEUTRAL_LEXICON,
                embed!($code, "numbers.txt"),
                embed!($code, "spelling.txt"),
                embed!($code, "time.txt"),
                embed!($code, "fields.txt"),
                embed!($code, "names.txt"),
                embed!($code, "dialogue.txt"),
                embed!($code, "privacy.txt"),
                embed!($code, "statements.txt"),
                embed!($code, "slots.txt"),
                embed!($code, "gist.txt"),
                embed!($code, "progress.txt"),
                embed!($code, "cards.txt"),
                embed!($code, "health.txt"),
                embed!($code, "common.txt"),
            ],
            prompt: embed!($code, "prompt.toml"),
            profile: embed!($code, "profile.toml"),
            export: embed!($code, "export.toml"),
            memory_tools: embed!($code, "memory_tools.toml"),
            notice: embed!($code, "notice.toml"),
            grounding: embed!($code, "grounding.toml"),
        }
    };
}

/// The only list of languages. A call in any other language gets the wording of the first.
pub(super) static FOLDERS: &[Folder] = &[folder!("en"), folder!("fr")];

const NEUTRAL_RULES: DataFile = embed!("neutral", "language.toml");
const NEUTRAL_LEXICON: DataFile = embed!("neutral", "symbols.txt");

static LANGUAGES: LazyLock<Vec<Language>> =
    LazyLock::new(|| FOLDERS.iter().map(|folder| Language::new(folder.code, folder.rules, folder.lexicon)).collect());
static NEUTRAL: LazyLock<Language> = LazyLock::new(|| Language::new("", NEUTRAL_RULES, &[NEUTRAL_LEXICON]));

/// The files of one language.
pub(crate) struct Folder {
    pub(super) code: &'static str,
    rules: DataFile,
    lexicon: &'static [DataFile],
    /// The headings and markers of a prompt.
    pub prompt: DataFile,
    /// The lines that describe earlier calls.
    pub profile: DataFile,
    /// The export that a person can read.
    pub export: DataFile,
    /// The descriptions and results of the memory tools.
    pub memory_tools: DataFile,
    /// What the caller is told about being remembered.
    pub notice: DataFile,
    /// The words used to check a light model's notes.
    pub grounding: DataFile,
}

/// The language with this code, or the neutral one.
pub(super) fn of(code: &str) -> &'static Language {
    all().iter().find(|language| language.code == code).unwrap_or_else(|| &NEUTRAL)
}

pub(super) fn all() -> &'static [Language] {
    &LANGUAGES
}

/// The position in [`FOLDERS`] of the wording that a call in this language gets.
pub(super) fn wording_index(code: &str) -> usize {
    FOLDERS.iter().position(|folder| folder.code == code).unwrap_or(0)
}

pub(super) fn warm_up() {
    for language in all().iter().chain([&*NEUTRAL]) {
        language.lexicon();
    }
}
