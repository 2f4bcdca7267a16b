//! What the lexicon can say of a phrase. Each tag is a section of the data files, in snake case.

/// A section of the lexicon. "The value" is what precedes the `=` on a line, and `schema` checks it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::EnumIter, strum::EnumCount)]
#[strum(serialize_all = "snake_case")]
pub enum Tag {
    // Numbers.
    /// Zero to nineteen.
    Unit,
    /// A ten that takes one to nine.
    Ten,
    /// A ten that also takes ten to nineteen: "soixante".
    Score,
    Hundred,
    /// A thousand, a million or a billion.
    Scale,
    Ordinal,
    /// What makes digits an ordinal: "th", "er".
    OrdinalEnding,
    And,
    /// A number word that is more often not a number: "un"; `weak` if it is no article, as "one".
    Article,
    /// The decimal mark, spoken.
    Point,
    /// A noun that makes the number before it a count or a measure.
    Measure,
    /// A set phrase whose numbers and days mean nothing.
    Idiom,

    // Dictation.
    /// A word that is zero among digits.
    Oh,
    /// "Double"; the value is the count.
    Repeat,
    /// "Fois", between a count and what is repeated.
    Times,
    /// The name of a letter or of several characters, which are the value.
    Spelled,
    /// A word of a spelling alphabet.
    Alphabet,
    /// What a recogniser writes for the characters in the value.
    SoundsLike,
    /// A single letter that is also a word.
    WordLetter,
    /// "Comme", between a letter and its example.
    AsIn,
    /// The value is the combining mark, in hexadecimal.
    Accent,
    /// The name of the symbol in the value; `space` for a space.
    Symbol,
    /// A remark that adds no character: "all one word".
    Aside,
    Filler,
    /// What joins two parts of a dictation: "ensuite".
    Then,
    /// What a recogniser writes and nobody said: the label of a `speaker`, or a sentence of subtitle credits, `sure`
    /// if the phrase is only its start.
    Artefact,

    // Dates and times.
    Month,
    /// Monday is 1.
    Weekday,
    /// A day, as its distance from today.
    Day,
    /// Like `Day`, for phrases that are a date only in answer to "when?".
    VagueDay,
    /// What moves the date after it by some days: "the day after".
    DayShift,
    /// A holiday with a fixed date; the value is month × 100 + day.
    Holiday,
    /// A length of time; the value is in minutes, with 1441 for a working day and 43200 for a month.
    Period,
    /// Before a period: 1 for "in", -1 for "il y a", 0 for "within".
    Offset,
    /// After a period: -1 for "ago", 1 for "from now".
    OffsetAfter,
    /// Beside a weekday: 1 for "next", -1 for "last", 0 for "this".
    Which,
    /// A week, as its distance from this one.
    WeekOf,
    /// A month, as its distance from this one.
    MonthOf,
    /// A year, as its distance from this one.
    YearOf,
    /// "En huit": the days added to a weekday.
    WeekOn,
    /// -1 for words of the past, 1 for words of the future, +1 for those that tell only of a date right after them.
    Tense,
    /// What follows an hour: "heures", "o'clock".
    Hour,
    /// Noon or midnight.
    Noon,
    /// A part of the day: `am`, `pm` or `night`.
    DayPart,
    /// Minutes said after the hour: "et quart".
    MinutesAfter,
    /// Minutes said before the hour: "quarter to".
    MinutesBefore,
    /// Between minutes and an hour: 1 for "past", -1 for "to".
    Past,
    /// Between an hour and minutes: -1 for "moins", 1 for "passé de".
    Minus,
    /// A preposition of time or place.
    At,
    /// A word that makes the hours or days after it a duration or a habit.
    Duration,
    /// What joins the ends of a range.
    Until,

    // Fields.
    /// The value is an ISO 4217 code, or `dollar`.
    Currency,
    Cent,
    /// What makes the number after it a sum of money.
    Costs,
    /// The name of a fact; the value is `kind` or `kind:label`.
    Field,
    /// Like `Field`, for words that name a fact only in the agent's questions: "when".
    Asks,
    /// "Number", "reference"; the value is `vague` if it may be a phone number.
    Reference,
    /// What a value is about; the value is the label.
    Topic,
    /// A way to reach someone.
    Channel,
    /// A kind of street that stands before its name; `weak` if the word has other uses, `whole` if it needs no name.
    StreetBefore,
    /// A kind of street that stands after its name.
    StreetAfter,
    /// What follows a house number: "bis".
    HouseSuffix,
    /// What comes before a town; `only` if never before a person.
    InTown,
    PostcodeArea,
    TopDomain,
    /// A mail provider; the value is its domain if it has only one.
    Provider,

    // Names.
    /// What comes before the caller's name: `sure`, `booking`, `self` or `weak`.
    Intro,
    /// What comes after the caller's name; `sure` if nothing else comes before it.
    Outro,
    /// What comes before someone else's name; `sure` if nothing else comes after it.
    Named,
    /// The value is a role, for titles that give one.
    Title,
    /// A relation or a job; the value is the label.
    Role,
    /// Whose fact a question or a name is about: the `caller`'s, an `other`'s, the `speaker`'s, or one in `reported` speech.
    Whose,
    /// Whose a number or an address is: the `speaker`'s, the `listener`'s, an `other`'s, a `former` or a `current` one.
    /// A `link` may stand before the value, and `self` says that the person asked about is the caller.
    Owner,
    /// Like `Owner`, for a postal address.
    Home,
    /// A party to a contract or a case, who may or may not be the caller; the value is the label.
    Party,
    /// What comes before the person for whom the caller calls; `sure` if it needs nobody after it.
    Behalf,
    /// What may stand between a possessive and a field without making it another: "your *full* postcode".
    Whole,
    Particle,
    FirstName,
    LastName,

    // Dialogue.
    Yes,
    No,
    But,
    /// What takes back something said; `sure` if it can mean nothing else.
    Correction,
    /// What rejects the value after it.
    Not,
    /// A place in a value: `start` or `end`.
    Position,
    /// 1 for "with", -1 for "without".
    With,
    /// A phrase that may open an answer and adds no meaning: "alors", "it's".
    Lead,
    /// A phrase that is courtesy by itself; `thanks` for thanks, `thanks for` if their object follows.
    Courtesy,
    /// A word that may go with thanks and adds nothing.
    Polite,
    /// What the agent says to keep a dictation going.
    GoOn,
    Hold,
    OpenQuestion,
    /// What makes a sentence a request for information.
    Request,
    /// What makes a sentence an offer, or a question to be answered by yes or no.
    Proposal,
    ReadBack,
    /// A request to repeat; `spell` for a request to spell.
    Again,
    IdentityCheck,
    RefersBack,
    /// What tells the listener to do something, or checks that it was done.
    Instruction,
    /// The value is `human`, `frustrated`, or `alone` for what asks for a human when it is all that is said.
    Signal,
    /// A word of a request about one's data; the value is its class.
    Privacy,
    /// A word of feeling; the value is -1 if it is negative, and 1 if it is positive.
    Feeling,
    /// A word that negates what follows.
    Negation,

    // Statements.
    /// A phrase that introduces the reason for the call; `sure` if it can mean nothing else.
    Reason,
    /// A phrase that reports a problem; `weak` if it may also be part of a story.
    Problem,
    Decision,
    /// A phrase with which the agent reports that something is done.
    Done,
    /// A phrase that makes a promise; `agent` if only the agent uses it.
    Commitment,
    Preference,
    /// A phrase that tells where a value or a request stands; `weak` for an apology, which may introduce a refusal.
    Status,
    /// What opens a clause.
    Clause,
    /// How a phrase cuts or weighs a clause for the built-in summary: see `gist.txt`.
    Gist,

    /// What bears on a field of a form; the value is its class.
    Marker,

    // Cards and secrets.
    /// The value is `entry`, `code`, `mention`, `expiry`, `last`, `other`, `done`, or `bare` for a code of any sort.
    Card,
    /// The name of a secret; the value is `pin` or `password`.
    Secret,

    // General vocabulary.
    Health,
    /// An article or a possessive; `day` if it can come before a day of the month.
    The,
    Of,
    Is,
    /// What may follow the subject of a sentence: "il", "qui", "has".
    Subject,
    /// A word for the `speaker`, for the `listener`, for an `other` person, or for a thing.
    Pronoun,
    /// A word after which a full stop ends no sentence.
    Abbreviation,
    /// How a matter stands: the value is a [`Cue`](crate::speech::matter::Cue).
    Progress,
    /// A function word.
    Stop,
    /// An everyday word, hence probably not a name or a code.
    Common,
}

const _: () = assert!(<Tag as strum::EnumCount>::COUNT <= 128, "a set of tags is a u128");

impl Tag {
    pub(super) const fn bit(self) -> u128 {
        1 << self as u32
    }

    pub(super) fn bits(tags: &[Self]) -> u128 {
        tags.iter().fold(0, |bits, tag| bits | tag.bit())
    }
}
