//! A list of people as a spreadsheet saves it: any separator, a header or none, numbers that it has reformatted.
//!
//! The list drives erasures, so whatever could name the wrong person is reported and never guessed.

mod cells;
mod customers;
mod dates;
#[cfg(test)]
mod tests;

use cells::{Cell, Column};
pub use customers::{Customers, ImportColumn, read_customers};

use super::{Identity, RawIdentity};

const SEPARATORS: [u8; 4] = *b";\t,|";

/// One person of the list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Listed {
    /// The line of the file, from 1.
    pub line: u64,
    /// Their identifiers: several if the line has several numbers or addresses.
    pub identities: Vec<Identity>,
    /// Cells that may be a customer id, or anything else. Only the store can tell.
    pub possible_ids: Vec<String>,
    /// A phone number had lost its leading zero, and was read with it.
    pub zero_restored: bool,
    /// No heading says what the identifier is, and it could as well be a contract number.
    pub is_guessed: bool,
}

/// A line that cannot be read. The message never repeats a cell.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct UnreadableLine {
    /// The line of the file, from 1.
    pub line: u64,
    /// What is wrong with it.
    pub cause: String,
}

struct Row {
    line: u64,
    cells: Vec<String>,
}

/// Reads every line, or says what is wrong with each that cannot be read. National numbers are those of `region`.
pub fn read_list(text: &str, region: &str) -> Result<Vec<Listed>, Vec<UnreadableLine>> {
    let rows = rows(text, region);
    let names_somebody = |row: &Row| row.cells.iter().any(|cell| Cell::of(cell, region).is_contact());
    let before_data = rows.iter().position(names_somebody).unwrap_or(rows.len());
    let header_at = rows.iter().take(before_data).position(|row| !cells::header(&row.cells).is_empty());
    let header = header_at.and_then(|at| rows.get(at));
    let columns = header.map(|header| cells::header(&header.cells));
    // Titles and unknown headings hold nothing that could be an identifier.
    let is_words = |cell: &String| Cell::of(cell, region) == Cell::Other && !cells::is_broken_number(cell);
    let is_title = |row: &&Row| row.cells.iter().all(is_words);
    let body = rows.iter().skip(header_at.map_or_else(|| rows.iter().take_while(is_title).count(), |at| at + 1));

    let (mut people, mut faults) = (Vec::new(), Vec::new());
    for row in body.filter(|row| header.is_none_or(|header| header.cells != row.cells)) {
        let listed = match &columns {
            Some(columns) => read_by_heading(row, columns, region),
            None => read_by_shape(row, before_data < rows.len(), region),
        };
        match listed {
            Ok(listed) => people.push(listed),
            Err(cause) => faults.push(UnreadableLine { line: row.line, cause }),
        }
    }
    if people.is_empty() && faults.is_empty() {
        let cause = "the list names nobody: it needs phone numbers, e-mail addresses or customer ids".to_owned();
        faults.push(UnreadableLine { line: 1, cause });
    }
    if faults.is_empty() { Ok(people) } else { Err(faults) }
}

/// Splits the text with the separator that yields the most identifiers and headings.
fn rows(text: &str, region: &str) -> Vec<Row> {
    let text = &text.replace("\r\n", "\n").replace('\r', "\n");
    let score = |rows: &Vec<Row>| {
        let cells = || rows.iter().take(200).flat_map(|row| &row.cells);
        let is_known = |cell: &&String| Cell::of(cell, region) != Cell::Other || Column::named(cell).is_some();
        cells().filter(is_known).count()
    };
    let declared = text.trim_start_matches('"').strip_prefix("sep=").and_then(|rest| rest.bytes().next());
    match declared {
        Some(separator) => split(text, separator).into_iter().skip(1).collect(),
        // A tie goes to the semicolon, since a comma may be part of a name or a number.
        None => SEPARATORS.iter().rev().map(|separator| split(text, *separator)).max_by_key(score).unwrap_or_default(),
    }
}

fn split(text: &str, separator: u8) -> Vec<Row> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    let rows = reader.into_byte_records().flatten().map(|record| {
        // A record's position is before the empty lines that precede it.
        let (line, byte) = record.position().map_or((1, 0), |position| (position.line(), position.byte() as usize));
        let blank_lines = text.as_bytes().iter().skip(byte).take_while(|byte| **byte == b'\n').count();
        let cells = record.iter().map(|cell| cells::clean(&String::from_utf8_lossy(cell))).collect();
        Row { line: line + blank_lines as u64, cells }
    });
    let is_remark = |first: &String| first.starts_with("# ") || first.starts_with("```");
    rows.filter(|row| row.cells.iter().find(|cell| !cell.is_empty()).is_some_and(|first| !is_remark(first))).collect()
}

fn read_by_heading(row: &Row, columns: &[(usize, Column)], region: &str) -> Result<Listed, String> {
    let filled = |(index, column): &(usize, Column)| Some((*column, row.cells.get(*index)?.as_str()));
    let mut given: Vec<_> = columns.iter().filter_map(filled).filter(|(_, cell)| !cells::is_blank(cell)).collect();
    let mut possible_ids = Vec::new();
    let is_sure = given.iter().any(|(column, _)| *column != Column::Customer);
    given.retain_mut(|(column, cell)| match (*column, Cell::of(cell, region)) {
        (Column::Customer, Cell::Other) => false,
        (Column::Customer, _) if is_sure => {
            possible_ids.push((*cell).to_owned());
            false
        }
        _ => true,
    });
    Ok(Listed { possible_ids, is_guessed: !is_sure, ..listed(row.line, &given, region)? })
}

/// Without a header, a short code beside other cells may be a postcode or a line number as well as a customer id.
fn read_by_shape(row: &Row, list_has_contacts: bool, region: &str) -> Result<Listed, String> {
    let (mut given, mut codes, mut possible_ids) = (Vec::new(), Vec::new(), Vec::new());
    for cell in &row.cells {
        match Cell::of(cell, region) {
            Cell::Phone => {
                given.push((Column::Phone, cell.as_str()));
                possible_ids.extend(cells::is_digits(cell).then(|| cell.clone()));
            }
            Cell::Email => given.push((Column::Email, cell)),
            Cell::ProfileId => given.push((Column::ProfileId, cell)),
            Cell::Rounded => given.push((Column::Phone, cell)),
            Cell::Code => codes.push(cell.clone()),
            Cell::Other => {}
        }
    }
    let is_alone = row.cells.iter().filter(|cell| !cell.is_empty()).count() == 1;
    match codes.as_slice() {
        _ if !given.is_empty() => possible_ids.extend(codes.iter().cloned()),
        [id] if id.contains(char::is_alphabetic) || (is_alone && !list_has_contacts) => {
            given.push((Column::CustomerId, id));
        }
        _ => return Err("has no phone number or e-mail address; for customer ids, add a header `customer_id`".into()),
    }
    let listed = listed(row.line, &given, region)?;
    let is_guessed = matches!(given[..], [(Column::CustomerId, _)]) || (given.len() == 1 && listed.zero_restored);
    Ok(Listed { possible_ids, is_guessed, ..listed })
}

fn listed(line: u64, given: &[(Column, &str)], region: &str) -> Result<Listed, String> {
    if given.iter().any(|(_, cell)| Cell::of(cell, region) == Cell::Rounded) {
        return Err(
            "a spreadsheet rounded a number, as in 3.36E+10: format the column as text, and fill it again".into()
        );
    }
    let of = |wanted: &[Column]| -> Vec<&str> {
        given.iter().filter(|(column, _)| wanted.contains(column)).map(|(_, cell)| *cell).collect()
    };
    let (phones, emails) = (of(&[Column::Phone]), of(&[Column::Email]));
    let (customer_ids, profile_ids) = (of(&[Column::CustomerId, Column::Customer]), of(&[Column::ProfileId]));
    if customer_ids.len() > 1 || profile_ids.len() > 1 {
        return Err("has several ids: keep one column of them".into());
    }
    let identity = |nth: usize| {
        let raw = RawIdentity {
            phone: phones.get(nth).unwrap_or(&""),
            email: emails.get(nth).unwrap_or(&""),
            customer_id: customer_ids.first().unwrap_or(&""),
            profile_id: profile_ids.first().unwrap_or(&""),
        };
        Identity::of_request(raw, region).map_err(|error| format!("the {error}"))
    };
    let identities: Vec<_> = (0..phones.len().max(emails.len()).max(1)).map(identity).collect::<Result<_, _>>()?;
    let lost_zero =
        |(cell, identity): (&&str, &Identity)| cells::lost_its_zero(cell, identity.phone.as_deref(), region);
    let zero_restored = phones.iter().zip(&identities).any(lost_zero);
    Ok(Listed { line, identities, zero_restored, ..Listed::default() })
}
