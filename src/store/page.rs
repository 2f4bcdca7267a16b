//! Paging. A token is the key of the last item, so a page costs the same wherever it is.

use std::str::FromStr;

use super::{Error, Result};

const SIZE_DEFAULT: usize = 50;
const SIZE_MAX: usize = 500;

/// Which page to return.
#[derive(Debug, Clone, Copy, Default)]
pub struct PageRequest<'a> {
    /// How many items: 50 if zero, and 500 at most.
    pub size: usize,
    /// The `next_token` of the page before, or empty.
    pub token: &'a str,
}

/// One page of a list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page<T> {
    /// The items.
    pub items: Vec<T>,
    /// Where the next page starts, if there is one.
    pub next_token: Option<String>,
}

/// Where a page is in its list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PagePlace {
    /// How many items the whole list has.
    pub total: u64,
    /// How many of them come before the page.
    pub before: u64,
    /// The token of the page before, if there is one.
    pub previous_token: Option<String>,
}

impl PageRequest<'_> {
    pub(super) fn size(&self) -> usize {
        if self.size == 0 { SIZE_DEFAULT } else { self.size.min(SIZE_MAX) }
    }

    /// How many rows to fetch. The extra row shows whether another page follows.
    pub(super) fn limit(&self) -> usize {
        self.size() + 1
    }

    /// The key in the token, if there is a token.
    pub(super) fn key<K: FromStr>(&self) -> Result<Option<K>> {
        Some(self.token)
            .filter(|token| !token.is_empty())
            .map(|token| token.parse().map_err(|_| bad_token()))
            .transpose()
    }

    /// Builds the page from the fetched items, each paired with its key.
    pub(super) fn build_page<K: ToString, T>(&self, mut keyed: Vec<(K, T)>) -> Page<T> {
        let more = keyed.len() > self.size();
        keyed.truncate(self.size());
        let next_token = keyed.last().filter(|_| more).map(|(key, _)| key.to_string());
        Page { items: keyed.into_iter().map(|(_, item)| item).collect(), next_token }
    }
}

pub(super) fn bad_token() -> Error {
    Error::invalid("the page token or cursor", "is not one that this list gave")
}
