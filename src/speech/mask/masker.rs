//! Card data and secrets in speech: in words, in pieces, with or without a cue.
//!
//! [`Masker::inspect`] reads the raw text and changes nothing. [`Masker::observe`] then updates the state from the
//! masked text alone, so a call that is rebuilt from its stored messages behaves as the live one did.

use std::ops::Range;

use super::secret::{Secrets, is_only_digits};
use super::{CARD_MASK, SECRET_MASK, has_issuer_prefix, has_mask, is_card_number, replace};
use crate::speech::cue::{Cues, Slot};
use crate::speech::words::{Hit, Line, Mode, Qualifier, Run, Shape, Tag, label};
use crate::speech::{Kind, Overwrite, Reading, Speaker, Utterance};

/// Card entry ends after this many caller turns without card data.
const ENTRY_TURNS: u8 = 2;
/// For this many caller turns after card entry, "the code" and "expiry" still refer to the card.
const PAYMENT_TURNS: u8 = 4;
const FRAGMENTS_MAX: usize = 24;
/// One more than the longest card number.
const FRAGMENT_DIGITS_MAX: usize = 20;
/// From this many digits on, a string is most of a card number.
const REVEALING_DIGITS: usize = 12;
/// How many tokens may stand between a secret's name and the secret.
const SECRET_REACH: usize = 12;

/// Tracks the card entry and the secrets of a call, in order to decide what to mask.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Masker {
    /// For how many more caller turns all digits are masked.
    entry_turns: u8,
    /// For how many more caller turns a card is still the subject.
    mention_turns: u8,
    /// For how many more caller turns card entry may resume.
    payment_turns: u8,
    secrets: Secrets,
    /// The latest digits, which may yet turn out to be the start of a card number.
    fragments: Vec<Fragment>,
}

#[derive(Debug, Clone, PartialEq)]
struct Fragment {
    index: u32,
    speaker: Speaker,
    bytes: Range<usize>,
    digits: String,
    /// Nothing but fillers came after it in its message.
    ends_message: bool,
}

impl Fragment {
    fn of(run: &Run, line: &Line<'_>, utterance: &Utterance<'_>) -> Self {
        Self {
            index: utterance.index,
            speaker: utterance.speaker,
            bytes: line.bytes(run.span.clone()),
            digits: run.text.chars().take(FRAGMENT_DIGITS_MAX).collect(),
            ends_message: line.skip_all(run.span.end, &[Tag::Filler, Tag::Then, Tag::Hold]) == line.len(),
        }
    }
}

/// The spans to mask in one message, and in earlier ones.
#[derive(Debug, Default)]
pub struct Masking {
    cards: Vec<Range<usize>>,
    secrets: Vec<Range<usize>>,
    pub overwrites: Vec<Overwrite>,
}

impl Masking {
    pub fn hides_something(&self) -> bool {
        !self.cards.is_empty() || !self.secrets.is_empty()
    }

    /// Masks the digits of a line because an alternative transcription of it holds card data.
    pub fn follow(&mut self, line: &Line<'_>, other: Self) {
        if !other.cards.is_empty() {
            let runs = Run::all(line, Mode::Digits, &|_| true);
            self.cards.extend(runs.into_iter().filter(|run| run.text.len() >= 3).map(|run| line.bytes(run.span)));
            self.overwrites = other.overwrites;
        }
    }

    /// Adds the spans of another reading of the same text.
    pub fn merge(&mut self, other: Self) {
        self.cards.extend(other.cards);
        self.secrets.extend(other.secrets);
        if self.overwrites.is_empty() {
            self.overwrites = other.overwrites;
        }
    }

    /// Masks the copies of a message that holds card data or a secret.
    pub fn hide_repeats(&mut self, repeats: &[Range<usize>]) {
        for spans in [&mut self.cards, &mut self.secrets].into_iter().filter(|spans| !spans.is_empty()) {
            spans.extend_from_slice(repeats);
        }
    }

    fn hide(&mut self, fragment: Fragment, current_index: u32) {
        match self.overwrites.last_mut() {
            _ if fragment.index == current_index => self.cards.push(fragment.bytes),
            Some(last) if last.index == fragment.index => last.spans.push(fragment.bytes),
            _ => self.overwrites.push(Overwrite { index: fragment.index, spans: vec![fragment.bytes] }),
        }
    }

    /// The text that may be kept, if it differs.
    pub fn masked(&self, text: &str) -> Option<String> {
        let secrets = self.secrets.iter().map(|span| (span.clone(), SECRET_MASK));
        let outside = |card: &&Range<usize>| !self.secrets.iter().any(|secret| secret.contains(&card.start));
        let masks: Vec<_> =
            secrets.chain(self.cards.iter().filter(outside).map(|span| (span.clone(), CARD_MASK))).collect();
        (!masks.is_empty()).then(|| replace(text, masks)).filter(|masked| masked != text)
    }

    /// The text for the answering model, if it holds a secret.
    pub fn with_secret(&self, text: &str) -> Option<String> {
        (!self.secrets.is_empty()).then(|| super::mask_spans(text, &self.cards))
    }
}

/// What some digits are, according to the words around them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Subject {
    Card,
    /// The last digits of a card, which may be kept.
    LastDigits,
    Secret,
    /// Another fact was named or asked for.
    Other,
    /// A number that may pass for a card and is none: a SIRET, an IMEI, an IBAN.
    NoCard,
    Unknown,
}

/// One message under inspection.
struct Inspection<'a> {
    masker: &'a Masker,
    line: &'a Line<'a>,
    cues: &'a Cues,
    slots: &'a [Slot],
    speaker: Speaker,
    /// Where the card entry of this message starts.
    entry_from: Option<usize>,
    card_mentioned: bool,
}

impl Masker {
    /// Whether card data is being given.
    pub fn in_entry(&self) -> bool {
        self.entry_turns > 0
    }

    pub fn expects_secret(&self) -> bool {
        self.secrets.is_asked()
    }

    /// What to hide in a message. `slots` is what the agent last asked for.
    pub fn inspect(&self, line: &Line<'_>, cues: &Cues, slots: &[Slot], utterance: &Utterance<'_>) -> Masking {
        let mut masking = Masking::default();
        let speaker = utterance.speaker;
        if utterance.secret && !(0..line.len()).all(|at| line.shape(at) == Shape::Mask) {
            masking.secrets.push(0..line.text.len());
        } else if speaker == Speaker::Caller {
            masking.secrets.extend(self.secrets.password(line).map(|span| line.bytes(span)));
        }
        if line.numbers.is_empty() {
            return masking;
        }
        let mut inspection = Inspection {
            masker: self,
            line,
            cues,
            slots,
            speaker,
            entry_from: if self.in_entry() && !ends_payment(line, speaker) {
                Some(0)
            } else {
                entry_start(line, speaker)
            },
            card_mentioned: self.mention_turns > 0 || mentions_card(line),
        };
        let mut fragments = self.fragments.clone();
        for run in Run::all(line, Mode::Digits, &|_| true) {
            let subject = inspection.subject(&run);
            let bytes = line.bytes(run.span.clone());
            if run.span.len() == 1 && line.is(run.span.start, Tag::Article) && line.len() > 2 {
                continue;
            }
            let holds_card = || run.text.len() >= REVEALING_DIGITS && inspection.holds_card_number(&run, subject);
            if subject == Subject::Secret && !holds_card() && !utterance.mask_digits {
                masking.secrets.extend((run.text.len() >= 3 || is_only_digits(line)).then_some(bytes));
                continue;
            }
            let first = inspection.first_fragment(&fragments, &run, subject);
            if !(utterance.mask_digits || first.is_some() || inspection.is_card(&run, subject)) {
                fragments.extend((!is_clock_time(line, &run)).then(|| Fragment::of(&run, line, utterance)));
                fragments.drain(..fragments.len().saturating_sub(FRAGMENTS_MAX));
                continue;
            }
            inspection.entry_from = inspection.entry_from.into_iter().chain([run.span.start]).min();
            for fragment in fragments.drain(first.unwrap_or(fragments.len())..) {
                masking.hide(fragment, utterance.index);
            }
            masking.cards.push(bytes);
        }
        if utterance.mask_digits {
            let rest =
                line.numbers.iter().filter(|number| !number.is_article(line)).map(|n| line.bytes(n.start..n.end));
            let cards = &masking.cards;
            let is_masked =
                |at: usize| cards.get(cards.partition_point(|card| card.end <= at)).is_some_and(|c| c.start <= at);
            let rest: Vec<_> = rest.filter(|number| !is_masked(number.start)).collect();
            masking.cards.extend(rest);
        }
        masking
    }

    /// Updates the state from a masked and cleaned message. `stored` is the same before cleaning, and `moves_on` says
    /// that the agent asks about something else.
    pub fn observe(
        &mut self,
        [line, stored]: [&Line<'_>; 2],
        utterance: &Utterance<'_>,
        reading: &Reading,
        moves_on: bool,
    ) {
        // A cough or an echo is no turn, so it does not bring the end of card entry nearer.
        if line.len() == 0 && utterance.speaker == Speaker::Caller {
            return;
        }
        if !reading.asks.is_empty() {
            self.fragments.clear();
        }
        self.observe_card(line, utterance.speaker, reading, moves_on);
        self.secrets.observe(line, utterance.speaker, reading, moves_on);
        // The agent's reasoning may repeat digits that later turn out to be a card's.
        self.keep_fragments(if utterance.speaker == Speaker::Agent { stored } else { line }, utterance);
    }

    /// Whether its state differs from a new masker's.
    pub fn is_alert(&self) -> bool {
        *self != Self::default()
    }

    fn observe_card(&mut self, line: &Line<'_>, speaker: Speaker, reading: &Reading, moves_on: bool) {
        let asks_only_code = reading.asks.iter().all(|ask| ask.kind == Kind::Identifier && ask.label.is_none());
        let is_cards = |hit: Hit| hit.is(Qualifier::Expiry) || (hit.is(Qualifier::Bare) && asks_only_code);
        let resumes = self.payment_turns > 0
            && speaker == Speaker::Agent
            && reading.question
            && line.all(Tag::Card).any(is_cards);
        let mention = mentions_card(line);
        if resumes || entry_start(line, speaker).is_some() {
            (self.entry_turns, self.payment_turns) = (ENTRY_TURNS, PAYMENT_TURNS);
            self.mention_turns = self.mention_turns.max(if speaker == Speaker::Caller { ENTRY_TURNS } else { 1 });
        } else if speaker == Speaker::Caller {
            let has_moved_on = u8::from(!mention && !line.has(Tag::Hold));
            self.entry_turns = self.entry_turns.saturating_sub(has_moved_on);
            self.payment_turns = self.payment_turns.saturating_sub(has_moved_on);
            self.mention_turns = if mention { ENTRY_TURNS } else { self.mention_turns.saturating_sub(1) };
        } else {
            if ends_payment(line, speaker) {
                (self.entry_turns, self.payment_turns) = (0, 0);
            } else if moves_on && !has_mask(line.text) {
                self.entry_turns = 0;
            }
            self.mention_turns = self.mention_turns.max(u8::from(mention));
        }
    }

    fn keep_fragments(&mut self, line: &Line<'_>, utterance: &Utterance<'_>) {
        let runs = if line.numbers.is_empty() { Vec::new() } else { Run::all(line, Mode::Digits, &|_| true) };
        let is_aside = line.has(Tag::Hold) || line.len() <= 3;
        if utterance.speaker == Speaker::Caller && runs.is_empty() && !is_aside {
            self.fragments.clear();
        }
        let pieces =
            runs.iter().filter(|run| !(run.text == "1" && line.is(run.span.start, Tag::Article) && line.len() > 2));
        let pieces = pieces.filter(|run| !is_clock_time(line, run));
        self.fragments.extend(pieces.map(|run| Fragment::of(run, line, utterance)));
        self.fragments.drain(..self.fragments.len().saturating_sub(FRAGMENTS_MAX));
    }
}

/// The hour or the minutes of "10 h 30", which would pass the check with the next number one time in ten.
fn is_clock_time(line: &Line<'_>, run: &Run) -> bool {
    run.text.len() <= 2 && (line.is(run.span.end, Tag::Hour) || line.follows(run.span.start, Tag::Hour))
}

/// Where a line starts to give or ask for card data.
fn entry_start(line: &Line<'_>, speaker: Speaker) -> Option<usize> {
    let wants_last_digits = line.all(Tag::Card).any(|hit| hit.is(Qualifier::Last));
    let cue =
        line.all(Tag::Card).find(|hit| hit.is(Qualifier::Code) || (hit.is(Qualifier::Entry) && !wants_last_digits));
    let mask = (0..line.len()).find(|&at| speaker == Speaker::Caller && line.word(at) == CARD_MASK);
    cue.map(|hit| hit.end).into_iter().chain(mask).min()
}

fn ends_payment(line: &Line<'_>, speaker: Speaker) -> bool {
    speaker == Speaker::Agent && line.all(Tag::Card).any(|hit| hit.is(Qualifier::Done))
}

fn mentions_card(line: &Line<'_>) -> bool {
    line.all(Tag::Card).any(|hit| !matches!(hit.qualifier, Qualifier::Other | Qualifier::Done | Qualifier::Bare))
}

impl Inspection<'_> {
    fn subject(&self, run: &Run) -> Subject {
        let (line, at) = (self.line, run.span.start);
        let is_long = run.text.len() >= REVEALING_DIGITS && has_issuer_prefix(&run.text);
        let of_slot = |slot: &Slot| match (slot.kind, slot.label.as_deref()) {
            (Kind::Iban, _) | (_, Some(label::SIRET | label::IMEI)) => Some(Subject::NoCard),
            (Kind::Identifier, Some(label::LAST_DIGITS)) => Some(Subject::LastDigits),
            (Kind::Identifier, None) if slot.vague => None,
            (Kind::Identifier | Kind::Phone | Kind::Postcode | Kind::Address | Kind::BirthDate, _) => {
                Some(Subject::Other)
            }
            _ => None,
        };
        let near = at.saturating_sub(SECRET_REACH)..at;
        let card = line.hits(near.clone(), Tag::Card).filter(|hit| !hit.is(Qualifier::Bare)).last().and_then(|hit| {
            match hit.qualifier {
                Qualifier::Entry | Qualifier::Code => Some((hit.end, Subject::Card)),
                // A caller who is asked for an account may give their card instead.
                Qualifier::Mention | Qualifier::Expiry if is_long => Some((hit.end, Subject::Card)),
                Qualifier::Last => Some((hit.end, Subject::LastDigits)),
                Qualifier::Other if at <= hit.end + 3 => Some((hit.end, Subject::Other)),
                _ => None,
            }
        });
        let by_caller = self.speaker == Speaker::Caller;
        let secret = line.hits(near, Tag::Secret).last().filter(|_| by_caller).map(|hit| (hit.end, Subject::Secret));
        let named = self.cues.naming(line, at).and_then(|cue| {
            // A bare "code" is the card's while the card is being given.
            let is_bare = cue.slot.label.is_none() && cue.slot.kind == Kind::Identifier;
            of_slot(&cue.slot)
                .filter(|_| !(is_bare && self.entry_from.is_some()))
                .map(|subject| (cue.span.end, subject))
        });
        let code = self.security_code_cue(run).filter(|cue| secret.is_none_or(|(end, _)| end <= cue.end));
        if code.is_some() {
            return Subject::Card;
        }
        if let Some((_, subject)) = [named, secret, card].into_iter().flatten().max_by_key(|&(end, _)| end) {
            return subject;
        }
        let before = at.wrapping_sub(1);
        let follows_country =
            line.word(before).len() == 2 && line.shape(before) == Shape::Upper && !line.is_ordinary(before);
        let expects_secret = self.masker.secrets.expected_in(line, self.speaker);
        // "I typed 4592 as my PIN".
        let precedes_secret = by_caller
            && (4..=8).contains(&run.text.len())
            && !line.gap(run.span.end).is_break()
            && !line.is_any(run.span.end, &[Tag::And, Tag::But, Tag::With])
            && line.has_in(line.ahead(run.span.end, 3), Tag::Secret);
        // "J'ai mis 456 comme cryptogramme".
        let precedes_code = (3..=4).contains(&run.text.len())
            && line.hits(line.ahead(run.span.end, 4), Tag::Card).any(|hit| hit.is(Qualifier::Code));
        // No IBAN opens with digits, so a whole card number in answer to "your IBAN?" is a card.
        let opens_answer = self.masker.fragments.is_empty()
            && line.word(before).len() != 1
            && line.numbers.first().is_some_and(|first| first.start == at);
        let asked = self.slots.iter().find_map(|slot| {
            of_slot(slot).filter(|_| !(slot.kind == Kind::Iban && opens_answer && is_card_number(&run.text)))
        });
        let is_followed =
            line.ahead(run.span.end, 3).any(|at| line.number(at).is_some() || line.shape(at) == Shape::Mask);
        if follows_country && self.entry_from.is_none() {
            Subject::NoCard
        } else if expects_secret && asked == Some(Subject::Other) && run.text.len() > 6 && is_followed {
            // "Your account number and PIN?"
            Subject::Other
        } else if expects_secret || precedes_secret {
            Subject::Secret
        } else if precedes_code || self.entry_from.is_some_and(|from| from <= at) {
            Subject::Card
        } else {
            asked.unwrap_or(Subject::Unknown)
        }
    }

    /// The words that make this run a security code. Whatever says whose code it is may stand between them: "the
    /// security code of my card ending in 1234 is 737".
    fn security_code_cue(&self, run: &Run) -> Option<Hit> {
        let (line, at) = (self.line, run.span.start);
        let before = line.back(at, 2 * SECRET_REACH);
        let cards = || line.hits(before.clone(), Tag::Card).filter(|_| (3..=4).contains(&run.text.len()));
        // "My card's code" and "the code on my card", but not "my card was declined with code 4051".
        let qualifies = |card: Hit, code: &Hit| {
            (card.end..=card.end + 1).contains(&code.start) || (code.end..code.end + 4).contains(&card.start)
        };
        let is_code = |hit: &Hit| match hit.qualifier {
            Qualifier::Bare => {
                !line.within(hit.start, &[Tag::Field])
                    && cards().any(|card| card.is(Qualifier::Mention) && qualifies(card, hit))
            }
            qualifier => qualifier == Qualifier::Code,
        };
        let code = cards().filter(is_code).last()?;
        let is_unused = |end: usize| (end..at).all(|at| line.number_over(at).is_none());
        let is_named_otherwise = self.cues.within(&(code.end..at)).iter().any(|cue| {
            let is_new_subject = !cue.is_topic || !is_unused(code.end);
            is_new_subject && cue.slot.label.is_some() | (cue.slot.kind != Kind::Identifier) && is_unused(cue.span.end)
        });
        let is_last_digits = cards().any(|hit| hit.is(Qualifier::Last) && hit.start >= code.end && is_unused(hit.end));
        (!is_named_otherwise && !is_last_digits).then_some(code)
    }

    /// The index of the earliest fragment that forms a card number together with this run.
    fn first_fragment(&self, fragments: &[Fragment], run: &Run, subject: Subject) -> Option<usize> {
        let line = self.line;
        let corrects = line.has(Tag::Correction) || line.has(Tag::No);
        if self.speaker != Speaker::Caller || subject == Subject::NoCard {
            return None;
        }
        // Until the check digit arrives, only an uninterrupted dictation with no other cue is treated as a card number.
        let opens_message = line.skip_all(0, &[Tag::Filler, Tag::Then, Tag::And, Tag::Lead]) >= run.span.start;
        let mut is_unbroken = opens_message && !corrects && subject != Subject::Other;
        let suspect_from = if self.card_mentioned || subject == Subject::Card { 7 } else { REVEALING_DIGITS };
        let mut digits = run.text.clone();
        let mut first = None;
        for (nth, fragment) in fragments.iter().enumerate().rev().filter(|(_, f)| f.speaker == Speaker::Caller) {
            if subject == Subject::Other && (corrects || fragment.digits == run.text) {
                break;
            }
            // One string of digits in ten passes the check, so a small number in mid-sentence must not count as a piece.
            let is_alone = fragments.iter().filter(|other| other.index == fragment.index).count() == 1;
            if fragment.digits.len() < 3 && !fragment.ends_message && is_alone {
                break;
            }
            digits.insert_str(0, &fragment.digits);
            is_unbroken &= fragment.ends_message;
            let earlier = digits.len() - run.text.len();
            // The expiry date may follow in the same breath.
            let mut lengths = (earlier + 1..=digits.len().min(19))
                .filter(|&len| len == digits.len() || (is_unbroken && len + 3 <= digits.len()));
            let is_suspect = is_unbroken && (suspect_from..=19).contains(&digits.len()) && has_issuer_prefix(&digits);
            if is_suspect || lengths.any(|len| digits.get(..len).is_some_and(is_card_number)) {
                first = Some(nth);
            }
        }
        first
    }

    fn is_card(&self, run: &Run, subject: Subject) -> bool {
        let (line, digits) = (self.line, run.text.len());
        if subject == Subject::NoCard {
            return false;
        }
        if digits >= REVEALING_DIGITS && self.holds_card_number(run, subject) {
            return true;
        }
        let is_sum =
            line.follows(run.span.start, Tag::Currency) || line.is(line.skip(run.span.end, Tag::Point), Tag::Currency);
        let has_prefix = has_issuer_prefix(&run.text);
        match subject {
            Subject::Card if is_sum => digits > 7,
            Subject::Card if line.is_any(run.span.end, &[Tag::Month, Tag::Hour]) && digits <= 2 => false,
            Subject::Card if self.speaker == Speaker::Agent => digits >= 3 || (digits == 2 && line.len() <= 4),
            Subject::Card => !line.within(run.span.start, &[Tag::Card]) && (digits >= 2 || line.len() <= 3),
            Subject::LastDigits => digits > 6,
            Subject::Unknown if self.card_mentioned => has_prefix && digits >= 7 && !is_sum,
            Subject::Unknown => has_prefix && (REVEALING_DIGITS..=19).contains(&digits),
            Subject::Other | Subject::Secret | Subject::NoCard => false,
        }
    }

    /// Whether a card number is in the run, perhaps with its expiry date and its code after it.
    fn holds_card_number(&self, run: &Run, subject: Subject) -> bool {
        let whole = |digits: &str| is_card_number(digits).then_some(());
        if subject == Subject::Other {
            return whole(&run.text).is_some();
        }
        let offsets =
            run.groups.iter().scan(0, |offset, group| Some(std::mem::replace(offset, *offset + group.text.len())));
        let mut windows = offsets.flat_map(|start| (14..=19).filter_map(move |len| run.text.get(start..start + len)));
        windows.any(is_card_number) || run.fit(self.line, whole).is_some()
    }
}
