//! What a call remembers: one fact, with where it came from.

use serde::{Deserialize, Serialize};

/// One thing known about a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    /// Its kind.
    pub kind: Kind,
    /// The canonical form: `+33612345678`, `2026-03-10`, `120.50 EUR`.
    pub value: String,
    /// What distinguishes it from others of its kind: "contract", "daughter".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The words that it came from.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub said: String,
    /// Who gave it.
    pub source: Source,
    /// The position in the call of the message that gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<u32>,
    /// Whether it stands.
    pub status: Status,
    /// The words had several readings, or failed a check. `value` is the most literal one, and `said` has the words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
    /// When a commitment falls due.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<jiff::civil::Date>,
    /// Who it belongs to.
    #[serde(default, skip_serializing_if = "Owner::is_unknown")]
    pub owner: Owner,
    /// What it is for, in a few words: "delivery", "refund of the missing dish".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    /// The few masked words around it, or the question that it answered. Show them when there is no purpose.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub context: String,
}

impl Fact {
    /// A stated fact with no label and no source message.
    pub fn new(kind: Kind, value: impl Into<String>, source: Source) -> Self {
        Self {
            kind,
            value: value.into(),
            label: None,
            said: String::new(),
            source,
            message: None,
            status: Status::Stated,
            uncertain: false,
            due: None,
            owner: Owner::Unknown,
            purpose: None,
            context: String::new(),
        }
    }

    /// Whether it has not been replaced, declined or withdrawn.
    pub fn stands(&self) -> bool {
        match self.status {
            Status::Stated | Status::Confirmed | Status::Offered => true,
            Status::Superseded | Status::Declined | Status::Withdrawn => false,
        }
    }

    /// How sure its value is.
    pub fn certainty(&self) -> Certainty {
        match (self.uncertain, self.status) {
            (true, _) => Certainty::Uncertain,
            (false, Status::Confirmed) => Certainty::Confirmed,
            (false, _) => Certainty::Heard,
        }
    }
}

/// The kinds of fact. The order of the variants has no meaning.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::EnumIter,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// The caller's own name, without title.
    Name,
    /// A phone number, in E.164 form.
    Phone,
    /// An e-mail address, in lower case.
    Email,
    /// A postal address, from the number and street on.
    Address,
    /// A postcode.
    Postcode,
    /// A contract, order or other reference, with its leading zeros.
    Identifier,
    /// An IBAN, without spaces.
    Iban,
    /// A social security or national insurance number, without spaces.
    NationalId,
    /// The caller's date of birth.
    BirthDate,
    /// Any other date.
    Date,
    /// A time of day, as `14:30`.
    Time,
    /// A sum of money, as `120.50 EUR`.
    Amount,
    /// The name of someone other than the caller. The label says who they are, when that is known.
    Person,
    /// Why the caller calls.
    Reason,
    /// Something that is wrong.
    Problem,
    /// Something that was decided.
    Decision,
    /// Something that was promised.
    Commitment,
    /// How the caller likes things done.
    Preference,
    /// How the caller feels: `positive`, `neutral` or `negative`.
    Sentiment,
    /// The name of a place, a business or a product, as the agent gave it.
    Place,
}

// A match without a wildcard makes the compiler ask about a new kind. `docs/architecture.md` lists the other choices.
impl Kind {
    /// The kinds that a call offers, refuses and changes, in the order in which they identify an option.
    pub(crate) const NEGOTIABLE: [Self; 3] = [Self::Date, Self::Time, Self::Amount];

    pub(crate) fn is_negotiable(self) -> bool {
        Self::NEGOTIABLE.contains(&self)
    }

    /// Whether it is a clause or a mood, as opposed to a value such as a name or a date.
    pub(crate) fn is_statement(self) -> bool {
        use Kind::*;
        match self {
            Reason | Problem | Decision | Commitment | Preference | Sentiment => true,
            Name | Phone | Email | Address | Postcode | Identifier | Iban | NationalId | BirthDate | Date | Time
            | Amount | Person | Place => false,
        }
    }

    /// Whether callers dictate or spell it. The dialogue handles a national id as an identifier, so it is not listed.
    pub(crate) fn is_dictated(self) -> bool {
        use Kind::*;
        match self {
            Name | Phone | Email | Address | Postcode | Identifier | Iban => true,
            NationalId | BirthDate | Date | Time | Amount | Person | Reason | Problem | Decision | Commitment
            | Preference | Sentiment | Place => false,
        }
    }

    /// Whether a caller can correct a part of it, as in "no, 68 at the end".
    pub(crate) fn is_correctable(self) -> bool {
        use Kind::*;
        match self {
            Name | Phone | Email | Address | Postcode | Identifier | Iban | NationalId | BirthDate | Date | Time
            | Amount => true,
            Person | Reason | Problem | Decision | Commitment | Preference | Sentiment | Place => false,
        }
    }

    /// Whether it may belong to someone other than the caller, so that the dialogue looks for its [`Owner`].
    pub(crate) fn has_owner(self) -> bool {
        use Kind::*;
        match self {
            Phone | Email | Address | Postcode | BirthDate | Identifier | Iban => true,
            Name | NationalId | Date | Time | Amount | Person | Reason | Problem | Decision | Commitment
            | Preference | Sentiment | Place => false,
        }
    }
}

/// Who gave a fact.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    /// The caller said it.
    Caller,
    /// The agent said it.
    Agent,
    /// A tool returned it.
    Tool,
    /// The platform or the CRM set it.
    Host,
    /// An earlier call left it.
    Profile,
}

/// Who a value belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Owner {
    /// Nothing shows whose it is, so it is not taken for the caller's.
    #[default]
    Unknown,
    /// The caller gave it as their own.
    Caller,
    /// It is somebody else's.
    Other,
    /// It was the caller's, and no longer is.
    Former,
}

impl Owner {
    fn is_unknown(&self) -> bool {
        *self == Self::Unknown
    }
}

/// Whether a fact stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// It was given, and not checked.
    Stated,
    /// It was read back and accepted.
    Confirmed,
    /// A later fact replaced it.
    Superseded,
    /// The agent offered it, and the caller has not answered yet.
    Offered,
    /// It was offered or asked for, and was refused, passed over or unavailable.
    Declined,
    /// It was taken back, and nothing replaced it.
    Withdrawn,
}

/// How sure a fact's value is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, strum::IntoStaticStr, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Certainty {
    /// The caller accepted it when it was read back, or a tool call succeeded with it.
    Confirmed,
    /// It was heard cleanly, and not checked.
    Heard,
    /// It was pieced together or has several readings, so it should be read back.
    Uncertain,
}
