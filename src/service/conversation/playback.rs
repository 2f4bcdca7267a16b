//! What the agent has said since the caller last spoke, and how much of it was heard.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::call::{Delivery, Message, Role};

/// A slow voice, at about 140 words a minute.
const TIME_PER_CHARACTER: Duration = Duration::from_millis(75);

/// The time for the voice to start, and the longest wait for it to finish.
const LEAD_TIME: Duration = Duration::from_millis(500);
const SPEAKING_TIME_MAX: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Playback {
    /// Each message's id and text, in the order spoken.
    spoken: Vec<(Arc<str>, Arc<str>)>,
    ends_at: Option<Instant>,
}

impl Playback {
    pub fn add(&mut self, message: &Message) {
        let Some(id) = message.id.clone().filter(|_| !message.text.is_empty()) else { return };
        let length = u32::try_from(message.text.chars().count()).unwrap_or(u32::MAX);
        let starts_at = self.ends_at().max(Instant::now() + LEAD_TIME);
        self.ends_at = Some(starts_at + TIME_PER_CHARACTER.saturating_mul(length).min(SPEAKING_TIME_MAX));
        self.spoken.push((id, message.text.clone()));
    }

    /// An estimate of when the voice will have finished, since the platform does not say.
    pub fn ends_at(&self) -> Instant {
        self.ends_at.unwrap_or_else(Instant::now)
    }

    /// The amendments for a barge-in after the words `heard`, which may be only the last of those that were played.
    pub fn cut_after(&mut self, heard: Option<&str>) -> Vec<Message> {
        let spoken = std::mem::take(self).spoken;
        let amend = |id: &Arc<str>, delivery, text: &str| {
            Message { delivery, ..Message::new(Role::Agent, text) }.with_id(id.clone())
        };
        let all: String = spoken.iter().flat_map(|(_, text)| letters(text)).collect();
        let heard = heard.map(|heard| letters(heard).collect::<String>());
        let Some(played) = heard.and_then(|heard| all.get(..all.find(&heard)? + heard.len())) else {
            return spoken.iter().map(|(id, text)| amend(id, Delivery::Interrupted, text)).collect();
        };
        let mut left = played.chars().count();
        let cut = |(id, text): &(Arc<str>, Arc<str>)| {
            let first_unheard = text.char_indices().filter(|(_, it)| it.is_alphanumeric()).nth(left);
            left = left.saturating_sub(letters(text).count());
            Some(amend(id, Delivery::CutShort, text.get(..first_unheard?.0)?.trim_end()))
        };
        spoken.iter().filter_map(cut).collect()
    }
}

/// One character for each letter or digit. A platform may change the case, spacing and punctuation of what it reports.
fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|it| it.is_alphanumeric()).map(|letter| letter.to_lowercase().next().unwrap_or(letter))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_barge_in_cuts_the_messages_where_the_words_end() {
        use Delivery::{CutShort, Interrupted};
        let (first, second) = ("Je vérifie.", "C'est réglé. Je vous rappelle demain.");
        for (heard, expected) in [
            ("", vec![("0", CutShort, ""), ("1", CutShort, "")]),
            ("Je", vec![("0", CutShort, "Je"), ("1", CutShort, "")]),
            ("je VÉRIFIE c’est réglé", vec![("1", CutShort, "C'est réglé.")]),
            ("Je vous", vec![("1", CutShort, "C'est réglé. Je vous")]),
            (second, vec![]),
            ("autre chose", vec![("0", Interrupted, first), ("1", Interrupted, second)]),
        ] {
            let mut playback = Playback::default();
            playback.add(&Message::new(Role::Agent, first).with_id("0"));
            playback.add(&Message::new(Role::Agent, second).with_id("1"));
            let cuts = playback.cut_after(Some(heard));
            let cuts: Vec<_> = cuts.iter().map(|it| (it.id.as_deref().unwrap(), it.delivery, &*it.text)).collect();
            assert_eq!(cuts, expected, "{heard}");
        }
    }
}
