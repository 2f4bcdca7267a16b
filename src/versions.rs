//! A value that can be replaced while references to it are held.

use std::sync::OnceLock;

use jiff::Timestamp;

/// Every version of a value, oldest first. None is ever freed, so this suits only what an operator replaces.
#[derive(Debug)]
pub struct Versions<T> {
    value: T,
    since: Timestamp,
    next: OnceLock<Box<Self>>,
}

impl<T> Versions<T> {
    pub fn new(value: T) -> Self {
        Self { value, since: Timestamp::now(), next: OnceLock::new() }
    }

    pub fn latest(&self) -> &T {
        self.at(Timestamp::MAX)
    }

    /// The version that was in force at a time, or else the first.
    pub fn at(&self, time: Timestamp) -> &T {
        &self.iter().take_while(|version| version.since <= time).last().unwrap_or(self).value
    }

    pub fn push(&self, value: T) {
        let mut new = Box::new(Self::new(value));
        while let Err(refused) = self.iter().last().unwrap_or(self).next.set(new) {
            new = refused;
        }
    }

    fn iter(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |version| version.next.get().map(Box::as_ref))
    }
}
