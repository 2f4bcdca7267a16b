//! Dates as a spreadsheet writes them.

use jiff::civil::Date;

use crate::profile::InvalidField;

/// Whether a column writes the day before the month, if its dates show it and all agree.
pub fn is_day_first<'a>(column: impl Iterator<Item = &'a String>) -> Option<bool> {
    let mut orders = column.filter_map(|cell| match readings(cell) {
        [Some(_), None] => Some(true),
        [None, Some(_)] => Some(false),
        _ => None,
    });
    let first = orders.next()?;
    orders.all(|order| order == first).then_some(first)
}

/// Reads a date. One that could be read in two ways needs the order of its column.
pub fn read(cell: &str, is_day_first: Option<bool>) -> Result<Date, InvalidField> {
    let invalid = |cause| Err(InvalidField { field: "date", cause });
    match (readings(cell), is_day_first) {
        ([Some(day_first), Some(month_first)], None) if day_first != month_first => {
            invalid("could have its day or its month first: write it as 1970-01-31")
        }
        ([_, Some(date)], Some(false)) | ([Some(date), _], _) | ([None, Some(date)], _) => Ok(date),
        ([None, None], _) => invalid("is not a date in digits with a four-digit year, such as 1970-01-31"),
    }
}

/// The date with its day first, and with its month first. With the year first, the two are the same.
fn readings(cell: &str) -> [Option<Date>; 2] {
    let parts: Vec<&str> = cell.split([' ', 'T']).next().unwrap_or_default().split(['-', '/', '.']).collect();
    let date =
        |year: &str, month: &str, day: &str| Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok();
    match parts[..] {
        [year, month, day] if year.len() == 4 => [date(year, month, day); 2],
        [first, second, year] if year.len() == 4 => [date(year, second, first), date(year, first, second)],
        _ => [None; 2],
    }
}
