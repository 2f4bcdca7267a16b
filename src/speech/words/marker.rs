//! The classes of the lexicon's `marker` section: phrases that bear on the fields of a form.

/// What a phrase says of a field, or of a value for one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Marker {
    /// The field is the caller's own.
    Caller,
    /// The field is somebody else's.
    ThirdParty,
    /// The field wants a former value.
    Former,
    /// The field is a limit that the caller sets.
    Limit,
    /// A noun that counts people.
    People,
    /// A noun that counts children.
    Children,
    /// A word that says nothing of what a field is for.
    Generic,
    /// The value cannot be had.
    Unavailable,
    /// The value is proposed.
    Offer,
    /// The agent asks whether an offer suits.
    Suits,
    /// The value has been agreed or recorded.
    Settled,
    /// The agent asks for a count.
    HowMany,
    /// The caller takes an offer.
    Accept,
    /// The value before it does not suit.
    Unfit,
    /// The caller gives something up.
    Dismiss,
    /// A new value follows.
    Change,
    /// A pronoun that denies: "nobody".
    Nobody,
    /// A number of people follows.
    Party,
    /// The caller turns to another matter.
    NewMatter,
    /// The value is that of an earlier field.
    Same,
    /// What joins two alternatives.
    Or,
    /// A preposition within a noun phrase.
    Link,
    /// The first of the options on offer.
    First,
    /// The second of them.
    Second,
    /// The third of them.
    Third,
    /// The last of them.
    Last,
    /// The earliest of them.
    Earlier,
    /// The latest of them.
    Later,
    /// The smallest of them.
    Smaller,
    /// The biggest of them.
    Bigger,
    /// The cheapest of them.
    Cheaper,
    /// The one of two that was not chosen.
    Other,
}
