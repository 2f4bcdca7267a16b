//! Card data and secrets in speech: in words, in pieces, with or without a cue.
//!
//! [`Guard::inspect`] reads the raw text and changes nothing. [`Guard::note`] then learns from the masked text alone,
//! so a call that is rebuilt from what was kept behaves as the live one did.

use std::ops::Range;

use super::{CARD_MASK, SECRET_MASK, has_issuer_prefix, is_card_number, replace};
use crate::speech::cue::{Cues, Want};
use crate::speech::words::{Gap, Line, Mode, Run, Shape, Tag};
use crate::speech::{Kind, Overwrite, Speaker, Utterance};

/// Card entry ends after this many caller turns without card data.
const ENTRY_TURNS: u8 = 2;
const FRAGMENTS_MAX: usize = 24;
/// From this many digits on, a string is most of a card number.
const REVEALING_DIGITS: usize = 12;
/// How many tokens may stand between a secret's name and the secret.
const SECRET_REACH: usize = 12;

/// What the call has shown so far of cards and secrets.
#[derive(Debug, Clone, Default)]
pub struct Guard {
    /// The caller turns for which all digits are still masked.
    entry_turns: u8,
    /// The caller turns for which a card is still the subject.
    mention_turns: u8,
    /// The agent has asked for a `pin` or a `password`.
    secret_asked: Option<&'static str>,
    /// The caller has just given a secret, which the agent may read back.
    secret_given: bool,
    /// The latest digits, which may yet turn out to be the start of a card number.
    fragments: Vec<Fragment>,
}

#[derive(Debug, Clone)]
struct Fragment {
    index: u32,
    speaker: Speaker,
    bytes: Range<usize>,
    digits: String,
}

/// What must be hidden in one message.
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

    /// Hides the digits of a line, since those of another hypothesis of the same speech are card data.
    pub fn follow(&mut self, line: &Line<'_>, other: Self) {
        if !other.cards.is_empty() {
            let runs = Run::all(line, Mode::Digits, &|_| true);
            self.cards.extend(runs.into_iter().filter(|run| run.text.len() >= 3).map(|run| line.bytes(run.span)));
            self.overwrites = other.overwrites;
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

/// What the words before some digits make of them.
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
    guard: &'a Guard,
    line: &'a Line<'a>,
    cues: &'a Cues,
    wants: &'a [Want],
    speaker: Speaker,
    /// Where the card entry of this message starts.
    entry_from: Option<usize>,
    card_mentioned: bool,
}

impl Guard {
    /// Whether card data is being given.
    pub fn in_entry(&self) -> bool {
        self.entry_turns > 0
    }

    pub fn expects_secret(&self) -> bool {
        self.secret_asked.is_some()
    }

    /// What to hide in a message. `wants` is what the agent last asked for.
    pub fn inspect(&self, line: &Line<'_>, cues: &Cues, wants: &[Want], utterance: &Utterance<'_>) -> Masking {
        let mut masking = Masking::default();
        let speaker = utterance.speaker;
        if utterance.secret && !(0..line.len()).all(|at| line.shape(at) == Shape::Mask) {
            masking.secrets.push(0..line.text.len());
        } else if speaker == Speaker::Caller {
            masking.secrets.extend(self.password(line).map(|span| line.bytes(span)));
        }
        if line.numbers.is_empty() {
            return masking;
        }
        let mut inspection = Inspection {
            guard: self,
            line,
            cues,
            wants,
            speaker,
            entry_from: if self.in_entry() { Some(0) } else { entry_start(line, speaker) },
            card_mentioned: self.mention_turns > 0 || mentions_card(line),
        };
        for run in Run::all(line, Mode::Digits, &|_| true) {
            let subject = inspection.subject(run.span.start);
            let bytes = line.bytes(run.span.clone());
            let is_lone_word = run.span.len() == 1 && line.is(run.span.start, Tag::Article) && line.len() > 2;
            let earlier = self.completes(&run, subject, &inspection).filter(|_| masking.overwrites.is_empty());
            if subject == Subject::Secret && !is_card_number(&run.text) && !utterance.mask_digits {
                masking.secrets.extend((run.text.len() >= 3 || line.len() <= 2).then_some(bytes));
            } else if !is_lone_word && (utterance.mask_digits || earlier.is_some() || inspection.is_card(&run, subject))
            {
                inspection.entry_from =
                    Some(inspection.entry_from.map_or(run.span.start, |from| from.min(run.span.start)));
                masking.cards.push(bytes);
                masking.overwrites.extend(earlier.into_iter().flatten());
            }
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

    /// The earlier fragments to overwrite, if this run makes them a card number.
    fn completes(&self, run: &Run, subject: Subject, inspection: &Inspection<'_>) -> Option<Vec<Overwrite>> {
        if inspection.speaker != Speaker::Caller || matches!(subject, Subject::NoCard | Subject::Secret) {
            return None;
        }
        let mut digits = run.text.clone();
        let said = self.fragments.iter().enumerate().rev().filter(|(_, fragment)| fragment.speaker == Speaker::Caller);
        let mut found = None;
        for (nth, fragment) in said {
            digits.insert_str(0, &fragment.digits);
            let suspect_from = match subject {
                Subject::Other => usize::MAX,
                _ if inspection.card_mentioned || subject == Subject::Card => 7,
                _ => REVEALING_DIGITS,
            };
            let earlier = digits.len() - run.text.len();
            let is_card = (earlier + 1..=digits.len().min(19)).any(|len| {
                (len == digits.len() || digits.len() >= len + 3) && digits.get(..len).is_some_and(is_card_number)
            });
            if is_card || ((suspect_from..=19).contains(&digits.len()) && has_issuer_prefix(&digits)) {
                found = Some((nth, digits.clone()));
            }
        }
        let (first, digits) = found?;
        let mut overwrites: Vec<Overwrite> = Vec::new();
        for fragment in self.fragments.iter().skip(first).filter(|f| f.digits.len() > 2 || digits.contains(&f.digits)) {
            match overwrites.last_mut().filter(|last| last.index == fragment.index) {
                Some(last) => last.spans.push(fragment.bytes.clone()),
                None => overwrites.push(Overwrite { index: fragment.index, spans: vec![fragment.bytes.clone()] }),
            }
        }
        Some(overwrites)
    }

    /// The tokens of a password, which need not be digits.
    fn password(&self, line: &Line<'_>) -> Option<Range<usize>> {
        let named = line.all(Tag::Secret).filter(|hit| hit.value == "password").find_map(|hit| {
            let verb = (hit.end..hit.end + 4).find_map(|at| line.hit(at, Tag::Is)).map(|is| is.end);
            verb.or(line.before(hit.end).contains(':').then_some(hit.end))
        });
        let asked = self.secret_asked == Some("password") && !line.is_question(&(0..line.len()));
        let start = line.skip_all(named.or(asked.then_some(0))?, &[Tag::Lead, Tag::Filler, Tag::Yes]);
        let end = (start + 1..=line.len())
            .find(|&at| line.gap(at) == Gap::Sentence || (line.is(at, Tag::Clause) && line.word(at).len() > 1))?;
        let says_something_else = line.is_any(start, &[Tag::Problem, Tag::Negation, Tag::No, Tag::Hold, Tag::Courtesy])
            || (line.is(start, Tag::Stop) && line.word(start).len() > 1)
            || line.has_in(start..end, Tag::Negation)
            || line.has_in(start..end, Tag::Problem)
            || (line.is(start, Tag::Stop) && line.is(start + 1, Tag::Stop))
            || (start..end).all(|at| line.shape(at) == Shape::Mask);
        (!says_something_else).then_some(start..end)
    }

    /// Learns from a message as it is kept. `moves_on` says that the agent asks about something else.
    pub fn note(&mut self, line: &Line<'_>, utterance: &Utterance<'_>, moves_on: bool) {
        let entry = entry_start(line, utterance.speaker).is_some();
        let has_secret = (0..line.len()).any(|at| line.word(at) == SECRET_MASK);
        let mention = entry || mentions_card(line);
        match utterance.speaker {
            Speaker::Caller => {
                self.entry_turns =
                    if entry { ENTRY_TURNS } else { self.entry_turns.saturating_sub(u8::from(!mention)) };
                self.mention_turns = if mention { ENTRY_TURNS } else { self.mention_turns.saturating_sub(1) };
                self.secret_given = has_secret;
            }
            Speaker::Agent => {
                let is_done = line.all(Tag::Card).any(|hit| hit.value == "done");
                let reads_back = (0..line.len()).any(|at| line.shape(at) == Shape::Mask);
                if entry {
                    self.entry_turns = ENTRY_TURNS;
                } else if is_done || (moves_on && !reads_back) {
                    self.entry_turns = 0;
                }
                self.mention_turns = self.mention_turns.max(u8::from(mention));
                let asks = line.has(Tag::Request) || line.text.contains('?');
                let asked = line.all(Tag::Secret).last().filter(|_| asks).map(|hit| hit.value);
                let repeats = line.has(Tag::Again) || line.has(Tag::GoOn) && line.len() <= 4;
                self.secret_asked = asked.or(self.secret_asked.filter(|_| repeats));
            }
        }
        self.keep_fragments(line, utterance);
    }

    fn keep_fragments(&mut self, line: &Line<'_>, utterance: &Utterance<'_>) {
        let runs = if line.numbers.is_empty() { Vec::new() } else { Run::all(line, Mode::Digits, &|_| true) };
        let is_aside = line.has(Tag::Hold) || line.len() <= 3;
        if utterance.speaker == Speaker::Caller && runs.is_empty() && !is_aside {
            self.fragments.clear();
        }
        for run in runs.into_iter().filter(|run| run.text.len() < 19) {
            let (index, speaker) = (utterance.index, utterance.speaker);
            self.fragments.push(Fragment { index, speaker, bytes: line.bytes(run.span), digits: run.text });
        }
        self.fragments.drain(..self.fragments.len().saturating_sub(FRAGMENTS_MAX));
    }
}

/// Where a line starts to give or ask for card data.
fn entry_start(line: &Line<'_>, speaker: Speaker) -> Option<usize> {
    let wants_last_digits = line.all(Tag::Card).any(|hit| hit.value == "last");
    let cue = line.all(Tag::Card).find(|hit| hit.value == "code" || (hit.value == "entry" && !wants_last_digits));
    let mask = (0..line.len()).find(|&at| speaker == Speaker::Caller && line.word(at) == CARD_MASK);
    cue.map(|hit| hit.end).into_iter().chain(mask).min()
}

fn mentions_card(line: &Line<'_>) -> bool {
    line.all(Tag::Card).any(|hit| !matches!(hit.value, "other" | "done"))
}

impl Inspection<'_> {
    fn subject(&self, at: usize) -> Subject {
        let line = self.line;
        let of_want = |want: &Want| match (want.kind, want.label.as_deref()) {
            (Kind::Iban, _) | (_, Some("siret" | "imei")) => Some(Subject::NoCard),
            (Kind::Identifier, Some("card")) => Some(Subject::LastDigits),
            (Kind::Identifier, None) if want.vague => None,
            (Kind::Identifier | Kind::Phone | Kind::Postcode | Kind::Address | Kind::BirthDate, _) => {
                Some(Subject::Other)
            }
            _ => None,
        };
        let near = at.saturating_sub(SECRET_REACH)..at;
        let card = line.hits(near.clone(), Tag::Card).last().and_then(|hit| match hit.value {
            "entry" | "code" => Some((hit.end, Subject::Card)),
            "last" => Some((hit.end, Subject::LastDigits)),
            _ => None,
        });
        let by_caller = self.speaker == Speaker::Caller;
        let secret = line.hits(near, Tag::Secret).last().filter(|_| by_caller).map(|hit| (hit.end, Subject::Secret));
        let named = self.cues.naming(line, at).and_then(|cue| {
            // A bare "code" is the card's while the card is being given.
            let is_bare = cue.want.label.is_none() && cue.want.kind == Kind::Identifier;
            of_want(&cue.want)
                .filter(|_| !(is_bare && self.entry_from.is_some()))
                .map(|subject| (cue.span.end, subject))
        });
        if let Some((_, subject)) = [named, secret, card].into_iter().flatten().max_by_key(|&(end, _)| end) {
            return subject;
        }
        let follows_country =
            line.word(at.wrapping_sub(1)).len() == 2 && line.shape(at.wrapping_sub(1)) == Shape::Upper;
        match () {
            () if follows_country && !line.is_ordinary(at.wrapping_sub(1)) && self.entry_from.is_none() => {
                Subject::NoCard
            }
            () if if by_caller { self.guard.expects_secret() } else { self.guard.secret_given } => Subject::Secret,
            () if self.entry_from.is_some_and(|from| from <= at) => Subject::Card,
            () => self.wants.iter().find_map(of_want).unwrap_or(Subject::Unknown),
        }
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
