//! Classifies the cells of a list, by their heading or by their shape.

use heck::ToSnakeCase;

use crate::profile::{identity, names};
use crate::strings;

const PHONE_WORDS: [&str; 11] =
    ["phone", "phones", "telephone", "telephones", "tel", "mobile", "portable", "gsm", "fixe", "cell", "msisdn"];
const EMAIL_WORDS: [&str; 5] = ["email", "emails", "mail", "courriel", "mel"];
const CUSTOMER_WORDS: [&str; 3] = ["customer", "client", "crm"];
const ID_WORDS: [&str; 10] = ["id", "ids", "identifiant", "n", "no", "num", "numero", "number", "ref", "reference"];
const FILLER_WORDS: [&str; 16] = [
    "de",
    "du",
    "d",
    "e",
    "s",
    "code",
    "adresse",
    "address",
    "caller",
    "appelant",
    "contact",
    "home",
    "work",
    "pro",
    "perso",
    "principal",
];

/// What a heading says of its column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Phone,
    Email,
    CustomerId,
    ProfileId,
    /// "Client" or "ID", which may hold customer ids, or names, or line numbers.
    Customer,
}

impl Column {
    /// Reads a heading. Every word must be known, so that neither a title nor "E-mail sent on" counts as one.
    pub fn named(heading: &str) -> Option<Self> {
        let mut words = strings::words(&heading.to_snake_case());
        // Repeated columns are numbered.
        words.iter_mut().for_each(|word| word.truncate(word.trim_end_matches(|c: char| c.is_ascii_digit()).len()));
        words.retain(|word| !word.is_empty() && !FILLER_WORDS.contains(&word.as_str()));
        let mut take = |known: &[&str]| {
            let before = words.len();
            words.retain(|word| !known.contains(&word.as_str()));
            words.len() < before
        };
        let (phone, email) = (take(&PHONE_WORDS) | take(&["phonenumber"]), take(&EMAIL_WORDS));
        let (customer, profile) = (take(&CUSTOMER_WORDS), take(&["profile", "profil"]));
        let (joined, bare_id) = (take(&["customerid", "clientid"]), take(&["id", "identifiant"]));
        let id = take(&ID_WORDS) || bare_id || heading.to_lowercase().contains("code");
        match () {
            () if !words.is_empty() || heading.contains('@') => None,
            () if phone => Some(Self::Phone),
            () if email => Some(Self::Email),
            () if profile && id => Some(Self::ProfileId),
            () if joined || (customer && id) => Some(Self::CustomerId),
            () if customer || bare_id => Some(Self::Customer),
            () => None,
        }
    }
}

/// The columns that a row names, if it is a header.
pub fn header(cells: &[String]) -> Vec<(usize, Column)> {
    let named = |(index, cell): (usize, &String)| {
        let column = Column::named(cell)?;
        // "CLIENT-1" is somebody's id, where "Phone 1" is a heading.
        let is_heading = matches!(column, Column::Phone | Column::Email) || !cell.contains(char::is_numeric);
        is_heading.then_some((index, column))
    };
    let mut columns: Vec<_> = cells.iter().enumerate().filter_map(named).collect();
    if columns.iter().any(|(_, column)| *column == Column::CustomerId) {
        columns.retain(|(_, column)| *column != Column::Customer);
    }
    columns
}

/// What a cell looks like.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cell {
    Phone,
    Email,
    ProfileId,
    /// One word with a digit in it.
    Code,
    /// A number in scientific notation, whose last digits are gone.
    Rounded,
    Other,
}

impl Cell {
    pub fn of(cell: &str, region: &str) -> Self {
        let is_word = cell.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
        match () {
            () if is_rounded(cell) => Self::Rounded,
            () if is_date(cell) => Self::Other,
            () if cell.contains('@') && !cell.contains([';', ',', '|', '\t']) => Self::Email,
            () if cell.len() == 36 && cell.parse::<uuid::Uuid>().is_ok() => Self::ProfileId,
            // A cell with a separator is really two cells, whose digits must not be joined into one number.
            () if !cell.contains([';', '|', '\t']) && identity::phone(cell, region).is_ok() => Self::Phone,
            () if is_word && cell.contains(|c: char| c.is_ascii_digit()) => Self::Code,
            () => Self::Other,
        }
    }

    pub fn is_contact(self) -> bool {
        !matches!(self, Self::Code | Self::Other)
    }
}

/// A cell without what spreadsheets and copying add to it.
pub fn clean(cell: &str) -> String {
    let is_invisible = |c| matches!(c, '\u{feff}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}');
    let cell = cell.replace(is_invisible, "");
    let cell = cell.trim().trim_start_matches('=').trim_matches(['"', '\'']).trim();
    // A column of numbers may be saved with decimals.
    let whole = cell
        .rsplit_once(['.', ','])
        .filter(|(whole, decimals)| is_digits(whole.trim_start_matches('+')) && matches!(*decimals, "0" | "00"));
    whole.map_or(cell, |(whole, _)| whole).to_owned()
}

/// Whether a cell is empty, or holds a placeholder such as `N/A` or `null`.
pub fn is_blank(cell: &str) -> bool {
    matches!(names::squash(cell).as_str(), "" | "na" | "null" | "none" | "nan" | "nc")
}

/// Whether a cell is a number in scientific notation.
pub fn is_rounded(cell: &str) -> bool {
    (cell.to_ascii_uppercase().split_once("E+"))
        .is_some_and(|(mantissa, exponent)| is_digits(exponent) && is_digits(&mantissa.replace([',', '.'], "")))
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the cell is a national number of a country that writes them with a leading zero, without that zero.
pub fn lost_its_zero(cell: &str, number: Option<&str>, region: &str) -> bool {
    is_digits(cell) && !cell.starts_with('0') && identity::phone(&format!("0{cell}"), region).ok().as_deref() == number
}

/// Whether a cell that is no phone number was meant as one.
pub fn is_broken_number(cell: &str) -> bool {
    cell.bytes().filter(u8::is_ascii_digit).count() >= 6 && !cell.contains(char::is_alphabetic) && !is_date(cell)
}

fn is_date(cell: &str) -> bool {
    let day = cell.split([' ', 'T']).next().unwrap_or_default();
    let parts: Vec<_> = day.split(['-', '/', '.']).collect();
    let lengths: Vec<_> = parts.iter().map(|part| part.len()).collect();
    parts.iter().all(|part| is_digits(part)) && matches!(lengths[..], [4, 1 | 2, 1 | 2] | [1 | 2, 1 | 2, 2 | 4])
}
