//! The classes of words in a request about personal data.

/// A class of words. Each is a value in the `privacy` section of the data files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Term {
    /// A verb of erasing, in a form that can be an imperative.
    Erase,
    /// An infinitive, subjunctive or noun of erasing, which is a request only after a wish.
    ToErase,
    /// "Take", which erases only with an [`Away`](Self::Away) after it.
    Take,
    Away,
    /// A participle of erasing, which comes after its object.
    Erased,
    /// A verb of keeping, in a form that can be an imperative.
    Keep,
    /// Any other form of a verb of keeping.
    ToKeep,
    /// "Recording", "be recorded": it needs no object.
    Recording,
    /// "Figurer dans", before our files.
    Listed,
    /// The caller's data as a whole.
    Data,
    /// What may be the whole or a part: "my details".
    Details,
    /// What counts as data only when it is to leave our files: "my name".
    Belongings,
    Me,
    Call,
    /// The caller's data, in the agent's words.
    Yours,
    /// "Everything", "it".
    Anything,
    Nothing,
    /// Our files.
    Us,
    /// A preposition.
    Place,
    /// A word that limits the data to one part, such as "bancaires".
    Part,
    /// A device of the caller's, which also holds data.
    Device,
    /// A legal right, or a withdrawal of consent.
    Right,
    Wish,
    /// A wish that something not be done: "I object", "stop".
    Refuse,
    Not,
    /// A subject or an auxiliary, after which a verb is no imperative.
    Subject,
    /// A function word.
    Link,
    /// "Now", "please".
    Manner,
    /// The agent's "are you sure?"
    Confirm,
    /// The agent's "is that all right?"
    Consent,
    /// The agent's "you can refuse".
    Notice,
    /// "That's all."
    Closing,
    /// "Wait", "only joking".
    Doubt,
    /// A greeting, a filler, a yes or a no.
    Polite,
    /// A pause or the end of a sentence.
    Break,
    /// Any other function word.
    Stop,
    Other,
}
