//! What a sentence is about, and what it says of how that matter stands.

use std::ops::Range;

use super::search::keyword;
use super::words::{Hit, Line, Qualifier, Tag};
use super::{Kind, Locale};

/// The values of the `progress` section.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Cue {
    Received,
    Sent,
    Done,
    Dropped,
    Moved,
    Pending,
    Condition,
    Asks,
    Earlier,
    Deadline,
    Obliges,
    OnFile,
    Hearsay,
    Instead,
    Reverts,
    Generic,
}

/// How a matter stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// The speaker has had what was promised to them.
    Received,
    /// The speaker has done their part.
    Sent,
    Done,
    Dropped,
    Moved,
    Pending,
}

/// A text, read for its matter.
#[derive(Debug, Clone, Default)]
pub struct Matter {
    /// The keywords that tell it from another matter, sorted. Numbers and words of time are not among them.
    pub subjects: Vec<u32>,
    /// The labels of the topics that it names, such as "refund".
    pub topics: Vec<&'static str>,
    /// The months that it names, from 1.
    pub months: Vec<i8>,
    pub progress: Option<Progress>,
    /// It asks the listener to do something.
    pub asks: bool,
    pub is_conditional: bool,
    /// It offers something, or says that it is free.
    pub offers: bool,
    pub is_unavailable: bool,
    /// It says that something was booked, changed or promised.
    pub settles: bool,
    pub refers_to_earlier_call: bool,
    /// It takes back what was just said.
    pub corrects: bool,
    /// It is short, and has an "it" for something that was named before.
    pub refers_to_thing: bool,
    /// It returns to an earlier choice.
    pub reverts: bool,
    /// It gives a value as a new one: "the total is now".
    pub revises: bool,
    pub is_total: bool,
    /// It says by when something must happen.
    pub is_deadline: bool,
    /// It states a need or a condition.
    pub obliges: bool,
    /// It asks for information, with or without a question mark.
    pub inquires: bool,
    /// It asks for a name, a number or the like.
    pub asks_detail: bool,
    pub has_choice: bool,
    pub complains: bool,
    pub is_negated: bool,
    /// It reads out what is on file: "I have a booking for".
    pub looks_up: bool,
    /// The subjects that it drops by name: "forget the voucher".
    pub dropped: Vec<u32>,
    /// Each thing that it counts, with the count.
    pub counts: Vec<(u32, u64)>,
}

impl Matter {
    pub fn read(text: &str, locale: &Locale) -> Self {
        Self::of(&Line::new(text, locale.speech_language()))
    }

    pub(super) fn of(line: &Line<'_>) -> Self {
        use Tag::*;
        let all = 0..line.len();
        let cues: Vec<(Cue, Hit)> = line.all(Progress).filter_map(|hit| Some((hit.value.parse().ok()?, hit))).collect();
        let has = |wanted: Cue| cues.iter().any(|(cue, _)| *cue == wanted);
        let is_generic = |at: usize| line.hits_at(at, Progress).any(|hit| hit.value.parse() == Ok(Cue::Generic));
        let is_subject = |at: &usize| {
            let empty = [Month, Weekday, Day, VagueDay, DayPart, Hour, Period, Currency, Courtesy, Yes, No, Title];
            let is_empty = line.within(*at, &empty) || line.within(*at, &[Reason]) || is_generic(*at);
            line.number_over(*at).is_none() && line.word(*at).len() > 2 && (line.within(*at, &[Topic]) || !is_empty)
        };
        let mut subjects: Vec<_> = all.clone().filter(is_subject).filter_map(|at| keyword(line, at)).collect();
        subjects.sort_unstable();
        subjects.dedup();
        let drops = cues.iter().filter(|(cue, _)| *cue == Cue::Dropped && !line.has(Negation));
        let count = |at: usize| {
            let number =
                line.number(at).filter(|number| !number.is_article(line) && !number.ordinal && number.width <= 3)?;
            Some((keyword(line, Some(number.end).filter(is_subject)?)?, number.value))
        };
        let names_time = |at: usize| line.is_any(at, &[Weekday, Month, Day]) || line.number(at).is_some();
        let is_detail =
            |hit: &Hit| matches!(hit.qualifier, Qualifier::Fact(kind) if kind.has_owner() || kind == Kind::Name);
        Self {
            refers_to_thing: subjects.len() < 2 && line.all(Pronoun).any(|hit| hit.is(Qualifier::None)),
            subjects,
            topics: line.all(Topic).map(|hit| hit.value).collect(),
            months: line.all(Month).filter_map(|hit| hit.number.try_into().ok()).collect(),
            progress: progress(line, &cues),
            asks: has(Cue::Asks),
            is_conditional: has(Cue::Condition),
            offers: line.has(Proposal) || line.has_status(all.clone(), Qualifier::Offer),
            is_unavailable: line.has_status(all.clone(), Qualifier::Unavailable),
            settles: line.has(Done) || line.has(Commitment),
            refers_to_earlier_call: has(Cue::Earlier),
            reverts: has(Cue::Reverts),
            corrects: has(Cue::Reverts)
                || has(Cue::Instead)
                || line.all(Correction).any(|hit| hit.is(Qualifier::Sure) || hit.is(Qualifier::After)),
            revises: line.has_status(all.clone(), Qualifier::Revised),
            is_total: line.has_status(all.clone(), Qualifier::Total),
            is_deadline: cues
                .iter()
                .any(|(cue, hit)| *cue == Cue::Deadline && names_time(line.skip_all(hit.end, &[The, Which]))),
            obliges: has(Cue::Obliges),
            inquires: line.hits(0..2, Request).any(|hit| hit.is(Qualifier::Question)),
            asks_detail: line.all(Field).chain(line.all(Asks)).any(|hit| is_detail(&hit)) || line.has(Reference),
            has_choice: line.has_status(all, Qualifier::Or),
            complains: line.has(Problem),
            is_negated: line.has(Negation),
            looks_up: cues.iter().any(|(cue, hit)| *cue == Cue::OnFile && hit.start <= 1),
            dropped: drops
                .flat_map(|(_, hit)| line.ahead(hit.end, 3).find(is_subject))
                .filter_map(|at| keyword(line, at))
                .collect(),
            counts: (0..line.len()).filter_map(count).collect(),
        }
    }

    /// How many subjects the two have in common. A topic counts once more, whichever of its words names it.
    pub fn overlap(&self, other: &Self) -> usize {
        let shares_topic = self.topics.iter().any(|topic| is_a_matter(topic) && other.topics.contains(topic));
        self.subjects.iter().filter(|word| other.subjects.contains(word)).count() + usize::from(shares_topic)
    }
}

/// Whether a topic or a reference's label stands for one affair, as opposed to the customer or their lasting contract.
pub fn is_a_matter(topic: &str) -> bool {
    matches!(
        topic,
        "appointment"
            | "booking"
            | "case"
            | "claim"
            | "confirmation"
            | "delivery"
            | "flight"
            | "invoice"
            | "order"
            | "payment"
            | "quote"
            | "refund"
            | "return"
            | "ticket"
            | "tracking"
    )
}

/// Any doubt leaves the matter pending: a negation, a condition, or a question.
fn progress(line: &Line<'_>, cues: &[(Cue, Hit)]) -> Option<Progress> {
    let all = 0..line.len();
    let is_negated = |cue: Range<usize>| {
        let mut negations = line.hits(line.back(cue.start, 4).start..line.ahead(cue.end, 1).end, Tag::Negation);
        negations.any(|not| !cue.contains(&not.start) && !(not.end..=cue.start).any(|at| line.gap(at).is_break()))
    };
    let stated = cues.iter().filter_map(|(cue, hit)| {
        let progress = match cue {
            Cue::Received => Progress::Received,
            Cue::Sent => Progress::Sent,
            Cue::Done => Progress::Done,
            Cue::Dropped => Progress::Dropped,
            Cue::Pending => Progress::Pending,
            _ => return None,
        };
        Some(if is_negated(hit.start..hit.end) { Progress::Pending } else { progress })
    });
    let stated: Vec<_> = stated.collect();
    if stated.contains(&Progress::Pending) {
        return Some(Progress::Pending);
    }
    let moves = line.has_status(all.clone(), Qualifier::Move) || cues.iter().any(|(cue, _)| *cue == Cue::Moved);
    if moves && stated.iter().all(|progress| *progress == Progress::Dropped) {
        return Some(Progress::Moved);
    }
    // "I got a text about the refund" is news of the refund, and not the refund.
    let mut after_receipt = cues.iter().skip_while(|(cue, _)| *cue != Cue::Received);
    let is_hearsay = after_receipt.any(|(cue, _)| *cue == Cue::Hearsay);
    let is_unsure = is_hearsay || line.is_question(&all) || cues.iter().any(|(cue, _)| *cue == Cue::Condition);
    stated.last().copied().filter(|_| !is_unsure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_statement_says_that_a_matter_is_over() {
        use Progress::*;
        for (tag, text, expected) in [
            ("en-GB", "I got the refund on Monday", Some(Received)),
            ("en-GB", "I haven't received the refund", Some(Pending)),
            ("en-GB", "I got a text about the refund", None),
            ("en-GB", "I received only half of the refund", Some(Pending)),
            ("en-GB", "the engineer never came", Some(Pending)),
            ("en-GB", "nobody called me back", Some(Pending)),
            ("en-GB", "I've sent the photos", Some(Sent)),
            ("en-GB", "I no longer need the visit", Some(Dropped)),
            ("en-GB", "don't cancel the visit", Some(Pending)),
            ("en-GB", "if I cancel the visit there may be a fee", None),
            ("en-GB", "I have to reschedule the visit", Some(Moved)),
            ("fr-FR", "j'ai bien reçu l'attestation", Some(Received)),
            ("fr-FR", "je n'ai toujours pas reçu l'attestation", Some(Pending)),
            ("fr-FR", "personne ne m'a rappelé", Some(Pending)),
            ("fr-FR", "est-ce que le technicien est passé ?", None),
            ("fr-FR", "je n'ai plus besoin du technicien", Some(Dropped)),
        ] {
            assert_eq!(Matter::read(text, &Locale::parse(tag).unwrap()).progress, expected, "{text}");
        }
    }
}
