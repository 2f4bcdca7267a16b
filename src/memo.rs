//! A per-thread cache of small results about words, because speech repeats the same few thousand.
//!
//! It stores no text, only hashes under a random key. Nothing that was said stays here, and a caller cannot choose
//! words that collide.

use std::cell::Cell;
use std::hash::BuildHasher;

use foldhash::quality::RandomState;

/// The cache takes half a megabyte per thread. A new word overwrites whatever is in its slot.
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
