//! The part of a prompt that is never summarised or cut: tools, instructions and pins.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::call::block::{Counted, Frame};
use crate::call::policy::NAME_BYTES_MAX;
use crate::call::{Error, Limits};
use crate::prompt::{self, Layer, Role, Tool};
use crate::tokens;

/// What a provider adds around each tool's name, description and schema.
const TOKENS_PER_TOOL: u32 = 16;

/// One leading system or developer message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    /// [`Role::System`] or [`Role::Developer`].
    pub role: Role,
    /// The text, which prompts repeat byte for byte.
    pub text: Arc<str>,
}

impl Instruction {
    /// The instructions that are this one system message, or none if it is empty.
    pub fn from_text(text: &str) -> Vec<Self> {
        Vec::from_iter((!text.is_empty()).then(|| Self { role: Role::System, text: text.into() }))
    }
}

/// A named text that stays in every prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// Setting a pin of the same name replaces it.
    pub name: String,
    /// The text. An empty one removes the pin.
    pub text: Arc<str>,
    /// These are the caller's words, so they are quoted and never given the system role.
    #[serde(default)]
    pub from_caller: bool,
}

/// The pinned part, with its token counts.
#[derive(Debug, Clone, Default)]
pub struct Pinned {
    instructions: Vec<(Instruction, u32)>,
    pins: Vec<(Pin, Counted)>,
    tools: Arc<[Tool]>,
    tool_tokens: u32,
}

impl Pinned {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.instructions.iter().map(|(instruction, _)| instruction)
    }

    pub fn pins(&self) -> impl Iterator<Item = &Pin> {
        self.pins.iter().map(|(pin, _)| pin)
    }

    pub fn tools(&self) -> &Arc<[Tool]> {
        &self.tools
    }

    pub fn tool_tokens(&self) -> u32 {
        self.tool_tokens
    }

    pub fn tokens(&self) -> u32 {
        let instructions = self.instructions.iter().map(|(_, tokens)| *tokens);
        instructions.chain(self.pins.iter().map(|(_, shown)| shown.tokens)).fold(self.tool_tokens, u32::saturating_add)
    }

    pub fn set_instructions(&mut self, instructions: &[Instruction]) {
        let counted = |each: &Instruction| (each.clone(), tokens::PER_MESSAGE + tokens::count(&each.text));
        self.instructions = instructions.iter().map(counted).collect();
    }

    pub fn set_tools(&mut self, tools: Arc<[Tool]>) {
        let cost = |tool: &Tool| [&tool.name, &tool.description, &tool.parameters].map(|text| tokens::count(text));
        self.tool_tokens = tools.iter().map(|tool| TOKENS_PER_TOOL + cost(tool).iter().sum::<u32>()).sum();
        self.tools = tools;
    }

    pub fn set_pin(&mut self, pin: &Pin, quotation: &Frame) {
        if pin.text.is_empty() {
            return self.pins.retain(|(existing, _)| existing.name != pin.name);
        }
        let shown = if pin.from_caller {
            quotation.around([&Counted::paragraph(&pin.text)]).unwrap_or_default()
        } else {
            Counted { text: pin.text.clone(), tokens: tokens::PER_MESSAGE + tokens::count(&pin.text) }
        };
        match self.pins.iter_mut().find(|(existing, _)| existing.name == pin.name) {
            Some(existing) => *existing = (pin.clone(), shown),
            None => self.pins.push((pin.clone(), shown)),
        }
    }

    pub fn drop_pins(&mut self) {
        self.pins.clear();
    }

    pub fn instruction_messages(&self) -> impl Iterator<Item = prompt::Message> {
        self.instructions().map(|each| prompt::Message::text(each.role, Layer::Instructions, each.text.clone()))
    }

    /// The operator's pins come first, so that the system messages stay together.
    pub fn pin_messages(&self) -> impl Iterator<Item = prompt::Message> {
        [(false, Role::System), (true, Role::User)].into_iter().flat_map(|(from_caller, role)| {
            let pins = self.pins.iter().filter(move |(pin, _)| pin.from_caller == from_caller);
            pins.map(move |(_, shown)| prompt::Message::text(role, Layer::Instructions, shown.text.clone()))
        })
    }
}

pub fn check_instructions(instructions: &[Instruction], limits: &Limits) -> Result<(), Error> {
    let bytes = instructions.iter().map(|each| each.text.len()).sum();
    Error::check_size(|| "instructions".into(), bytes, "limits.call.text_bytes", limits.text_bytes)
}

pub fn check_tools(tools: &[Tool], limits: &Limits) -> Result<(), Error> {
    Error::check_size(|| "tools".into(), tools.len(), "limits.call.tools", limits.tools)?;
    for (position, tool) in tools.iter().enumerate() {
        let field = |name: &str| format!("tools[{position}].{name}");
        if !is_tool_name(&tool.name) {
            return Err(Error::invalid(
                field("name"),
                "must be 1 to 64 letters, digits, `_` or `-`, as providers require",
            ));
        }
        if tools[..position].iter().any(|earlier| earlier.name == tool.name) {
            return Err(Error::invalid(field("name"), "is already the name of another tool"));
        }
        let bytes = tool.description.len() + tool.parameters.len();
        Error::check_size(|| field("parameters_json"), bytes, "limits.call.text_bytes", limits.text_bytes)?;
        let is_object = || serde_json::from_str::<serde_json::Map<_, _>>(&tool.parameters).is_ok();
        if !tool.parameters.is_empty() && !is_object() {
            return Err(Error::invalid(field("parameters_json"), "is not a JSON object"));
        }
    }
    Ok(())
}

fn is_tool_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

pub fn check_pins(pins: &[Pin], limits: &Limits) -> Result<(), Error> {
    Error::check_size(|| "pins".into(), pins.len(), "limits.call.pins", limits.pins)?;
    for (position, pin) in pins.iter().enumerate() {
        let field = |name: &str| format!("pins[{position}].{name}");
        if pin.name.trim().is_empty() {
            return Err(Error::invalid(field("name"), "is required"));
        }
        Error::check_size(|| field("name"), pin.name.len(), "bytes in a name", NAME_BYTES_MAX)?;
        Error::check_size(|| field("text"), pin.text.len(), "limits.call.text_bytes", limits.text_bytes)?;
    }
    Ok(())
}
