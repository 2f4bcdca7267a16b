//! The values that each section of a lexicon file accepts before its `=`.

use super::{Qualifier, Tag, label};

/// One meaning of a phrase: its section, and the value that its line gives it.
#[derive(Debug, Clone, Copy)]
pub struct Sense {
    pub tag: Tag,
    pub qualifier: Qualifier,
    /// The value as text, for the sections whose values are labels or characters.
    pub value: &'static str,
    /// The value as a number, or 0.
    pub number: i32,
}

impl Sense {
    /// Reads a line's value, and returns `None` if the section does not accept it.
    pub fn parse(tag: Tag, value: &'static str) -> Option<Self> {
        let (qualifier, value) = match tag {
            Tag::Field | Tag::Asks => match value.split_once(':') {
                Some((kind, label)) => {
                    (Qualifier::Fact(kind.parse().ok()?), label::FIELDS.contains(&label).then_some(label)?)
                }
                None => (Qualifier::Fact(value.parse().ok()?), ""),
            },
            Tag::Privacy => (Qualifier::Privacy(value.parse().ok()?), ""),
            Tag::Marker => (Qualifier::Marker(value.parse().ok()?), ""),
            Tag::Gist => (Qualifier::Gist(value.parse().ok()?), ""),
            _ if accepts(tag, value) => (value.parse().unwrap_or_default(), value),
            _ => return None,
        };
        Some(Self { tag, qualifier, value, number: value.parse().unwrap_or(0) })
    }
}

fn accepts(tag: Tag, value: &str) -> bool {
    use Qualifier as Q;
    let is_one_of = |qualifiers: &[Qualifier]| value.parse().is_ok_and(|qualifier| qualifiers.contains(&qualifier));
    let number = value.parse::<i32>().ok();
    let is_in = |least, most| number.is_some_and(|number| (least..=most).contains(&number));
    let is_sign = matches!(number, Some(-1 | 1));
    let is_character = |text: &str| matches!(text.as_bytes(), [b'a'..=b'z' | b'0'..=b'9']);
    match tag {
        Tag::Again => is_one_of(&[Q::None, Q::Spell]),
        Tag::Artefact => is_one_of(&[Q::None, Q::Speaker, Q::Sure]),
        Tag::Pronoun => is_one_of(&[Q::None, Q::Listener, Q::Other, Q::Speaker]),
        Tag::Article | Tag::AsIn | Tag::Problem | Tag::StreetAfter => is_one_of(&[Q::None, Q::Weak]),
        Tag::At => is_one_of(&[Q::None, Q::Time]),
        Tag::Card => is_one_of(&[Q::Bare, Q::Code, Q::Done, Q::Entry, Q::Expiry, Q::Last, Q::Mention, Q::Other]),
        Tag::Clause => is_one_of(&[Q::None, Q::Relative]),
        Tag::Commitment => is_one_of(&[Q::None, Q::Agent]),
        Tag::Correction => is_one_of(&[Q::None, Q::After, Q::Sure]),
        Tag::Courtesy => is_one_of(&[Q::None, Q::Thanks, Q::ThanksFor]),
        Tag::Currency => {
            is_one_of(&[Q::Dollar]) || (value.len() == 3 && value.bytes().all(|byte| byte.is_ascii_uppercase()))
        }
        Tag::DayPart => is_one_of(&[Q::Am, Q::Night, Q::Pm]),
        Tag::Duration => is_one_of(&[Q::None, Q::Habit, Q::Since]),
        Tag::Hour => is_one_of(&[Q::None, Q::Clock]),
        Tag::InTown => is_one_of(&[Q::None, Q::Only]),
        Tag::Intro => is_one_of(&[Q::Booking, Q::First, Q::Last, Q::Myself, Q::Sure, Q::Weak]),
        Tag::Lead => is_one_of(&[Q::None, Q::Empty]),
        Tag::Behalf | Tag::Named | Tag::Outro | Tag::ReadBack | Tag::Reason => is_one_of(&[Q::None, Q::Sure]),
        Tag::Owner => {
            is_one_of(&[Q::Current, Q::Former, Q::Link, Q::Listener, Q::Other, Q::Myself, Q::Question, Q::Speaker])
        }
        Tag::Particle => is_one_of(&[Q::None, Q::Small]),
        Tag::Position => is_one_of(&[Q::End, Q::Start]),
        Tag::Progress => value.parse::<crate::speech::matter::Cue>().is_ok(),
        Tag::Proposal => is_one_of(&[Q::None, Q::Action]),
        Tag::Reference => is_one_of(&[Q::Code, Q::Vague]),
        Tag::Request => is_one_of(&[Q::None, Q::Closing, Q::Question]),
        Tag::Secret => is_one_of(&[Q::Password, Q::Pin]),
        Tag::Signal => is_one_of(&[Q::Alone, Q::Frustrated, Q::Human]),
        Tag::StreetBefore => is_one_of(&[Q::None, Q::Weak, Q::Whole]),
        Tag::Symbol => is_one_of(&[Q::Space]) || matches!(value, "@" | "." | "-" | "_" | "+" | "/" | "'"),
        Tag::Status => is_one_of(&[
            Q::Another,
            Q::Bound,
            Q::Concedes,
            Q::Excess,
            Q::First,
            Q::Following,
            Q::Future,
            Q::Has,
            Q::Last,
            Q::Least,
            Q::Most,
            Q::Move,
            Q::Offer,
            Q::Or,
            Q::Place,
            Q::Preamble,
            Q::Refuses,
            Q::Revised,
            Q::Second,
            Q::Suits,
            Q::Total,
            Q::Unavailable,
            Q::Weak,
        ]),
        Tag::Home => is_one_of(&[Q::Former, Q::Link, Q::Listener, Q::Other, Q::Speaker]),
        Tag::The => is_one_of(&[Q::None, Q::Day]),
        Tag::Whose => is_one_of(&[Q::Caller, Q::Other, Q::Reported, Q::Speaker]),
        Tag::Yes => is_one_of(&[Q::None, Q::Confirms]),
        Tag::Day | Tag::DayShift | Tag::MonthOf | Tag::VagueDay | Tag::WeekOf | Tag::YearOf => is_in(-7, 7),
        Tag::Feeling | Tag::Minus | Tag::OffsetAfter | Tag::Past | Tag::Tense | Tag::With => is_sign,
        Tag::Holiday => number.is_some_and(|day| (1..=12).contains(&(day / 100)) && (1..=31).contains(&(day % 100))),
        Tag::MinutesAfter | Tag::MinutesBefore => is_in(-59, 59),
        Tag::Month => is_in(1, 12),
        Tag::Noon => matches!(number, Some(0 | 12)),
        Tag::Offset | Tag::Which => is_in(-1, 1),
        Tag::Ordinal => is_in(1, 99),
        Tag::Period => is_in(1, i32::MAX),
        Tag::Repeat => is_in(2, 9),
        Tag::Scale => matches!(number, Some(1_000 | 1_000_000 | 1_000_000_000)),
        Tag::Score | Tag::Ten => is_in(20, 90) && value.ends_with('0'),
        Tag::Unit => is_in(0, 19),
        Tag::WeekOn => is_in(7, 28),
        Tag::Weekday => is_in(1, 7),
        Tag::Accent => u32::from_str_radix(value, 16).is_ok_and(|mark| (0x300..=0x36f).contains(&mark)),
        Tag::Party | Tag::Role => label::PEOPLE.contains(&value),
        Tag::Provider => value.is_empty() || value.contains('.'),
        Tag::SoundsLike => value.split('|').all(is_character),
        Tag::Spelled => is_character(value) || (!value.is_empty() && value.bytes().all(|byte| byte == b'0')),
        Tag::Title => value.is_empty() || label::PEOPLE.contains(&value),
        Tag::Topic => label::TOPICS.contains(&value),
        _ => value.is_empty(),
    }
}
