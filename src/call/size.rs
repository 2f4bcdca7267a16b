//! How much text a step has to read, so that the service can run a long one apart.

use super::{Call, Message, Messages, Turn, Update};

/// Text that a client usually repeats is only compared, which costs about this many times less than reading it.
const REPEAT_DISCOUNT: usize = 16;

/// A smaller message is never parsed or cut in a way that takes long.
const LARGE_MESSAGE_BYTES: usize = 16 << 10;

impl Call {
    /// The size of its messages.
    pub(crate) fn bytes(&self) -> usize {
        self.history.bytes()
    }

    /// About how many bytes [`Self::ingest`] reads.
    pub(crate) fn bytes_to_ingest(&self, turn: &Turn) -> usize {
        let sent: usize = turn.messages.as_slice().iter().map(Message::bytes).sum();
        let repeated = if matches!(turn.messages, Messages::Resent(_)) { sent.min(self.bytes()) } else { 0 };
        let retrieved: usize = turn.retrieved.iter().map(|passage| passage.len()).sum();
        sent - repeated + retrieved + (repeated + turn.update.bytes()) / REPEAT_DISCOUNT
    }

    /// About how many bytes building a prompt reads: those of the large messages that it may shorten or summarise.
    pub(crate) fn bytes_to_answer(&self) -> usize {
        let shown = self.history.messages().iter().skip(self.compactions.current().evicted);
        shown.map(|stored| stored.message.bytes()).filter(|bytes| *bytes >= LARGE_MESSAGE_BYTES).sum()
    }
}

impl Update {
    /// The size of its instructions, tools and pins.
    pub(crate) fn bytes(&self) -> usize {
        let instructions = self.instructions.iter().flatten().map(|instruction| instruction.text.len());
        let tools =
            self.tools.iter().flat_map(|tools| tools.iter()).map(|it| it.description.len() + it.parameters.len());
        instructions.chain(tools).chain(self.pins.iter().map(|pin| pin.text.len())).sum()
    }
}
