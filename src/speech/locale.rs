//! A language and a region, and what the region decides: currency, postcodes, the order of a date.

use super::languages::{self, Language};

const TAG_BYTES_MAX: usize = 35;

/// A language and a region.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Locale(String);

/// The text is no language tag.
#[derive(Debug, thiserror::Error)]
#[error("is not a language tag such as fr-FR or en-US")]
pub struct InvalidLocale;

impl Locale {
    /// Reads a BCP 47 tag, in any case, with `-` or `_`. A language without rules is still a locale.
    pub fn parse(tag: &str) -> Result<Self, InvalidLocale> {
        let tag = tag.trim();
        let mut subtags = tag.split(['-', '_']);
        let language = subtags.next().unwrap_or_default();
        if tag.len() > TAG_BYTES_MAX || !(2..=3).contains(&language.len()) || !is_letters(language) {
            return Err(InvalidLocale);
        }
        let mut usual = language.to_ascii_lowercase();
        for subtag in subtags {
            if !(1..=8).contains(&subtag.len()) || !subtag.bytes().all(|b| b.is_ascii_alphanumeric()) {
                return Err(InvalidLocale);
            }
            let capitals = match subtag.len() {
                2 => 2,
                4 if is_letters(subtag) => 1,
                _ => 0,
            };
            let case =
                |(i, c): (usize, char)| if i < capitals { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() };
            usual.push('-');
            usual.extend(subtag.chars().enumerate().map(case));
        }
        Ok(Self(usual))
    }

    /// The tag in its usual form: `fr-FR`.
    pub fn tag(&self) -> &str {
        &self.0
    }

    /// The language alone: `fr`.
    pub fn language(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    /// The region in the tag, else the usual one of the language, else the empty string.
    pub fn region(&self) -> &str {
        self.0.split('-').skip(1).find(|subtag| subtag.len() == 2 && is_letters(subtag)).unwrap_or(self.rules().region)
    }

    /// Whether there are rules for the language. Without them only language-neutral facts are found.
    pub fn is_supported(&self) -> bool {
        !self.rules().code.is_empty()
    }

    pub(super) fn rules(&self) -> &'static Language {
        languages::of(self.language())
    }

    pub(super) fn conventions(&self) -> Conventions {
        let region = self.region();
        let (currency, postcode) = match region {
            "FR" | "MC" | "RE" | "GP" | "MQ" | "GF" | "YT" | "DE" | "ES" | "IT" => ("EUR", Postcodes::Digits(5)),
            "BE" | "LU" | "AT" => ("EUR", Postcodes::Digits(4)),
            "IE" | "NL" | "PT" => ("EUR", Postcodes::Unknown),
            "CH" => ("CHF", Postcodes::Digits(4)),
            "CA" => ("CAD", Postcodes::Canadian),
            "US" => ("USD", Postcodes::Digits(5)),
            "GB" => ("GBP", Postcodes::British),
            "AU" => ("AUD", Postcodes::Digits(4)),
            "NZ" => ("NZD", Postcodes::Digits(4)),
            _ => ("", Postcodes::Unknown),
        };
        Conventions {
            currency,
            dollar: if matches!(region, "CA" | "AU" | "NZ") { currency } else { "USD" },
            postcode,
            month_first: region == "US" || self.0 == "en-CA",
            number_after_street: matches!(region, "BE" | "CH"),
            trunk_zero: !matches!(region, "US" | "CA" | "ES" | "PT" | "LU"),
        }
    }
}

fn is_letters(text: &str) -> bool {
    text.bytes().all(|b| b.is_ascii_alphabetic())
}

/// How a region writes things.
#[derive(Debug, Clone, Copy)]
pub(super) struct Conventions {
    /// The currency of a bare sum; empty when it is not known.
    pub currency: &'static str,
    /// What "dollar" means there.
    pub dollar: &'static str,
    pub postcode: Postcodes,
    pub month_first: bool,
    pub number_after_street: bool,
    /// National phone numbers begin with 0.
    pub trunk_zero: bool,
}

/// The shapes of postcode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Postcodes {
    Digits(usize),
    British,
    Canadian,
    Unknown,
}
