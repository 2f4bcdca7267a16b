//! Converts between the protobuf messages and the service's own types.

/// Converts between two enums whose variants have the same names. If either gains a variant, this fails to compile.
macro_rules! same_variants {
    ($from:ty => $to:ty: $($variant:ident),+) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                match value { $(<$from>::$variant => Self::$variant),+ }
            }
        }
    };
    ($own:ty, $proto:ty: $($variant:ident),+) => {
        same_variants!($own => $proto: $($variant),+);

        impl From<$proto> for Option<$own> {
            fn from(value: $proto) -> Self {
                match value { <$proto>::Unspecified => None, $(<$proto>::$variant => Some(<$own>::$variant)),+ }
            }
        }
    };
}

pub mod common;
pub mod people;
pub mod requests;
pub mod responses;

use crate::service::{Error, Result};

/// An enum field's value, or `None` if it is unspecified. A number that the enum does not have is refused.
pub fn read_enum<Proto, Own>(value: i32, field: impl FnOnce() -> String) -> Result<Option<Own>>
where
    Proto: TryFrom<i32> + Into<Option<Own>>,
{
    Proto::try_from(value).map(Into::into).map_err(|_| Error::invalid(field(), "is not one of its enum's values"))
}

/// Converts an enum to its protobuf number.
pub fn number<Proto: Into<i32>>(value: impl Into<Proto>) -> i32 {
    value.into().into()
}

/// Converts a count to `u32`, saturating at the maximum.
pub fn count(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

/// Trims a text, and returns `None` if it is blank.
pub fn present(text: String) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Converts a time to its protobuf form.
pub fn timestamp(time: jiff::Timestamp) -> pbjson_types::Timestamp {
    pbjson_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() }
}
