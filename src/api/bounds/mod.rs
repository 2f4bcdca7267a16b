//! What one client can take of a replica: connections, time, and memory.

mod body;
mod budget;
mod codec;
mod connections;
mod items;

pub use body::Bounds;
pub use codec::CountingCodec;
pub use connections::{Listener, serve};
pub use items::{check_json, decode_protobuf};
