//! Counts the items of a request before they are built. An empty message takes two bytes to send and hundreds to hold,
//! so a limit on bytes alone does not bound memory.

use std::collections::HashMap;
use std::sync::LazyLock;

use bytes::Bytes;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost::{Message, Name};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorSet};
use tonic::Status;

use super::budget::charge;
use crate::{heavy, proto};

/// The most items in all the lists and maps of a protobuf request.
const ITEMS_MAX: usize = 50_000;

/// The most values in a JSON request. An item has several.
const JSON_VALUES_MAX: usize = 4 * ITEMS_MAX;

/// About what one takes in memory, besides its text.
const BYTES_PER_ITEM: usize = 512;
const BYTES_PER_JSON_VALUE: usize = 128;

/// prost refuses deeper messages.
const DEPTH_MAX: usize = 100;

/// The fields of each message type, by its full name.
static FIELDS: LazyLock<HashMap<String, Vec<FieldDescriptorProto>>> = LazyLock::new(|| {
    let files = FileDescriptorSet::decode(proto::DESCRIPTORS).unwrap_or_default().file;
    let mut pending: Vec<_> = files.into_iter().map(|file| (file.package().to_owned(), file.message_type)).collect();
    let mut fields = HashMap::new();
    while let Some((scope, messages)) = pending.pop() {
        for DescriptorProto { name, field, nested_type, .. } in messages {
            let name = format!("{scope}.{}", name.unwrap_or_default());
            pending.push((name.clone(), nested_type));
            fields.insert(name, field);
        }
    }
    fields
});

/// Decodes a request, unless it has too many items or the replica has no room for them.
pub fn decode_protobuf<T: Name + Default>(bytes: Bytes) -> Result<T, Status> {
    let mut items = 0;
    let counted = count_items(&T::full_name(), &bytes, 0, &mut items);
    counted.ok_or_else(|| Status::invalid_argument("request: is not valid protobuf"))?;
    if items > ITEMS_MAX {
        return Err(Status::invalid_argument(format!("request: has more than {ITEMS_MAX} items in its lists")));
    }
    charge(bytes.len() + items * BYTES_PER_ITEM)?;
    heavy::parse(bytes.len(), || T::decode(bytes))
        .map_err(|error| Status::invalid_argument(format!("request: {error}")))
}

/// Adds to `items` until they are over the limit. Returns `None` if the message is malformed.
fn count_items(message_type: &str, mut bytes: &[u8], depth: usize, items: &mut usize) -> Option<()> {
    let fields = FIELDS.get(message_type).filter(|_| depth <= DEPTH_MAX)?;
    while !bytes.is_empty() && *items <= ITEMS_MAX {
        let (number, wire_type) = decode_key(&mut bytes).ok()?;
        let field = fields.iter().find(|field| i64::from(field.number()) == i64::from(number));
        *items += usize::from(field.is_some_and(|field| field.label() == Label::Repeated));
        match field.filter(|field| field.r#type() == Type::Message && wire_type == WireType::LengthDelimited) {
            Some(field) => {
                let length = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
                let (inner, rest) = bytes.split_at_checked(length)?;
                count_items(field.type_name().trim_start_matches('.'), inner, depth + 1, items)?;
                bytes = rest;
            }
            None => skip_field(wire_type, number, &mut bytes, DecodeContext::default()).ok()?,
        }
    }
    Some(())
}

/// Refuses a JSON request that has too many values, or for whose values the replica has no room.
pub fn check_json(bytes: &[u8]) -> Result<(), Status> {
    // This count is quick, and too high by the punctuation within strings.
    let in_chunk = |chunk: &[u8]| usize::from(chunk.iter().map(|byte| u8::from(begins_value(*byte))).sum::<u8>());
    let mut values = bytes.chunks(u8::MAX.into()).map(in_chunk).sum();
    if values > JSON_VALUES_MAX {
        values = heavy::parse(bytes.len(), || count_values(&crate::text::decode(bytes)));
    }
    if values > JSON_VALUES_MAX {
        return Err(Status::invalid_argument(format!("request: has more than {JSON_VALUES_MAX} JSON values")));
    }
    charge(bytes.len() + values * BYTES_PER_JSON_VALUE)
}

fn begins_value(byte: u8) -> bool {
    (byte == b',') | (byte == b'[') | (byte == b'{')
}

fn count_values(json: &str) -> usize {
    let (mut bytes, mut in_string, mut values) = (json.bytes(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => drop(bytes.next()),
            _ => values += usize::from(!in_string && begins_value(byte)),
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_counted_at_every_depth_and_not_within_text() {
        let text = "\n\0".repeat(ITEMS_MAX + 1);
        let request = |calls: usize| {
            let message = proto::Message {
                text: text.clone(),
                tool_calls: vec![Default::default(); calls],
                ..Default::default()
            };
            let turn = proto::AddTurnRequest { messages: vec![message], ..Default::default() };
            proto::ConverseRequest { turn: Some(turn) }.encode_to_vec().into()
        };
        decode_protobuf::<proto::ConverseRequest>(request(ITEMS_MAX - 1)).unwrap();
        let refusal = decode_protobuf::<proto::ConverseRequest>(request(ITEMS_MAX)).unwrap_err();
        assert_eq!(refusal.message(), "request: has more than 50000 items in its lists");
    }

    #[test]
    fn json_values_are_counted_outside_strings() {
        check_json(serde_json::json!(["\\", "\",".repeat(2 * JSON_VALUES_MAX)]).to_string().as_bytes()).unwrap();
        assert!(check_json(serde_json::json!(["\\", vec![0; JSON_VALUES_MAX]]).to_string().as_bytes()).is_err());
    }
}
