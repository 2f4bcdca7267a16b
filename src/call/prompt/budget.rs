//! How the window is divided. Each block gets a share of the room left after the pinned part. The shares leave at least
//! a quarter of it for the conversation.

use crate::call::{Error, Policy};
use crate::tokens;

/// The least room in which a turn can be shown at all.
const ROOM_TOKENS_MIN: u32 = 64;

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub window: u32,
    pub reply: u32,
    /// What is left of the window for the blocks and the conversation.
    pub room: u32,
    /// The size at which a compaction is due.
    trigger: u32,
}

impl Budget {
    pub fn new(policy: &Policy, window: u32, pinned_tokens: u32) -> Result<Self, Error> {
        let reply = policy.reply_tokens.min(window / 2);
        let usable = (window - reply).saturating_sub(tokens::PER_REQUEST);
        match usable.checked_sub(pinned_tokens).filter(|room| *room >= ROOM_TOKENS_MIN) {
            Some(room) => Ok(Self { window, reply, room, trigger: share(window, policy.compact_at_percent) }),
            None => Err(Error::PinnedTooLarge {
                pinned_tokens,
                pinned_tokens_max: usable.saturating_sub(ROOM_TOKENS_MIN),
                window_tokens: window,
            }),
        }
    }

    pub fn percent_of_window(&self, percent: u32) -> u32 {
        share(self.window, percent)
    }

    /// The pinned part and the reply's reserve.
    pub fn fixed(&self) -> u32 {
        self.window - self.room
    }

    pub fn profile(&self) -> u32 {
        share(self.room, 14).min(600)
    }

    /// What the memory and the summary share. It leaves the conversation room to grow between two compactions.
    pub fn shared(&self) -> u32 {
        let under_trigger = self.trigger.saturating_sub(self.fixed());
        // A call's essentials need about the same room in any window, so the share falls as the window grows.
        let wanted = share(under_trigger, 62).min(400 + share(under_trigger, 30));
        wanted.clamp(share(self.room, 24), share(self.room, 44)).min(3000)
    }

    /// What they may take when a model's summary runs over, or when the room has shrunk since they were written.
    pub fn shared_at_most(&self) -> u32 {
        self.shared() + self.shared() / 4
    }

    pub fn notices(&self) -> u32 {
        share(self.room, 6).min(600)
    }

    /// The most that one note on a turn may take.
    pub fn note(&self) -> u32 {
        share(self.room, 12).min(600)
    }

    /// The most that recalled turns may take from the spare room. It is larger when the caller refers back.
    pub fn recalled(&self, refers_back: bool) -> u32 {
        if refers_back { share(self.room, 22).min(600) } else { share(self.room, 12).min(300) }
    }

    /// How much retrieved text counts towards a compaction: one huge passage must not evict the whole history.
    pub fn retrieved_counted(&self) -> u32 {
        share(self.room, 30)
    }
}

fn share(whole: u32, percent: u32) -> u32 {
    (u64::from(whole) * u64::from(percent) / 100) as u32
}
