//! The codec of the generated gRPC code. It is prost's, but it counts a request's items before it builds them.

use std::marker::PhantomData;

use bytes::Buf;
use prost::{Message, Name};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder};
use tonic_prost::ProstEncoder;

use super::items::decode_protobuf;

/// Encodes `Out` and decodes `In`.
pub struct CountingCodec<Out, In>(PhantomData<(Out, In)>);

impl<Out, In> Default for CountingCodec<Out, In> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<Out: Message + 'static, In: Name + Default + 'static> Codec for CountingCodec<Out, In> {
    type Encode = Out;
    type Decode = In;
    type Encoder = ProstEncoder<Out>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::default()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<Out, In: Name + Default> Decoder for CountingCodec<Out, In> {
    type Item = In;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<In>, Status> {
        // The generated clients use this codec too, and a response may hold any number of items.
        if !In::NAME.ends_with("Request") {
            return In::decode(buffer).map(Some).map_err(|error| Status::internal(error.to_string()));
        }
        decode_protobuf(buffer.copy_to_bytes(buffer.remaining())).map(Some)
    }
}
