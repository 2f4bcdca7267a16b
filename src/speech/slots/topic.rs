//! Which group of slots the conversation is about.

use std::ops::Range;

use super::form::{Slot, Target};
use super::{Filling, Message, has_marker};
use crate::speech::Speaker;
use crate::speech::words::{Marker, Tag};

impl Filling {
    /// A group that a sentence brings up becomes the topic. One that it only refers to, "from the hotel", does not.
    pub(super) fn follow_topic(&mut self, message: &Message<'_>, sentence: &Range<usize>) {
        let line = message.line;
        let named = || {
            let cues = message.sightings.iter().filter(|term| sentence.contains(&term.span.start) && term.is_cue());
            cues.filter_map(|term| match term.target {
                Target::Group(group) => Some((group, term.span.start)),
                _ => None,
            })
        };
        let first = named().next().map(|(group, _)| group);
        let brought_up = named().find(|(_, at)| !line.has_in(line.back(*at, 2), Tag::The)).map(|(group, _)| group);
        let stays = self.topic.is_some_and(|topic| message.names_group(topic, sentence));
        let is_request = line.has_in(sentence.clone(), Tag::Reason) && !self.is_questioned;
        self.topic = match message.speaker {
            Speaker::Caller if brought_up.is_some() => brought_up,
            _ if stays => self.topic,
            _ if self.topic.is_none() => first,
            Speaker::Caller if is_request && first.is_some() => first,
            Speaker::Caller if has_marker(line, sentence.clone(), Marker::NewMatter) => None,
            Speaker::Agent if brought_up.is_some() && line.is_question(sentence) => first,
            _ => self.topic,
        };
    }

    pub(super) fn is_on_topic(&self, slot: &Slot) -> bool {
        slot.group.is_some() && slot.group == self.topic
    }
}

impl Message<'_> {
    pub(super) fn names_group(&self, group: usize, span: &Range<usize>) -> bool {
        self.sightings.iter().any(|term| term.target == Target::Group(group) && span.contains(&term.span.start))
    }
}
