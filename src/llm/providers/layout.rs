//! The repairs that several providers need: alternating turns, acceptable ids, arguments that are objects.
//!
//! Each repair depends only on what comes before it, so a prompt that grows keeps its rendered prefix.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::llm::Options;
use crate::llm::options::set;
use crate::prompt::{Attachment, Layer, Message, Prompt, Role, Tool, ToolCall};

const NOTICE_TAG: &str = "callmem:notice";
/// The user message inserted before an agent's greeting, because providers require the user to speak first.
pub const OPENING: &str = "<callmem:notice>The call has started.</callmem:notice>";
const GO_ON: &str = "<callmem:notice>The caller has said nothing more. Go on.</callmem:notice>";
/// The assistant message inserted when the caller speaks right after a tool's result. A model that imitates it says
/// nothing aloud.
const SILENCE: &str = "…";

/// A prompt as groups of messages that alternate between sides, and that start and end on the user's side.
pub struct Layout<'a> {
    /// The leading instructions.
    pub system: Vec<&'a str>,
    /// The conversation.
    pub groups: Vec<Group<'a>>,
}

/// Consecutive messages of one side.
pub struct Group<'a> {
    pub side: Side,
    pub blocks: Vec<Block<'a>>,
    /// Its first message, or `None` if the group was inserted as a repair.
    pub first: Option<&'a Message>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    User,
    Assistant,
    Results,
}

/// One piece of a group.
pub struct Block<'a> {
    pub content: Content<'a>,
    /// It comes from a message within the prompt's stable prefix.
    pub stable: bool,
    /// The attachments of that message.
    attachments: &'a [Attachment],
}

pub enum Content<'a> {
    Text(Cow<'a, str>),
    Call { call: Call<'a>, message: &'a Message },
    Result { call: Call<'a>, message: &'a Message },
}

/// A tool call under an id and a name that the provider accepts.
#[derive(Clone)]
pub struct Call<'a> {
    pub id: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub arguments: &'a str,
}

/// What a provider does with a caller who speaks straight after a tool's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterResults {
    /// The caller's words join the group of results.
    SameGroup,
    /// An assistant message must come in between.
    AgentFirst,
}

impl<'a> Layout<'a> {
    pub fn new(prompt: &'a Prompt, accepts_id: fn(&str) -> bool, after_results: AfterResults) -> Self {
        let is_operator = |message: &Message| matches!(message.role, Role::System | Role::Developer);
        let leading = prompt.messages.iter().take_while(|message| is_operator(message)).count();
        let system = prompt.messages.iter().take(leading).map(|message| &*message.text);
        let mut layout = Self { system: system.filter(|text| !text.trim().is_empty()).collect(), groups: Vec::new() };
        let mut calls = Calls::new(&prompt.tools, accepts_id);
        for (index, message) in prompt.messages.iter().enumerate().skip(leading) {
            let (side, contents) = contents(message, &mut calls);
            for content in contents {
                let block = Block { content, stable: index < prompt.stable_len, attachments: &message.attachments };
                layout.push(side, block, Some(message), after_results);
            }
        }
        match layout.groups.last().map(|group| group.side) {
            None => layout.repair(Side::User, OPENING),
            Some(Side::Assistant) => layout.repair(Side::User, GO_ON),
            Some(Side::User | Side::Results) => {}
        }
        layout
    }

    /// The layout as a prompt: one system message, and one message for each group but those of results.
    pub fn to_prompt(&self, tools: Arc<[Tool]>) -> Prompt {
        let system = Some(self.system.join("\n\n")).filter(|text| !text.is_empty());
        let system = system.map(|text| Message::text(Role::System, Layer::Instructions, text));
        let messages = system.into_iter().chain(self.groups.iter().flat_map(Group::to_messages));
        Prompt { tools, messages: messages.map(Arc::new).collect(), stable_len: 0 }
    }

    fn push(&mut self, side: Side, block: Block<'a>, message: Option<&'a Message>, after_results: AfterResults) {
        match (self.groups.last_mut(), side) {
            (Some(last), _) if last.side == side => return last.blocks.push(block),
            (Some(last), Side::User) if last.side == Side::Results => match after_results {
                AfterResults::SameGroup => return last.blocks.push(block),
                AfterResults::AgentFirst => self.repair(Side::Assistant, SILENCE),
            },
            (None, Side::Assistant) => self.repair(Side::User, OPENING),
            _ => {}
        }
        self.groups.push(Group { side, blocks: vec![block], first: message });
    }

    fn repair(&mut self, side: Side, text: &'static str) {
        let blocks = vec![Block { content: Content::Text(text.into()), stable: false, attachments: &[] }];
        self.groups.push(Group { side, blocks, first: None });
    }
}

impl Group<'_> {
    fn to_messages(&self) -> Vec<Message> {
        let role = if self.side == Side::Assistant { Role::Assistant } else { Role::User };
        let (mut joined, mut texts, mut results) = (Message::text(role, Layer::History, ""), Vec::new(), Vec::new());
        for block in &self.blocks {
            joined.attachments.extend_from_slice(block.attachments);
            match &block.content {
                Content::Text(text) => texts.push(text.as_ref()),
                Content::Call { call, message } => {
                    let (id, name) = (call.id.as_ref().into(), call.name.as_ref().into());
                    joined.tool_calls.push(ToolCall { id, name, arguments: call.arguments.into() });
                    joined.reasoning.clone_from(&message.reasoning);
                }
                Content::Result { call, message } => {
                    results.push(Message { tool_call_id: Some(call.id.as_ref().into()), ..(*message).clone() });
                }
            }
        }
        if self.side == Side::Results { results } else { vec![Message { text: texts.join("\n\n").into(), ..joined }] }
    }
}

fn contents<'a>(message: &'a Message, calls: &mut Calls<'a>) -> (Side, Vec<Content<'a>>) {
    let text = Some(&*message.text).filter(|text| !text.trim().is_empty());
    match message.role {
        Role::System | Role::Developer => {
            let notice = text.map(|text| format!("<{NOTICE_TAG}>{}</{NOTICE_TAG}>", without_notice_tags(text)));
            (Side::User, notice.map(|notice| Content::Text(notice.into())).into_iter().collect())
        }
        Role::User => (Side::User, text.map(|text| Content::Text(without_notice_tags(text))).into_iter().collect()),
        Role::Assistant => {
            let made = calls.open(&message.tool_calls).into_iter().map(|call| Content::Call { call, message });
            (Side::Assistant, text.map(|text| Content::Text(text.into())).into_iter().chain(made).collect())
        }
        Role::Tool => {
            (Side::Results, calls.answer().map(|call| Content::Result { call, message }).into_iter().collect())
        }
    }
}

/// Notices share the caller's role here, so the caller's text must not be able to pass for one.
fn without_notice_tags(text: &str) -> Cow<'_, str> {
    let opens_tag = |rest: &str| {
        let name = rest.trim_start_matches(|c: char| c == '/' || c.is_whitespace());
        name.get(..NOTICE_TAG.len()).is_some_and(|name| name.eq_ignore_ascii_case(NOTICE_TAG))
    };
    if text.split('<').skip(1).any(opens_tag) { text.replace('<', "&lt;").into() } else { text.into() }
}

/// Gives each call an id that is acceptable and unused, and hands it to the result that follows.
pub struct Calls<'a> {
    tools: &'a [Tool],
    accepts_id: fn(&str) -> bool,
    used: HashSet<Cow<'a, str>>,
    unanswered: VecDeque<Call<'a>>,
}

impl<'a> Calls<'a> {
    pub fn new(tools: &'a [Tool], accepts_id: fn(&str) -> bool) -> Self {
        Self { tools, accepts_id, used: HashSet::new(), unanswered: VecDeque::new() }
    }

    /// Lets later calls repeat the ids so far.
    pub fn allow_reuse(&mut self) {
        self.used.clear();
    }

    /// The calls of one assistant message.
    pub fn open(&mut self, calls: &'a [ToolCall]) -> Vec<Call<'a>> {
        let opened = calls.iter().map(|call| Call {
            id: self.id(&call.id),
            name: self.name(&call.name),
            arguments: &call.arguments,
        });
        let opened: Vec<_> = opened.collect();
        self.unanswered = opened.iter().cloned().collect();
        opened
    }

    /// The call that the next result answers.
    pub fn answer(&mut self) -> Option<Call<'a>> {
        self.unanswered.pop_front()
    }

    fn id(&mut self, given: &'a str) -> Cow<'a, str> {
        let mut id = Cow::Borrowed(given);
        while !(self.accepts_id)(&id) || self.used.contains(&id) {
            // Nine letters and digits suit every provider.
            let digest = Sha256::new().chain_update(id.as_bytes()).chain_update(self.used.len().to_string()).finalize();
            id = hex::encode(digest).chars().take(9).collect();
        }
        self.used.insert(id.clone());
        id
    }

    /// Makes a name that the model invented acceptable. A declared name is left unchanged, because it must match its
    /// declaration.
    fn name(&self, given: &'a str) -> Cow<'a, str> {
        if self.tools.iter().any(|tool| tool.name == given) {
            return given.into();
        }
        let starts_well = given.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        let rest = given.chars().map(|c| if is_name_character(c) { c } else { '_' });
        (!starts_well).then_some('_').into_iter().chain(rest).take(64).collect()
    }
}

/// Whether every provider allows the character in a tool's name.
pub fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

impl<'a> Call<'a> {
    /// The arguments as an object. Anything else is kept as text inside one.
    pub fn arguments_object(&self) -> Value {
        self.parsed_arguments().unwrap_or_else(|| match self.arguments.trim() {
            "" => json!({}),
            _ => json!({ "invalid_arguments": self.arguments }),
        })
    }

    /// The same as JSON text, byte for byte where it was an object already.
    pub fn arguments_text(&self) -> Cow<'a, str> {
        match self.parsed_arguments() {
            Some(_) => self.arguments.into(),
            None => self.arguments_object().to_string().into(),
        }
    }

    fn parsed_arguments(&self) -> Option<Value> {
        serde_json::from_str(self.arguments).ok().map(Value::Object)
    }
}

/// A tool's declaration. Its schema goes under `schema_field`, and always describes an object.
pub fn declaration(tool: &Tool, schema_field: &str) -> Value {
    let mut schema: Map<String, Value> = serde_json::from_str(&tool.parameters).unwrap_or_default();
    schema.entry("type").or_insert_with(|| "object".into());
    schema.entry("properties").or_insert_with(|| json!({}));
    let mut declaration = Map::from_iter([("name".to_owned(), tool.name.as_str().into())]);
    if !tool.description.is_empty() {
        declaration.insert("description".to_owned(), tool.description.as_str().into());
    }
    declaration.insert(schema_field.to_owned(), schema.into());
    declaration.into()
}

/// The same, marked as strict if the client asked for that.
pub fn strict_declaration(tool: &Tool, schema_field: &str, options: &Options) -> Value {
    let mut declaration = declaration(tool, schema_field);
    set(&mut declaration, "strict", options.strict_tools.contains(&tool.name).then_some(true));
    declaration
}
