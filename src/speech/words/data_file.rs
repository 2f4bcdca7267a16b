//! A language file that is embedded in the binary.

use serde::de::DeserializeOwned;

/// The text of a language file, with its path for error messages.
#[derive(Debug, Clone, Copy)]
pub struct DataFile {
    /// The path from `speech/languages`.
    pub path: &'static str,
    pub text: &'static str,
}

impl DataFile {
    /// Parses a TOML file. The tests reject an invalid one, so the default only stands in for a panic.
    pub fn parse<T: DeserializeOwned + Default>(self) -> T {
        toml::from_str(self.text).unwrap_or_default()
    }

    /// Fails with the file and the line if the text is not a valid `T`.
    #[cfg(test)]
    pub fn assert_valid<T: DeserializeOwned>(self) {
        if let Err(error) = toml::from_str::<T>(self.text) {
            panic!("{}: {error}", self.path);
        }
    }
}
