//! The `callmem.v1` messages, servers and clients, generated from `proto/`.

use heck::{ToLowerCamelCase, ToSnakeCase};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use generated::*;

/// The encoded descriptors of the protos and their imports, for reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

#[allow(missing_docs, clippy::all, clippy::unwrap_used, reason = "generated code")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/callmem.v1.rs"));
    include!(concat!(env!("OUT_DIR"), "/callmem.v1.serde.rs"));
}

/// `google.protobuf.FieldMask`. The library's own lacks the JSON form that the specification gives it.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
pub struct FieldMask {
    /// The fields, in snake case.
    #[prost(string, repeated, tag = "1")]
    pub paths: Vec<String>,
}

impl Serialize for FieldMask {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .serialize_str(&self.paths.iter().map(|path| path.to_lower_camel_case()).collect::<Vec<_>>().join(","))
    }
}

impl<'de> Deserialize<'de> for FieldMask {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let snake = |path: &str| if path == "*" { path.to_owned() } else { path.to_snake_case() };
        let paths = String::deserialize(deserializer)?;
        Ok(Self { paths: paths.split(',').map(str::trim).filter(|path| !path.is_empty()).map(snake).collect() })
    }
}
