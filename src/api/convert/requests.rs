//! The requests of `CallService`.

use std::mem::take;
use std::sync::Arc;

use super::{common, present, read_enum};
use crate::call::{Delivery, FactName, FieldSchema, Instruction, Level, Message, Messages, Pin, Role, Turn, Update};
use crate::config::Tenant;
use crate::llm::Api;
use crate::profile::Direction;
use crate::prompt::{Tool, ToolCall};
use crate::proto;
use crate::service::{CallChange, CallerContext, Error, Hangup, NewCall, Result};

same_variants!(Role, proto::Role: Caller, Agent, HumanAgent, Tool, System, Developer);
same_variants!(Level, proto::Sensitivity: Low, Normal, High);
same_variants!(Direction, proto::Direction: Inbound, Outbound);
same_variants!(Api, proto::RequestFormat: Openai, Anthropic, Mistral, Gemini);

pub fn new_call(request: proto::StartCallRequest, tenant: &Tenant) -> Result<NewCall> {
    let party = CallerContext {
        identity: common::caller_of_call(request.caller, tenant)?,
        verified: request.caller_verified,
        direction: read_enum::<proto::Direction, _>(request.direction, || "direction".into())?.unwrap_or_default(),
        time_zone: present(request.time_zone),
        reference_time: request.reference_time.map(time).transpose()?,
        previous_call_id: present(request.previous_call_id),
        metadata: request.metadata,
        ..CallerContext::default()
    };
    let setup = Update {
        instructions: Some(Instruction::from_text(&request.instructions)).filter(|given| !given.is_empty()),
        tools: Some(tools(request.tools)),
        pins: pins(request.pins),
        field_schema: present(request.fields_schema_json).map(field_schema).transpose()?,
        ..Update::default()
    };
    Ok(NewCall { agent: request.agent, locale: request.locale, party, setup })
}

/// Takes the turn out of a request.
pub fn turn(request: &mut proto::AddTurnRequest) -> Result<Turn> {
    Ok(Turn {
        continues_from: None,
        messages: messages(take(&mut request.messages))?,
        update: setup(request.instructions.take(), request.tools.take()),
        retrieved: take(&mut request.context).into_iter().map(Arc::from).collect(),
        sensitivity: read_enum::<proto::Sensitivity, _>(request.sensitivity, || "sensitivity".into())?,
        window_tokens: None,
    })
}

pub fn request_format(format: i32) -> Result<Option<Api>> {
    read_enum::<proto::RequestFormat, _>(format, || "request_format".into())
}

pub fn change(request: proto::UpdateCallRequest, tenant: &Tenant) -> Result<CallChange> {
    Ok(CallChange {
        update: Update {
            pins: pins(request.pins),
            facts: common::host_facts(request.facts, "facts")?,
            remove_facts: common::host_facts(request.remove_facts, "remove_facts")?.iter().map(FactName::of).collect(),
            field_patch: present(request.fields_json).map(field_patch).transpose()?,
            payment: request.payment,
            ..setup(request.instructions, request.tools)
        },
        identity: common::caller_of_call(request.caller, tenant)?,
        verified: request.caller_verified,
        consent: request.consent.map(common::consent).transpose()?,
        metadata: request.metadata,
    })
}

pub fn hangup(request: proto::EndCallRequest) -> Result<Hangup> {
    let last = Turn { messages: messages(request.messages)?, ..Turn::default() };
    Ok(Hangup { last, metadata: request.metadata, discard: request.discard })
}

fn field_patch(json: String) -> Result<serde_json::Value> {
    serde_json::from_str(&json).map_err(|error| {
        Error::invalid("fields_json", format!("is not JSON (line {}, column {})", error.line(), error.column()))
    })
}

fn field_schema(json: String) -> Result<Arc<FieldSchema>> {
    FieldSchema::parse(&json).map(Arc::new).map_err(|error| Error::invalid("fields_schema_json", error.to_string()))
}

fn time(time: pbjson_types::Timestamp) -> Result<jiff::Timestamp> {
    jiff::Timestamp::new(time.seconds, time.nanos).map_err(|_| Error::invalid("reference_time", "is out of range"))
}

fn setup(instructions: Option<String>, list: Option<proto::ToolList>) -> Update {
    Update {
        instructions: instructions.as_deref().map(Instruction::from_text),
        tools: list.map(|list| tools(list.tools)),
        ..Update::default()
    }
}

fn tools(tools: Vec<proto::Tool>) -> Arc<[Tool]> {
    tools
        .into_iter()
        .map(|tool| Tool { name: tool.name, description: tool.description, parameters: tool.parameters_json })
        .collect()
}

fn pins(pins: Vec<proto::Pin>) -> Vec<Pin> {
    pins.into_iter().map(|pin| Pin { name: pin.name, text: pin.text.into(), from_caller: pin.from_caller }).collect()
}

fn messages(messages: Vec<proto::Message>) -> Result<Messages> {
    messages.into_iter().enumerate().map(message).collect::<Result<_>>().map(Messages::Latest)
}

fn message((position, message): (usize, proto::Message)) -> Result<Message> {
    let field = |name: &str| format!("messages[{position}].{name}");
    let role = read_enum::<proto::Role, Role>(message.role, || field("role"))?;
    let id = |text: String| (!text.is_empty()).then(|| Arc::from(text));
    let call = |call: proto::ToolCall| ToolCall {
        id: call.id.into(),
        name: call.name.into(),
        arguments: call.arguments_json.into(),
    };
    let (delivery, text) = match message.heard_text {
        Some(heard) => (Delivery::CutShort, heard),
        None if message.interrupted => (Delivery::Interrupted, message.text),
        None => (Delivery::Whole, message.text),
    };
    Ok(Message {
        id: id(message.id),
        alternatives: message.alternatives.into(),
        keypad: message.keypad,
        secret: message.secret,
        delivery,
        tool_calls: message.tool_calls.into_iter().map(call).collect(),
        tool_call_id: id(message.tool_call_id),
        tool_status: read_enum::<proto::ActionStatus, _>(message.tool_status, || field("tool_status"))?,
        ..Message::new(role.ok_or_else(|| Error::invalid(field("role"), "is required"))?, text)
    })
}
