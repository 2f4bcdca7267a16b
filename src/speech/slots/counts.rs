//! Which slot a bare number is for.

use super::evidence::{ENOUGH, STRONG};
use super::mentions::Mention;
use super::{Filling, Message, has_marker, markers};
use crate::speech::Speaker;
use crate::speech::words::{Marker, Tag};

impl Filling {
    /// A number is for a slot only if its unit, the words just before it or the question say so.
    pub(super) fn count_evidence(
        &self,
        message: &Message<'_>,
        mention: &Mention,
        slot: usize,
        asked: f32,
    ) -> Option<f32> {
        let (line, span) = (message.line, &mention.span);
        let terms = || message.terms_of(slot).filter(|term| !term.is_function_word && !term.is_generic());
        let runs_on = !line.gap(span.end).is_break();
        // An adjective may stand before the unit: "two double rooms".
        let unit =
            if line.is_any(span.end, &[Tag::Stop, Tag::Measure]) || line.gap(span.end + 1).is_break() { 0 } else { 1 };
        let counts_people = message.form.slots[slot].counts_people;
        let has_unit = runs_on
            && (terms().any(|term| (span.end..=span.end + unit).contains(&term.span.start))
                || (counts_people && has_marker(line, span.end..span.end + 1, Marker::People)));
        let is_article = line.number(span.start).is_some_and(|number| number.is_article(line));
        if has_unit {
            // "Une fois" and "one night" are as often no count.
            let is_doubtful = is_article
                && (message.speaker == Speaker::Agent || !(asked >= ENOUGH || self.is_early() || self.topic.is_some()));
            return (!is_doubtful).then_some(STRONG + ENOUGH + asked);
        }
        let counts_other = line.is_any(span.end, &[Tag::Measure, Tag::Period, Tag::Currency])
            || (line.is_word(span.end) && !line.is_ordinary(span.end));
        if (runs_on && counts_other && (asked < ENOUGH || line.is(span.end, Tag::Period)))
            || line.gap(span.end).is_tight()
        {
            return None;
        }
        let leads = |sense| markers(line, line.back(span.start, 5), sense).any(|hit| hit.end == span.start);
        let is_party = counts_people && leads(Marker::Party) && !(runs_on && counts_other);
        let is_named = terms().any(|term| {
            term.span.end <= span.start && line.skip_all(term.span.end, &[Tag::Is, Tag::Of, Tag::Lead]) >= span.start
        });
        let is_alone = !is_article || (!runs_on && !line.follows(span.start, Tag::The) && line.len() <= 4);
        let is_change = message.speaker == Speaker::Caller
            && self.is_open(slot)
            && (self.slots[slot].options.iter().any(|option| mention.readings.contains(&(slot, option.clone())))
                || leads(Marker::Change)
                || line.has_in(line.back(span.start, 3), Tag::Correction)
                || line.has_in(line.back(span.start, 2), Tag::No));
        let evidence = f32::from(is_party || (is_named && !is_article))
            + if is_alone { asked + 0.6 * f32::from(is_change) } else { 0.0 };
        (evidence >= ENOUGH).then_some(evidence)
    }
}
