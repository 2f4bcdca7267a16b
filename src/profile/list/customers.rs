//! A CRM's export of its customers, as a spreadsheet saves it: one customer a line, under a header.

use std::collections::BTreeMap;
use std::str::FromStr;

use heck::ToSnakeCase;

use super::cells::{self, Cell, Column};
use super::{Row, UnreadableLine, dates, rows};
use crate::profile::{InvalidField, Profile, ProfileUpdate, identity, names};
use crate::speech::{Fact, Kind, Source};
use crate::strings;

/// Words that headings add without changing their meaning.
const FILLER_WORDS: [&str; 13] =
    ["de", "du", "d", "of", "n", "no", "num", "numero", "number", "client", "customer", "id", "ref"];

/// How many lines may come before the header.
const TITLE_LINES_MAX: usize = 50;

/// What a column of an import holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ImportColumn {
    /// The customer id.
    CustomerId,
    /// The full name, or the last name if another column has the first.
    Name,
    /// The first name.
    FirstName,
    /// Phone numbers.
    Phone,
    /// E-mail addresses.
    Email,
    /// The language.
    Locale,
    /// A fact of this kind, with an optional label.
    Fact(Kind, Option<String>),
    /// An attribute, whose key is the heading.
    Attribute,
    /// Nothing to import.
    Ignored,
}

/// The customers of a file.
#[derive(Debug, Default)]
pub struct Customers {
    /// Each heading, with what its column was read as.
    pub columns: Vec<(String, ImportColumn)>,
    /// Each customer's line, and the update that merges it into their profile.
    pub rows: Vec<(u64, ProfileUpdate)>,
    /// The cells that cannot be used. The rest of their line is in `rows`, unless the cell is the customer id.
    pub faults: Vec<UnreadableLine>,
}

/// How one column writes its values.
#[derive(Clone, Copy)]
struct Format<'a> {
    region: &'a str,
    is_day_first: Option<bool>,
}

impl FromStr for ImportColumn {
    type Err = &'static str;

    /// Reads the names that [`Display`](std::fmt::Display) writes.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, label) = text.split_once(':').map_or((text, None), |(name, label)| (name, identity::present(label)));
        Ok(match name.to_snake_case().as_str() {
            "customer_id" => Self::CustomerId,
            "name" | "last_name" => Self::Name,
            "first_name" => Self::FirstName,
            "phone" => Self::Phone,
            "email" => Self::Email,
            "locale" => Self::Locale,
            "attribute" => Self::Attribute,
            "ignored" => Self::Ignored,
            kind => {
                let expected = "expected customer_id, name, first_name, phone, email, locale, attribute, ignored, \
                                or a kind of fact such as address or identifier:contract";
                Self::Fact(kind.parse().map_err(|_| expected)?, label.map(str::to_owned))
            }
        })
    }
}

impl std::fmt::Display for ImportColumn {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Fact(kind, None) => write!(formatter, "{kind}"),
            Self::Fact(kind, Some(label)) => write!(formatter, "{kind}:{label}"),
            other => formatter.write_str(&format!("{other:?}").to_snake_case()),
        }
    }
}

impl ImportColumn {
    /// Reads a French or English heading. An unknown one is ignored: its column may hold what must not be stored.
    fn named(heading: &str) -> Self {
        let mut words = strings::words(&heading.to_snake_case());
        words.retain(|word| !FILLER_WORDS.contains(&word.as_str()));
        match (Column::named(heading), words.concat().as_str()) {
            (Some(Column::CustomerId), _) => Self::CustomerId,
            (Some(Column::Phone), _) => Self::Phone,
            (Some(Column::Email), _) => Self::Email,
            (_, "name" | "fullname" | "lastname" | "surname" | "familyname") => Self::Name,
            (_, "nom" | "nomcomplet" | "nomfamille" | "nomprenom" | "nometprenom" | "prenomnom") => Self::Name,
            (_, "firstname" | "givenname" | "forename" | "prenom") => Self::FirstName,
            (_, "locale" | "language" | "langue") => Self::Locale,
            (_, "address" | "postaladdress" | "adresse" | "adressepostale") => Self::Fact(Kind::Address, None),
            (_, "postcode" | "postalcode" | "zip" | "zipcode" | "codepostal" | "cp") => {
                Self::Fact(Kind::Postcode, None)
            }
            (_, "birthdate" | "datebirth" | "dob" | "datenaissance") => Self::Fact(Kind::BirthDate, None),
            (_, "contract" | "contrat") => Self::Fact(Kind::Identifier, Some("contract".into())),
            _ => Self::Ignored,
        }
    }
}

/// Reads a file of customers. `mapping` says what the columns with these headings hold, whatever their case and accents.
pub fn read_customers(text: &str, region: &str, mapping: &[(String, ImportColumn)]) -> Result<Customers, String> {
    let rows = rows(text, region);
    let is_mapped = |heading: &str, mapped: &str| names::squash(heading) == names::squash(mapped);
    let columns_of = |row: &Row| {
        let column = |heading: &String| match mapping.iter().find(|(mapped, _)| is_mapped(heading, mapped)) {
            Some((_, column)) => column.clone(),
            None => ImportColumn::named(heading),
        };
        row.cells.iter().map(|heading| (heading.clone(), column(heading))).collect::<Vec<_>>()
    };
    let count = |columns: &[(String, ImportColumn)], wanted: &ImportColumn| {
        columns.iter().filter(|(_, column)| column == wanted).count()
    };
    let headers = rows.iter().take(TITLE_LINES_MAX).map(columns_of).enumerate();
    // A title may hold a known word, so the header is the line with the most. A tie goes to the first.
    let header = (headers.filter(|(_, columns)| count(columns, &ImportColumn::CustomerId) > 0))
        .min_by_key(|(_, columns)| std::cmp::Reverse(columns.len() - count(columns, &ImportColumn::Ignored)));
    let (header_at, columns) = header
        .ok_or("no heading names the customer id: call it `customer_id`, or give --column HEADING=customer_id")?;
    if let Some((missing, _)) =
        mapping.iter().find(|(mapped, _)| !columns.iter().any(|(own, _)| is_mapped(own, mapped)))
    {
        return Err(format!("no column has the heading `{missing}`"));
    }
    for single in [ImportColumn::CustomerId, ImportColumn::Name, ImportColumn::FirstName, ImportColumn::Locale] {
        if count(&columns, &single) > 1 {
            return Err(format!("several columns hold the {single}: give --column HEADING=ignored for all but one"));
        }
    }

    let day_first =
        |index: usize| dates::is_day_first(rows.iter().skip(header_at + 1).filter_map(|row| row.cells.get(index)));
    let formats: Vec<_> = (0..columns.len()).map(|index| Format { region, is_day_first: day_first(index) }).collect();
    let mut customers = Customers { columns, ..Customers::default() };
    let mut first_lines = BTreeMap::new();
    for row in rows.iter().skip(header_at + 1).filter(|row| row.cells != rows[header_at].cells) {
        let mut report = |cause: String| customers.faults.push(UnreadableLine { line: row.line, cause });
        if row.cells.iter().skip(customers.columns.len()).any(|cell| !cell.is_empty()) {
            report("not imported: it has more cells than the header, so they may be in the wrong columns".into());
            continue;
        }
        let update = read_row(row, &customers.columns, &formats, &mut report);
        match update.customer_id.clone().map(|id| *first_lines.entry(id).or_insert(row.line)) {
            None => report("not imported: it has no usable customer id".into()),
            Some(first) if first != row.line => report(format!("not imported: line {first} has the same customer id")),
            Some(_) => customers.rows.push((row.line, update)),
        }
    }
    if customers.rows.is_empty() && customers.faults.is_empty() {
        return Err("it has a header and no customer".into());
    }
    Ok(customers)
}

/// An empty cell leaves the profile's value alone, and so does a bad one.
fn read_row(
    row: &Row,
    columns: &[(String, ImportColumn)],
    formats: &[Format<'_>],
    report: &mut impl FnMut(String),
) -> ProfileUpdate {
    let mut update = ProfileUpdate { merge: true, ..ProfileUpdate::default() };
    let mut first_name = None;
    for (((heading, column), cell), format) in columns.iter().zip(&row.cells).zip(formats) {
        // "Na" and "Nan" are names.
        let is_name =
            matches!(column, ImportColumn::Name | ImportColumn::FirstName) && cell.chars().all(char::is_alphabetic);
        if cell.is_empty()
            || *column == ImportColumn::Ignored
            || (cells::is_blank(cell) && !(is_name && cell.len() < 4))
        {
            continue;
        }
        match read_cell(cell, heading, column, *format) {
            Ok(read) if *column == ImportColumn::FirstName => first_name = read.name,
            Ok(read) => update.add(read),
            Err(error) => report(format!("the cell under `{heading}` {}", error.cause)),
        }
    }
    // A first name alone must not replace a full one.
    update.name = update.name.map(|name| first_name.map_or(name.clone(), |first| format!("{first} {name}")));
    update
}

/// The update that one cell makes, checked by applying it to a blank profile.
fn read_cell(
    cell: &str,
    heading: &str,
    column: &ImportColumn,
    format: Format<'_>,
) -> Result<ProfileUpdate, InvalidField> {
    let Format { region, is_day_first } = format;
    if cells::is_rounded(cell) {
        return Err(InvalidField { field: "cell", cause: "was rounded by a spreadsheet, as in 3.36E+10" });
    }
    let text = cell.split_whitespace().collect::<Vec<_>>().join(" ");
    let list = |separators: &[char]| {
        let is_single = matches!(Cell::of(cell, region), Cell::Phone | Cell::Email);
        Some(if is_single { vec![cell.to_owned()] } else { cell.split(separators).map(str::to_owned).collect() })
    };
    let mut update = ProfileUpdate::default();
    match column {
        ImportColumn::CustomerId => update.customer_id = Some(cell.to_owned()),
        ImportColumn::Name | ImportColumn::FirstName => update.name = Some(text),
        ImportColumn::Phone => update.phones = list(&[';', ',', '|', '/', '\n']),
        ImportColumn::Email => update.emails = list(&[';', ',', '|', '\n']),
        ImportColumn::Locale => update.locale = Some(text),
        ImportColumn::Fact(Kind::Postcode, _)
            if cell.len() == 4 && cells::is_digits(cell) && matches!(region, "FR" | "US") =>
        {
            return Err(InvalidField { field: "cell", cause: "seems to have lost its leading zero" });
        }
        ImportColumn::Fact(kind, label) => {
            let is_date = matches!(kind, Kind::BirthDate | Kind::Date);
            let text = if is_date { dates::read(cell, is_day_first)?.to_string() } else { text };
            update.facts = Some(vec![Fact { label: label.clone(), ..Fact::new(*kind, text, Source::Host) }]);
        }
        ImportColumn::Attribute => update.attributes = Some([(heading.to_owned(), text)].into()),
        ImportColumn::Ignored => {}
    }
    update.apply(&mut Profile::default(), region)?;
    Ok(update)
}

impl ProfileUpdate {
    fn add(&mut self, other: Self) {
        fn extend<T: Default + IntoIterator + Extend<T::Item>>(own: &mut Option<T>, other: Option<T>) {
            other.into_iter().for_each(|other| own.get_or_insert_default().extend(other));
        }
        self.customer_id = self.customer_id.take().or(other.customer_id);
        self.name = self.name.take().or(other.name);
        self.locale = self.locale.take().or(other.locale);
        extend(&mut self.phones, other.phones);
        extend(&mut self.emails, other.emails);
        extend(&mut self.facts, other.facts);
        extend(&mut self.attributes, other.attributes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profiles(customers: &Customers) -> Vec<Profile> {
        let apply = |(_, update): &(u64, ProfileUpdate)| {
            let mut profile = Profile::default();
            update.apply(&mut profile, "FR").map(|()| profile).unwrap()
        };
        customers.rows.iter().map(apply).collect()
    }

    #[test]
    fn french_and_english_exports_give_the_same_customer() {
        for text in [
            "Clients au 12/03\n\nN° client;Nom;Prénom;Tél. portable;N° de contrat;IBAN\r\n00042;Roux;Léa;612345678;HB1;FR76",
            "customerId,Full name,Phone,Contract number,Notes\n=\"00042\",Léa  Roux,+33 6 12 34 56 78,HB1,\"ill, often\"",
        ] {
            let [profile] = &profiles(&read_customers(text, "FR", &[]).unwrap())[..] else { panic!("{text}") };
            assert_eq!((profile.customer_id.as_deref(), profile.name.as_deref()), (Some("00042"), Some("Léa Roux")));
            assert_eq!((&profile.phones[..], profile.attributes.len()), (&["+33612345678".to_owned()][..], 0));
            assert_eq!(profile.facts.iter().map(|fact| &fact.value).collect::<Vec<_>>(), ["HB1"]);
        }
    }

    #[test]
    fn a_bad_cell_is_reported_by_line_and_loses_nothing_else() {
        let text =
            "customer id,name,phone\nC-1,Léa Roux,06 12\n3.4E+11,Luc Roux,\nC-1,Jo Roux,\nC-4,Roux, Jo,0612345678";
        let customers = read_customers(text, "FR", &[]).unwrap();
        assert_eq!(customers.faults.iter().map(|fault| fault.line).collect::<Vec<_>>(), [2, 3, 3, 4, 5]);
        assert_eq!(
            profiles(&customers).iter().map(|profile| profile.name.as_deref()).collect::<Vec<_>>(),
            [Some("Léa Roux")]
        );
    }

    #[test]
    fn a_date_is_read_in_the_order_that_its_column_shows_and_never_guessed() {
        for (first, other, expected) in [
            ("02/01/1970", "31/01/1970", Some("1970-01-02")),
            ("2/1/1970", "1/31/1970", Some("1970-02-01")),
            ("1970/01/02", "", Some("1970-01-02")),
            ("02/01/1970", "", None),
            ("25599", "", None),
        ] {
            let customers =
                read_customers(&format!("customer id;birth date\nA;{first}\nB;{other}"), "FR", &[]).unwrap();
            assert_eq!(profiles(&customers)[0].facts.first().map(|fact| fact.value.as_str()), expected, "{first}");
            assert_eq!(customers.faults.is_empty(), expected.is_some(), "{first}");
        }
    }

    #[test]
    fn a_column_that_could_be_anything_must_be_named() {
        let text = "ID;Formule\n7;Confort";
        assert!(read_customers(text, "FR", &[]).unwrap_err().contains("--column"));
        let mapping = [("id".into(), ImportColumn::CustomerId), ("formule".into(), ImportColumn::Attribute)];
        assert_eq!(profiles(&read_customers(text, "FR", &mapping).unwrap())[0].attributes["Formule"], "Confort");
    }
}
