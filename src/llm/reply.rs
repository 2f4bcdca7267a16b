//! A model's reply in a form that belongs to no provider.

/// What a request consumed, with the same meaning for every provider.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// The whole input, cache reads and writes included.
    pub input_tokens: u32,
    /// The part of the input that was read from the cache.
    pub cached_tokens: u32,
    /// The part of the input that was written to the cache.
    pub cache_write_tokens: u32,
    /// The whole output, reasoning included.
    pub output_tokens: u32,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: u32,
}
