//! Checks a value against its field, and gives it its canonical form.

use serde_json::{Map, Value, json};

use super::schema::Shape;
use crate::call::without_card_data;
use crate::speech::{self, Kind, Setting};
use crate::strings::plain;

/// The most that one field holds, as JSON.
pub(super) const VALUE_BYTES_MAX: usize = 4096;

/// The place within a value that does not fit its field, and why.
pub(super) type Mismatch = (String, &'static str);

impl Shape {
    /// The canonical form of the value of the field `name`, without card data.
    pub(super) fn check(&self, name: &str, value: &Value, setting: &Setting) -> Result<Value, Mismatch> {
        let or = |checked: Option<Value>, cause| checked.ok_or((String::new(), cause));
        let text = || (value.is_string() || value.is_number()).then(|| plain(value).trim().to_owned());
        if !matches!(self, Self::Array(_) | Self::Object(_) | Self::Text) {
            let text = plain(value);
            if speech::has_mask(&text) || without_card_data(name, text.clone()) != text {
                return or(None, "must not hold card data or a secret");
            }
        }
        match self {
            Self::Any => Ok(value.clone()),
            Self::Text => {
                let text = text().filter(|text| !text.is_empty());
                or(text.map(|text| without_card_data(name, text).into()), "must be a string that is not empty")
            }
            Self::Fact(kind) => or(
                text().and_then(|text| speech::slots::canonical(*kind, &text, setting)).map(Value::from),
                expected(*kind),
            ),
            Self::DateTime => {
                let moment = text().filter(|text| text.contains(':')).and_then(|text| date_time(&text, setting));
                or(moment.map(Value::from), "must be a date and a time, such as 2026-03-10T14:30")
            }
            Self::Number { is_whole, range, .. } => {
                let number = text().and_then(|text| text.parse::<f64>().ok());
                let number = number.filter(|number| number.is_finite() && (!is_whole || number.fract() == 0.0));
                match number {
                    Some(number) if !range.contains(&number) => or(None, "is out of the field's range"),
                    Some(_) if value.is_i64() || value.is_u64() => Ok(value.clone()),
                    _ => or(number.map(json_number), if *is_whole { "must be an integer" } else { "must be a number" }),
                }
            }
            Self::Boolean => or(plain(value).parse::<bool>().ok().map(Value::from), "must be true or false"),
            Self::Enum(options) => {
                let given = plain(value).trim().to_lowercase();
                let names = |(option, synonyms): &&(Value, Vec<String>)| {
                    synonyms.iter().chain([&plain(option)]).any(|name| name.to_lowercase() == given)
                };
                let option = options.iter().find(|(option, _)| option == value).or_else(|| options.iter().find(names));
                or(option.map(|(option, _)| option.clone()), "must be one of the values of its enum")
            }
            Self::Array(shape) => {
                let Some(items) = value.as_array() else { return or(None, "must be an array") };
                let check = |(place, item)| {
                    shape.check(name, item, setting).map_err(|(path, cause)| (format!("[{place}]{path}"), cause))
                };
                items.iter().enumerate().map(check).collect()
            }
            Self::Object(properties) => {
                let Some(given) = value.as_object() else { return or(None, "must be an object") };
                let mut checked = Map::new();
                for property in properties {
                    let name = &property.wording.name;
                    if let Some(value) = given.get(name).filter(|value| !value.is_null()) {
                        let value = property.shape.check(name, value, setting);
                        checked.insert(name.clone(), value.map_err(|(path, cause)| (format!(".{name}{path}"), cause))?);
                    }
                }
                or((given.is_empty() || !checked.is_empty()).then(|| checked.into()), "has none of its properties")
            }
            Self::Union(shapes) => {
                // An object may fit several variants in part. The one that keeps most of it is the one meant.
                let fitting = shapes.iter().rev().filter_map(|shape| shape.check(name, value, setting).ok());
                let best = fitting.max_by_key(|checked| (checked == value, checked.as_object().map_or(0, Map::len)));
                or(best, "has none of the field's types")
            }
        }
    }
}

/// A whole number is written without a fraction.
fn json_number(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 2f64.powi(53) { json!(number as i64) } else { json!(number) }
}

/// The moment in RFC 3339 form. Without an offset, it is in the call's zone.
fn date_time(text: &str, setting: &Setting) -> Option<String> {
    let zone = setting.started_at.time_zone();
    let moment = match text.parse::<jiff::Timestamp>() {
        Ok(instant) => instant.to_zoned_datetime(zone.clone()),
        Err(_) => text.parse::<jiff::civil::DateTime>().ok()?.to_zoned_datetime(zone.clone()).ok()?,
    };
    Some(moment.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string())
}

fn expected(kind: Kind) -> &'static str {
    match kind {
        Kind::Date => "must be a date, such as 2026-03-10",
        Kind::Time => "must be a time, such as 14:30",
        Kind::Amount => "must be an amount, such as 120.50 EUR",
        Kind::Phone => "must be a phone number",
        Kind::Email => "must be an e-mail address",
        _ => "must be a string that is not empty",
    }
}
