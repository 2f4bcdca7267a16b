//! The keywords that a lexicon file can put before a list of phrases, as in `weak = drive, way`.

use super::{GistClass, Marker, Term};
use crate::speech::Kind;

/// What narrows the meaning of a phrase within its section. `schema` says which ones each section accepts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Qualifier {
    /// The line has no keyword.
    #[default]
    #[strum(serialize = "")]
    None,
    /// The phrase names a fact of this kind.
    #[strum(disabled)]
    Fact(Kind),
    /// The phrase is in this class of the privacy grammar.
    #[strum(disabled)]
    Privacy(Term),
    /// The phrase is a marker of this class.
    #[strum(disabled)]
    Marker(Marker),
    /// The phrase has this role in a clause.
    #[strum(disabled)]
    Gist(GistClass),
    /// The phrase can mean nothing else.
    Sure,
    /// The phrase often means something else.
    Weak,
    /// A word for a reference that may also mean a phone number.
    Vague,
    /// A word for a reference, or for a card's security code.
    Code,
    /// A word that opens a question.
    Question,
    /// A word that makes a request only when it ends the sentence.
    Closing,
    /// A request to spell.
    Spell,
    /// An offer to do something.
    Action,
    /// A request for a human.
    Human,
    /// A request for a human, if nothing else is said.
    Alone,
    /// A sign of frustration.
    Frustrated,
    /// The morning.
    Am,
    /// The afternoon or the evening.
    Pm,
    /// The night, on either side of midnight.
    Night,
    /// The start of a value.
    Start,
    /// The end of a value.
    End,
    /// A possessive with which the agent means the caller: "your".
    Caller,
    /// It belongs to whoever is speaking.
    Speaker,
    /// It belongs to whoever is spoken to.
    Listener,
    /// It belongs to a third person, or it is not a payment card.
    Other,
    /// What follows is reported speech.
    Reported,
    /// It is no longer in use.
    Former,
    /// It is the one now in use.
    Current,
    /// A word that may stand between an owner and a value.
    Link,
    /// The speaker refers to themselves: "I am", "that's me".
    #[strum(serialize = "self")]
    Myself,
    /// The name on a booking follows.
    Booking,
    /// A first name follows, or the first option is meant.
    First,
    /// A last name or the last digits of a card follow, or the last option is meant.
    Last,
    /// A particle that is written in lower case.
    Small,
    /// A phrase that can be dropped from the start of a statement.
    Empty,
    /// Thanks.
    Thanks,
    /// Thanks that are followed by their object.
    #[strum(serialize = "thanks for")]
    ThanksFor,
    /// A yes that confirms even when nothing was asked.
    Confirms,
    /// A correction that may follow its value: "instead".
    After,
    /// Only the agent makes a promise in these words.
    Agent,
    /// A relative pronoun.
    Relative,
    /// A type of street that needs no name.
    Whole,
    /// A preposition that introduces a town and never a person.
    Only,
    /// An article that can precede a day of the month.
    Day,
    /// The day that follows is a habit: "every".
    Habit,
    /// "Since", which may also introduce a time of day.
    Since,
    /// A preposition that makes a bare number a time.
    Time,
    /// An hour word that cannot mean a duration.
    Clock,
    /// A word that gives the future tense only to a date right after it.
    #[strum(serialize = "+1")]
    Adjacent,
    /// The card's details are being given.
    Entry,
    /// A card is only mentioned.
    Mention,
    /// The card's expiry date.
    Expiry,
    /// The payment is over.
    Done,
    /// "Code" alone, which may be any code.
    Bare,
    /// A secret made of digits.
    Pin,
    /// A secret that may contain words.
    Password,
    /// The dollar of the call's region.
    Dollar,
    /// A dictated space.
    Space,
    /// What was asked for cannot be had.
    Unavailable,
    /// The agent puts a value forward.
    Offer,
    /// The agent asks whether a value suits the caller.
    Suits,
    /// It separates two options.
    Or,
    /// The caller asks for a value to be changed.
    Move,
    /// The value after it is a limit: "before", "by".
    Bound,
    /// What follows is a further one, and not the same again.
    Another,
    /// The amount after it is the total.
    Total,
    /// The second option.
    Second,
    /// The earliest, smallest or cheapest option.
    Least,
    /// The latest, largest or dearest option.
    Most,
    /// An auxiliary of the future, which makes a promise of a clause with a date.
    Future,
    /// It announces a request without saying what it is.
    Preamble,
    /// The name of a place or a product follows.
    Place,
    /// The agent gives a value in place of an earlier one: "now", "corrected".
    Revised,
    /// The caller rules out the value beside it.
    Refuses,
    /// "Le lundi suivant".
    Following,
    /// "Wednesday, then": the value before it is taken for want of better.
    Concedes,
    /// "I have", which offers a day or a time that comes right after it.
    Has,
    /// "Too dear".
    Excess,
}
