//! The values that go into a statement and come out of it.

use jiff::Timestamp;

use crate::store::{Error, Result};

/// An argument or a column. A null keeps its type, because Postgres is told the type of each argument.
#[derive(Debug, Clone)]
pub enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    /// A list, for the `IN_LIST_*` and `LIST_ROWS` fragments of `dialect`.
    Texts(Vec<String>),
}

/// The arguments `$1`, `$2` and so on.
macro_rules! args {
    ($($arg:expr),* $(,)?) => { vec![$($crate::store::sql::Value::from($arg)),*] };
}
pub(in crate::store) use args;

impl Value {
    /// Many rows as one argument, for the `JSON_ROWS_1` fragment of `dialect`. Each row is a tuple.
    pub fn rows(rows: &[impl serde::Serialize]) -> Result<Self> {
        serde_json::to_string(rows).map(Self::from).map_err(|_| Error::Internal("rows cannot be encoded".to_owned()))
    }

    pub(super) fn has_nul(&self) -> bool {
        match self {
            Self::Text(Some(text)) => text.contains('\0'),
            Self::Texts(texts) => texts.iter().any(|text| text.contains('\0')),
            _ => false,
        }
    }
}

macro_rules! values_from {
    ($($type:ty => |$from:ident| $value:expr;)*) => {
        $(impl From<$type> for Value {
            fn from($from: $type) -> Self {
                $value
            }
        })*
    };
}

values_from! {
    i64 => |number| Self::Integer(Some(number));
    u64 => |number| Self::Integer(Some(i64::try_from(number).unwrap_or(i64::MAX)));
    usize => |number| Self::Integer(Some(i64::try_from(number).unwrap_or(i64::MAX)));
    Timestamp => |time| Self::Integer(Some(time.as_microsecond()));
    String => |text| Self::Text(Some(text));
    &str => |text| Self::Text(Some(text.to_owned()));
    &String => |text| Self::Text(Some(text.clone()));
    Option<&str> => |text| Self::Text(text.map(str::to_owned));
    &[u8] => |bytes| Self::Bytes(Some(bytes.to_vec()));
    &[String] => |texts| Self::Texts(texts.to_vec());
    Vec<String> => |texts| Self::Texts(texts);
}

/// One row of a result, read from left to right.
pub struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub(super) fn new(columns: Vec<Value>) -> Self {
        Self(columns.into_iter())
    }

    /// The next column.
    pub fn take<T: Column>(&mut self) -> Result<T> {
        self.0.next().and_then(T::read).ok_or_else(|| Error::damaged("column"))
    }

    /// The first column of each row.
    pub fn first_column<T: Column>(rows: Vec<Self>) -> Result<Vec<T>> {
        rows.into_iter().map(|mut row| row.take()).collect()
    }
}

/// A type that a column can be read as.
pub trait Column: Sized {
    fn read(value: Value) -> Option<Self>;
}

impl Column for u64 {
    fn read(value: Value) -> Option<Self> {
        let Value::Integer(number) = value else { return None };
        number?.try_into().ok()
    }
}

impl Column for Timestamp {
    fn read(value: Value) -> Option<Self> {
        let Value::Integer(micros) = value else { return None };
        Self::from_microsecond(micros?).ok()
    }
}

impl Column for String {
    fn read(value: Value) -> Option<Self> {
        match value {
            Value::Text(text) => text,
            Value::Bytes(bytes) => Self::from_utf8(bytes?).ok(),
            Value::Integer(_) | Value::Texts(_) => None,
        }
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: Value) -> Option<Self> {
        match value {
            Value::Integer(None) | Value::Text(None) | Value::Bytes(None) => Some(None),
            value => T::read(value).map(Some),
        }
    }
}
