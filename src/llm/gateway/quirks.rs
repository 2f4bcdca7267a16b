//! What a model turns out to refuse, for models whose settings do not say: a new release, a deployment's own name.

use std::borrow::Cow;
use std::collections::HashMap;

use parking_lot::RwLock;
use strum::IntoEnumIterator;

use crate::llm::client::short_name;
use crate::llm::{Class, Failure, Model, ReasoningField};

/// Clients may choose the names of models, so there could be any number of them.
const MODELS_MAX: usize = 256;

/// A cause for which a model refuses a request, and that callmem can remove.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Quirk {
    LegacyMaxTokens,
    Sampling,
    ReasoningWithTools,
    ForcedToolChoice,
    StrictTemplate,
    ReasoningContent,
    ThoughtSignature,
    ReasoningEfforts,
    StrictTools,
}

impl Quirk {
    /// The quirks that would explain a failure, the likeliest first.
    pub fn explaining(failure: &Failure) -> Vec<Self> {
        let Some(refusal) = failure.as_upstream().filter(|it| it.class == Class::Request) else { return Vec::new() };
        let text = String::from_utf8_lossy(&refusal.body).to_lowercase();
        let is_said = |marks: &&[&str]| marks.iter().all(|mark| text.contains(mark));
        Self::iter().filter(|quirk| quirk.wordings().iter().any(is_said)).collect()
    }

    /// Each way in which providers report it, as the pieces that the error holds.
    fn wordings(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::LegacyMaxTokens => &[&["'max_tokens' is not supported"]],
            Self::Sampling => &[
                &["'temperature' does not support"],
                &["'temperature' is not supported"],
                &["'top_p' is not supported"],
                &["`temperature` is deprecated"],
            ],
            Self::ReasoningWithTools => &[&["function tools with reasoning_effort"]],
            Self::ForcedToolChoice => &[&["tool_choice", "not supported for this model"]],
            Self::StrictTemplate => &[
                &["roles must alternate"],
                &["system message must be at the beginning"],
                &["unexpected role", "after role"],
                &["unexpected message role"],
            ],
            Self::ReasoningContent => &[&["reasoning_content", "missing"], &["reasoning_content", "must"]],
            Self::ThoughtSignature => &[&["thought_signature", "missing"]],
            Self::ReasoningEfforts => &[&["effort"], &["thinking"]],
            Self::StrictTools => &[&["strict"], &["tools."], &["schema is too complex"]],
        }
    }

    /// Whether it holds for every request. One client's effort or schema says nothing of another's.
    fn is_lasting(self) -> bool {
        !matches!(self, Self::ReasoningEfforts | Self::StrictTools)
    }

    pub fn apply_to(self, model: &mut Model) {
        match self {
            Self::LegacyMaxTokens => model.legacy_max_tokens = Some(false),
            Self::Sampling => model.sampling = Some(false),
            Self::ReasoningWithTools => model.reasoning_with_tools = Some(false),
            Self::ForcedToolChoice => model.forced_tool_choice = Some(false),
            Self::StrictTemplate => model.strict_template = Some(true),
            Self::ReasoningContent => model.required_reasoning = Some(ReasoningField::ReasoningContent),
            Self::ThoughtSignature => model.required_reasoning = Some(ReasoningField::ThoughtSignature),
            Self::ReasoningEfforts => model.reasoning_efforts = Some(Vec::new()),
            Self::StrictTools => model.strict_tools = Some(false),
        }
    }
}

/// The quirks that this replica has found in one provider's models, by the name that is sent.
#[derive(Default)]
pub struct Quirks(RwLock<HashMap<String, Vec<Quirk>>>);

impl Quirks {
    /// The model's settings, with what has been found of it.
    pub fn applied_to<'a>(&self, model: &'a Model, name: &str) -> Cow<'a, Model> {
        let mut model = Cow::Borrowed(model);
        self.0.read().get(name).into_iter().flatten().for_each(|quirk| quirk.apply_to(model.to_mut()));
        model
    }

    /// Keeps the quirks that made a refused request succeed.
    pub fn remember(&self, name: &str, found: &[Quirk]) {
        let name = short_name(name);
        for quirk in found.iter().filter(|quirk| quirk.is_lasting()) {
            let mut by_model = self.0.write();
            if by_model.len() >= MODELS_MAX && !by_model.contains_key(&name) {
                return;
            }
            let known = by_model.entry(name.clone()).or_default();
            if !known.contains(quirk) {
                known.push(*quirk);
                tracing::info!(model = name, quirk = <&str>::from(quirk), "requests to a model will be adapted");
            }
        }
    }
}
