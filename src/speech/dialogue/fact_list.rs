//! The list of a call's facts, and the limits on its size.

use std::sync::Arc;

use crate::speech::{Fact, Kind, Source, Status};

/// The most facts that a call keeps. Past it, superseded facts go first, then the oldest of the least important.
pub const FACTS_MAX: usize = 160;
/// The most bytes kept of a value, or of the words that it came from.
const TEXT_BYTES_MAX: usize = 160;

/// The facts, oldest first. A copy shares them until one side changes.
#[derive(Debug, Clone, Default)]
pub struct FactList(Arc<Vec<Arc<Fact>>>);

impl FactList {
    pub fn of(facts: Vec<Arc<Fact>>) -> Self {
        Self(Arc::new(facts))
    }

    pub fn all(&self) -> &[Arc<Fact>] {
        &self.0
    }

    /// The facts that are not superseded, latest first.
    pub fn current(&self) -> impl Iterator<Item = &Arc<Fact>> {
        self.0.iter().rev().filter(|fact| fact.stands())
    }

    /// The latest current fact that passes the test.
    pub fn latest(&self, test: impl Fn(&Fact) -> bool) -> Option<Arc<Fact>> {
        self.current().find(|fact| test(fact)).cloned()
    }

    pub fn add(&mut self, fact: Fact) {
        let facts = Arc::make_mut(&mut self.0);
        if facts.len() >= FACTS_MAX
            && let Some((least, _)) = facts.iter().enumerate().min_by_key(|(_, fact)| importance(fact))
        {
            facts.remove(least);
        }
        facts.push(Arc::new(fact));
    }

    /// Changes the current fact that has the same kind, value and source as this one.
    pub fn update(&mut self, fact: &Fact, change: impl FnOnce(&mut Fact)) {
        let same = |other: &Arc<Fact>| {
            other.stands() && (other.kind, other.source) == (fact.kind, fact.source) && other.value == fact.value
        };
        let Some((at, old)) = self.0.iter().enumerate().rfind(|(_, other)| same(other)) else { return };
        let mut new = Fact::clone(old);
        change(&mut new);
        if new != **old
            && let Some(slot) = Arc::make_mut(&mut self.0).get_mut(at)
        {
            *slot = Arc::new(new);
        }
    }

    pub fn supersede(&mut self, fact: &Fact) {
        self.update(fact, |fact| fact.status = Status::Superseded);
    }

    /// Puts `new` in the place of `old`, whose label, owner and purpose it inherits.
    pub fn replace(&mut self, old: &Fact, mut new: Fact) {
        if old.value == new.value {
            return self.update(old, |fact| fact.uncertain = new.uncertain);
        }
        self.supersede(old);
        new.label = new.label.or_else(|| old.label.clone());
        new.owner = old.owner;
        (new.purpose, new.context) = (old.purpose.clone(), old.context.clone());
        self.add(new);
    }
}

fn importance(fact: &Fact) -> u8 {
    match (fact.kind, fact.source) {
        _ if !fact.stands() => 0,
        (Kind::Date | Kind::Time | Kind::Amount | Kind::Person | Kind::Place, Source::Agent)
            if fact.status != Status::Confirmed =>
        {
            1
        }
        (Kind::Problem | Kind::Preference | Kind::Decision, _) => 2,
        (Kind::Date | Kind::Time | Kind::Amount, _) | (Kind::Address | Kind::Phone | Kind::Postcode, Source::Agent) => {
            3
        }
        (Kind::Person | Kind::Commitment, _) | (Kind::Identifier, Source::Agent) => 4,
        (Kind::Name | Kind::BirthDate | Kind::Reason | Kind::Sentiment, _) => 6,
        _ => 5,
    }
}

/// The start of a text, cut at a word if it is too long to keep.
pub fn truncated(text: &str) -> String {
    truncated_before(text, "")
}

/// Like [`truncated`], but appends an ending that is never cut.
pub fn truncated_before(text: &str, ending: &str) -> String {
    truncated_to(text, TEXT_BYTES_MAX - ending.len()) + ending
}

/// The start of a text in at most `room` bytes.
pub fn truncated_to(text: &str, room: usize) -> String {
    // Cleaning leaves runs of white space.
    let text = &*text
        .split(|c: char| c == ' ' || c.is_ascii_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ");
    if text.len() <= room {
        return text.to_owned();
    }
    let head = text.get(..text.floor_char_boundary(room - '…'.len_utf8())).unwrap_or_default();
    format!("{}…", head.rsplit_once(' ').map_or(head, |(words, _)| words))
}
