//! Remembers small results about words, since speech uses the same few thousand over and over.
//!
//! It holds no text, only hashes under a random key: nothing that was said stays here, and a caller cannot know which
//! words collide.

use std::cell::Cell;
use std::hash::BuildHasher;

use foldhash::quality::RandomState;

/// Half a megabyte for each thread. A new word takes the place of whichever was there.
const SLOTS: usize = 1 << 15;

/// The hash of a word, and the result for it.
type Slot = Cell<(u64, u32)>;

thread_local! {
    static MEMO: (RandomState, Box<[Slot]>) = (RandomState::default(), vec![Slot::default(); SLOTS].into());
}

/// The result of `compute`, which must depend on nothing but `word` and what `purpose` names.
pub fn remembered(purpose: &str, word: &str, compute: impl FnOnce() -> u32) -> u32 {
    MEMO.with(|(keys, slots)| {
        let hash = keys.hash_one((purpose, word));
        let slot = &slots[hash as usize % SLOTS];
        if slot.get().0 != hash {
            slot.set((hash, compute()));
        }
        slot.get().1
    })
}
