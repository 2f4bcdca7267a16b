//! Gives the rest of the crate its wording in each language, from the files in `languages`.

use std::sync::OnceLock;

use serde::de::DeserializeOwned;

use super::Locale;
use super::languages::{self, FOLDERS, Folder};
use super::words::DataFile;

/// One TOML file of every language, parsed into a `T` at first use.
pub(crate) struct Translated<T> {
    file: fn(&Folder) -> DataFile,
    parsed: OnceLock<Vec<T>>,
}

impl<T: DeserializeOwned + Default> Translated<T> {
    /// `file` picks the file from a language's folder. Give each instance a test that calls `assert_valid`.
    pub const fn new(file: fn(&Folder) -> DataFile) -> Self {
        Self { file, parsed: OnceLock::new() }
    }

    /// The wording in the locale's language, or in English if that language is not supported.
    pub fn of(&self, locale: &Locale) -> &T {
        &self.parsed()[languages::wording_index(locale.language())]
    }

    /// The wording of every language, English first.
    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.parsed().iter()
    }

    fn parsed(&self) -> &[T] {
        self.parsed.get_or_init(|| FOLDERS.iter().map(|folder| (self.file)(folder).parse()).collect())
    }

    #[cfg(test)]
    pub fn assert_valid(&self) {
        FOLDERS.iter().for_each(|folder| (self.file)(folder).assert_valid::<T>());
    }
}
