//! The slots to fill, and an index of the words that point to them.

use std::cell::OnceCell;
use std::ops::{Range, RangeInclusive};

use heck::ToSnakeCase;
use rust_stemmers::Stemmer;
use rustc_hash::FxHashMap;

use super::has_marker;
use crate::speech::cue;
use crate::speech::words::{Gap, Line, Marker, Qualifier, Tag};
use crate::speech::{Kind, Locale, Owner};

const CUE_WEIGHT: f32 = 1.0;
const DESCRIPTION_WEIGHT: f32 = 0.45;
/// What is left of a term's weight when a word only resembles it: "police" for "policy".
const NEAR_MATCH: f32 = 0.75;
/// Words such as "date" and "number" say what kind a value is, and little of what it is for.
const GENERIC_WEIGHT: f32 = 0.2;
/// The rest of a long description is advice to a model.
const DESCRIPTION_TOKENS_MAX: usize = 16;
const SIGHTINGS_MAX: usize = 512;
/// Terms are indexed by this many of their first bytes.
const KEY_BYTES: usize = 3;

/// What a slot holds.
#[derive(Debug, Clone, PartialEq)]
pub enum Sort {
    Fact(Kind),
    Number {
        is_whole: bool,
        is_amount: bool,
        range: RangeInclusive<f64>,
    },
    Boolean,
    /// For each option, its value and then its synonyms.
    Choice(Vec<Vec<String>>),
    Text,
}

/// The words that a business gives for a slot or for a group of slots.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Wording {
    pub name: String,
    pub description: String,
    pub cues: Vec<String>,
}

#[derive(Debug)]
pub(super) struct Slot {
    pub sort: Sort,
    pub group: Option<usize>,
    /// Whose value it wants, if its words say.
    pub owner: Owner,
    /// It is a limit that the caller sets, "latest arrival", and so no offer fills it.
    pub is_limit: bool,
    pub counts_people: bool,
    pub is_birth: bool,
    pub is_third_party: bool,
}

/// What a term points to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Slot(usize),
    Group(usize),
    /// A slot, and one of its options.
    Option(usize, usize),
}

#[derive(Debug)]
struct Term {
    stems: Vec<String>,
    target: Target,
    weight: f32,
    is_function_word: bool,
}

/// A term found in a message.
#[derive(Debug, Clone)]
pub(super) struct Sighting {
    pub span: Range<usize>,
    pub target: Target,
    pub weight: f32,
    /// "From", "by": it tells something only of a value right after it.
    pub is_function_word: bool,
    /// Tells the term from others, so that saying it twice does not count twice.
    pub term: usize,
}

impl Sighting {
    pub fn is_generic(&self) -> bool {
        self.weight <= GENERIC_WEIGHT
    }

    pub fn is_cue(&self) -> bool {
        self.weight > DESCRIPTION_WEIGHT && !self.is_function_word
    }
}

/// A set of slots, prepared for one language.
#[derive(Debug)]
pub struct Form {
    pub(super) slots: Vec<Slot>,
    locale: Locale,
    terms: Vec<Term>,
    index: FxHashMap<Box<[u8]>, Vec<usize>>,
}

impl Form {
    /// Each slot comes with its words and its place in `groups`.
    pub fn new(slots: Vec<(Sort, &Wording, Option<usize>)>, groups: &[Wording], locale: &Locale) -> Self {
        let mut form = Self { slots: Vec::new(), locale: locale.clone(), terms: Vec::new(), index: <_>::default() };
        for (group, wording) in groups.iter().enumerate() {
            form.add_wording(wording, Target::Group(group), None);
        }
        for (at, (sort, wording, group)) in slots.into_iter().enumerate() {
            let group_name = group.and_then(|group| groups.get(group)).map_or("", |group| &group.name);
            let slot = Slot::new(sort, wording, group, group_name, locale);
            form.add_wording(wording, Target::Slot(at), Some(&slot.sort));
            if let Sort::Choice(options) = &slot.sort {
                for (option, phrase) in (0..).zip(options).flat_map(|(n, all)| all.iter().map(move |one| (n, one))) {
                    let line = Line::new(phrase, locale.speech_language());
                    form.add(&line, 0..line.len(), Target::Option(at, option), CUE_WEIGHT);
                }
            }
            form.slots.push(slot);
        }
        form
    }

    fn add_wording(&mut self, wording: &Wording, target: Target, sort: Option<&Sort>) {
        let language = self.locale.speech_language();
        let weigh = |line: &Line<'_>, span: Range<usize>, weight| {
            let is_generic = |at| line.is(at, Tag::Stop) || names_kind(line, at, sort);
            let has_noun = span.clone().any(|at| names_kind(line, at, sort));
            if has_noun && span.clone().all(is_generic) { GENERIC_WEIGHT } else { weight }
        };
        for cue in &wording.cues {
            let line = Line::new(cue, language);
            self.add(&line, 0..line.len(), target, weigh(&line, 0..line.len(), CUE_WEIGHT));
        }
        // "Check in" and "check out" differ only by a function word.
        let name = wording.name.to_snake_case();
        let whole = Line::new(&name, language);
        if (1..whole.len()).any(|at| whole.is_alone(at, Tag::Stop)) {
            self.add(&whole, 0..whole.len(), target, 2.0 * CUE_WEIGHT);
        }
        for (text, weight) in [(&name, CUE_WEIGHT), (&wording.description, DESCRIPTION_WEIGHT)] {
            let line = Line::new(text, language);
            let mut at = 0;
            while at < line.len().min(DESCRIPTION_TOKENS_MAX) {
                let end = (at + 1..).find(|&end| line.gap(end) != Gap::Hyphen).unwrap_or(at + 1);
                if line.word(at).len() > 2 && !line.is_alone(at, Tag::Stop) {
                    self.add(&line, at..end, target, weigh(&line, at..end, weight));
                }
                at = end;
            }
        }
    }

    fn add(&mut self, line: &Line<'_>, span: Range<usize>, target: Target, weight: f32) {
        let stems: Vec<String> = span.clone().map(|at| stem(line, at)).collect();
        let Some(first) = stems.first() else { return };
        let known = self.index.entry(key(first).into()).or_default();
        if known.iter().any(|&term| self.terms[term].target == target && self.terms[term].stems == stems) {
            return;
        }
        known.push(self.terms.len());
        let is_function_word = span.len() == 1 && line.is_alone(span.start, Tag::Stop);
        self.terms.push(Term { stems, target, weight, is_function_word });
    }

    /// The terms in a message, in order.
    pub(super) fn sightings(&self, line: &Line<'_>) -> Vec<Sighting> {
        let mut sightings = Vec::new();
        let stemmed = vec![OnceCell::new(); line.len()];
        let stem_at = |at: usize| stemmed.get(at).map_or("", |cell| cell.get_or_init(|| stem(line, at)).as_str());
        for at in 0..line.len() {
            for &term in self.index.get(key(line.word(at))).into_iter().flatten() {
                let Term { stems, target, weight, is_function_word } = &self.terms[term];
                let span = at..at + stems.len();
                let is_option = matches!(target, Target::Option(..));
                let likeness = span.clone().zip(stems).try_fold(1.0, |product, (at, wanted)| match stem_at(at) {
                    found if found == wanted || line.word(at) == wanted => Some(product),
                    found if is_near(found, wanted, is_option) && !line.is_alone(at, Tag::Stop) => {
                        Some(product * NEAR_MATCH)
                    }
                    _ => None,
                });
                if let Some(likeness) = likeness.filter(|_| sightings.len() < SIGHTINGS_MAX) {
                    let (target, weight, is_function_word) = (*target, weight * likeness, *is_function_word);
                    sightings.push(Sighting { span, target, weight, is_function_word, term });
                }
            }
        }
        sightings
    }
}

impl Slot {
    fn new(sort: Sort, wording: &Wording, group: Option<usize>, group_name: &str, locale: &Locale) -> Self {
        let name = wording.name.to_snake_case();
        let name = Line::new(&name, locale.speech_language());
        let text = format!("{} {}. {}", group_name.to_snake_case(), name.text, wording.description);
        let line = Line::new(&text, locale.speech_language());
        let all = 0..line.len().min(2 * DESCRIPTION_TOKENS_MAX);
        let has = |sense| has_marker(&line, all.clone(), sense);
        let sort = match sort {
            Sort::Text => kind_named(&name, group.is_some() && !has(Marker::Caller)).map_or(Sort::Text, Sort::Fact),
            sort => sort,
        };
        let is_plain = (0..name.len()).all(|at| names_kind(&name, at, Some(&sort))) && group.is_none();
        let is_personal = matches!(sort, Sort::Fact(Kind::Name | Kind::Phone | Kind::Email));
        let owner = if has(Marker::ThirdParty) || (line.has_in(all.clone(), Tag::Role) && !has(Marker::Caller)) {
            Owner::Other
        } else if has(Marker::Former) {
            Owner::Former
        } else if has(Marker::Caller) || (is_plain && is_personal) {
            Owner::Caller
        } else {
            Owner::Unknown
        };
        let cues = wording.cues.join(". ");
        let cues = Line::new(&cues, locale.speech_language());
        Self {
            sort,
            group,
            owner,
            is_third_party: has(Marker::ThirdParty),
            is_limit: has(Marker::Limit),
            counts_people: has(Marker::People) || has_marker(&cues, 0..cues.len(), Marker::People),
            is_birth: line.hits(all, Tag::Field).any(|field| field.is(Qualifier::Fact(Kind::BirthDate))),
        }
    }
}

/// The kind of fact that a string's name shows it to be. `name` alone may be a thing's.
fn kind_named(name: &Line<'_>, is_of_thing: bool) -> Option<Kind> {
    let named = name.all(Tag::Field).filter_map(cue::Slot::named_by).last();
    let is_reference = name.has(Tag::Reference) || name.word(name.len().saturating_sub(1)) == "id";
    let is_personal = |at| {
        name.within(at, &[Tag::Field, Tag::Party, Tag::Role, Tag::Stop]) || has_marker(name, at..at + 1, Marker::Caller)
    };
    match named {
        Some(cue::Slot { kind: Kind::Name, label, .. }) => {
            (label.is_none() && !is_of_thing && (0..name.len()).all(is_personal)).then_some(Kind::Name)
        }
        Some(cue::Slot { kind: Kind::BirthDate, .. }) => Some(Kind::Date),
        Some(want) => Some(want.kind),
        None => is_reference.then_some(Kind::Identifier),
    }
}

/// Whether the word only names the kind of value that the slot holds.
fn names_kind(line: &Line<'_>, at: usize, sort: Option<&Sort>) -> bool {
    let is_kind = |kind: Kind| {
        let named = line
            .hits_at(at, Tag::Field)
            .any(|field| field.end == at + 1 && field.is(Qualifier::Fact(kind)) && field.value.is_empty());
        // "Total" and "balance" tell one sum from another.
        (named && kind != Kind::Amount)
            || (kind == Kind::Email && line.word(at).starts_with("ad") && line.is(at, Tag::Field))
    };
    line.is_alone(at, Tag::Reference)
        || has_marker(line, at..at + 1, Marker::Generic)
        || matches!(sort, Some(Sort::Fact(kind)) if is_kind(*kind))
}

fn key(word: &str) -> &[u8] {
    word.as_bytes().get(..KEY_BYTES).unwrap_or(word.as_bytes())
}

fn stem(line: &Line<'_>, at: usize) -> String {
    let word = line.word(at);
    let stemmer =
        line.language.rules.stemmer.filter(|_| (4..=32).contains(&word.len()) && !line.is_alone(at, Tag::Stop));
    let stem = stemmer.map(|rules| Stemmer::create(rules).stem(word));
    stem.as_deref().filter(|stem| stem.len() >= KEY_BYTES).unwrap_or(word).to_owned()
}

/// Whether a stem nearly is the one wanted: "western" for "west", "center" for "centre". A wrong option is a wrong
/// value, so only a short one may take an ending: "internet" is not "international".
fn is_near(found: &str, wanted: &str, is_option: bool) -> bool {
    let extends = |long: &str, short: &str| long.strip_prefix(short).is_some_and(|ending| ending.len() <= 3);
    let is_respelled =
        |a: &str, b: &str| a.len() > 4 && a.strip_suffix("er").is_some_and(|a| b.strip_suffix('r') == Some(a));
    (wanted.len() >= 4 && (!is_option || wanted.len() <= 5) && extends(found, wanted))
        || (found.len() >= 5 && extends(wanted, found))
        || is_respelled(found, wanted)
        || is_respelled(wanted, found)
}
