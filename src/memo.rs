//! A cache of small results about words, because speech repeats the same few thousand.
//!
//! It stores no text, only hashes under a random key. Nothing that was said stays here, and a caller cannot choose
//! words that collide.

use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::quality::RandomState;

/// The cache takes a megabyte. A new word overwrites whatever is in its slot.
const SLOTS: usize = 1 << 16;

/// Threads share it without a lock: a check that was written with another result does not match.
#[derive(Default)]
struct Slot {
    /// The word's hash, XORed with the result.
    check: AtomicU64,
    result: AtomicU64,
}

static MEMO: LazyLock<(RandomState, Box<[Slot]>)> =
    LazyLock::new(|| (RandomState::default(), std::iter::repeat_with(Slot::default).take(SLOTS).collect()));

/// The result of `compute`, which must depend on nothing but `word` and what `purpose` names.
#[inline]
pub fn remembered(purpose: &str, word: &str, compute: impl FnOnce() -> u32) -> u32 {
    let (keys, slots) = &*MEMO;
    let mut hasher = keys.build_hasher();
    hasher.write(purpose.as_bytes());
    hasher.write(word.as_bytes());
    let hash = hasher.finish();
    let slot = &slots[(hash >> 32) as usize % SLOTS];
    let known = slot.result.load(Relaxed);
    if slot.check.load(Relaxed) == hash ^ known {
        return known as u32;
    }
    let result = compute();
    slot.result.store(result.into(), Relaxed);
    slot.check.store(hash ^ u64::from(result), Relaxed);
    result
}
