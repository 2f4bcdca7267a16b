//! What goes into a [`Dialogue`](super::Dialogue) for one message, and what comes out.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Kind;

/// One spoken message.
#[derive(Debug, Clone, Copy)]
pub struct Utterance<'a> {
    /// Its position in the call. Positions grow, with gaps where other messages stand.
    pub index: u32,
    /// Who spoke.
    pub speaker: Speaker,
    /// The transcript.
    pub text: &'a str,
    /// The recogniser's other hypotheses, best first.
    pub alternatives: &'a [String],
    /// The text was typed on the keypad.
    pub keypad: bool,
    /// The platform says that the whole text is a PIN or a password.
    pub secret: bool,
    /// A payment is in progress, so every digit is masked.
    pub mask_digits: bool,
}

impl<'a> Utterance<'a> {
    /// Plain speech, with no alternatives and no flags.
    pub fn new(index: u32, speaker: Speaker, text: &'a str) -> Self {
        Self { index, speaker, text, alternatives: &[], keypad: false, secret: false, mask_digits: false }
    }
}

/// Who is speaking.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    /// The person being served.
    Caller,
    /// The bot, or a human who took over from it.
    Agent,
}

/// What one message means for the call, besides its facts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reading {
    /// The text without its card data and secrets, when it had any: the only form that may be kept.
    pub masked: Option<String>,
    /// The stored text with white space in place of what nobody said, if it had any. The two have the same length.
    pub(crate) cleaned: Option<String>,
    /// The text with its PIN or password but without card data, when it had one: for the answering model alone.
    pub with_secret: Option<String>,
    /// Parts of earlier messages that have turned out to be card data.
    pub overwrites: Vec<Overwrite>,
    /// The message is pure courtesy, and can leave the prompt with no loss.
    pub courtesy: bool,
    /// What kind of moment the call is in after this message.
    pub moment: Moment,
    /// What the platform may want to act on.
    pub signals: Vec<Signal>,
    /// The facts that an agent's message asks for. A read-back asks for none.
    pub asks: Vec<Ask>,
    /// The message asks a question.
    pub question: bool,
    /// The caller says yes to what the agent has just asked or proposed, with no reservation.
    pub agrees: bool,
    /// The message refers back to something said earlier: "as I told you", "redonnez-moi".
    pub refers_back: bool,
    /// The sentences and keywords of the text as it is kept.
    pub outline: Option<super::Outline>,
}

/// Card data found in an earlier message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Overwrite {
    /// The message's position in the call.
    pub index: u32,
    /// Byte ranges in its text as it is kept, in order.
    pub spans: Vec<Range<usize>>,
}

/// A fact that the agent asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ask {
    /// Its kind.
    pub kind: Kind,
    /// Its label, when the question names one.
    pub label: Option<String>,
}

/// What is going on in the call, as far as it decides whether the history may be compacted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Moment {
    /// The agent has just asked an open question, or the caller is answering one.
    OpenQuestion,
    /// The caller has been asked to wait.
    Hold,
    /// The turn is courtesy.
    Courtesy,
    /// Nothing in particular.
    #[default]
    Ordinary,
    /// A value is being dictated or spelled.
    Dictation,
    /// A value or an action is being read back or confirmed.
    Confirmation,
    /// The caller's identity is being checked.
    IdentityCheck,
    /// A payment is being taken.
    Payment,
    /// The caller is upset.
    Upset,
}

/// Something the caller said that the platform may want to act on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    /// The caller asks for a human.
    WantsHuman,
    /// The caller is frustrated.
    Frustrated,
    /// The caller refuses to be remembered.
    RefusesMemory,
    /// The caller asks, or seems to ask, that what is stored about them be erased.
    RequestsErasure,
}

/// What the caller has asked about their data, and not taken back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PrivacyRequest {
    pub wish: PrivacyWish,
    /// The position of the message that asked for it.
    pub message: u32,
}

/// What a caller can ask about their data, weakest first. Each of them prevents a record of the call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PrivacyWish {
    /// Do not record this call. Nothing older is concerned.
    NoRecord,
    /// Probably a request for erasure, which a person must review.
    LikelyErasure,
    /// A whole message was a plain order to erase, and nothing since has cast doubt on it.
    Erasure,
}
