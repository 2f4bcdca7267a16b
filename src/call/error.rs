//! Why a call refuses a request. A refused request changes nothing.

/// A request that a call refuses. No variant quotes what was said.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A field makes no sense.
    #[error("{field}: {cause}")]
    Invalid {
        /// The field's path in the request.
        field: String,
        /// What is wrong with it.
        cause: &'static str,
    },
    /// A field is larger than its limit.
    #[error("{field}: {size} is over the limit of {max} ({limit})")]
    TooLarge {
        /// The field's path in the request.
        field: String,
        /// Its size.
        size: usize,
        /// The limit's name.
        limit: &'static str,
        /// The limit.
        max: usize,
    },
    /// The call has grown as much as a call may.
    #[error("{field}: the call has reached its limit of {max} ({limit})")]
    Full {
        /// The field that would add to it.
        field: &'static str,
        /// The limit's name.
        limit: &'static str,
        /// The limit.
        max: usize,
    },
    /// The pinned part leaves no room for a conversation.
    #[error(
        "instructions: the pinned part (instructions, pins and tools) takes {pinned_tokens} tokens, and the window of \
         {window_tokens} has room for {pinned_tokens_max} beside the reply and one turn; shorten it or raise the window"
    )]
    PinnedTooLarge {
        /// The size of the instructions, pins and tools.
        pinned_tokens: u32,
        /// The most that they may take.
        pinned_tokens_max: u32,
        /// The whole window.
        window_tokens: u32,
    },
}

impl Error {
    pub(super) fn invalid(field: impl Into<String>, cause: &'static str) -> Self {
        Self::Invalid { field: field.into(), cause }
    }

    /// The same error, for a field that is inside `parent` in the request.
    pub(super) fn within(mut self, parent: &str) -> Self {
        if let Self::Invalid { field, .. } | Self::TooLarge { field, .. } = &mut self {
            *field = if field.is_empty() { parent.to_owned() } else { format!("{parent}.{field}") };
        }
        self
    }

    /// Refuses a `size` above `max`. The field's path is only built for a refusal.
    pub(super) fn check_size(
        field: impl FnOnce() -> String,
        size: usize,
        limit: &'static str,
        max: usize,
    ) -> Result<(), Self> {
        if size > max { Err(Self::TooLarge { field: field(), size, limit, max }) } else { Ok(()) }
    }
}
