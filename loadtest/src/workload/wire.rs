//! A script's turns as gRPC requests and as OpenAI chat requests.

use std::ops::Range;

use callmem::call::{Message, Role};
use callmem::prompt::{Tool, ToolCall};
use callmem::proto;
use serde_json::{Value, json};

use super::Script;

impl Script {
    pub fn start_request(&self, call_id: String, caller: proto::Caller) -> proto::StartCallRequest {
        let tool = |tool: &Tool| proto::Tool {
            name: tool.name.clone(),
            description: tool.description.clone(),
            parameters_json: tool.parameters.clone(),
        };
        proto::StartCallRequest {
            call_id,
            locale: self.locale.clone(),
            instructions: self.instructions.clone(),
            tools: self.tools.iter().map(tool).collect(),
            caller: Some(caller),
            ..Default::default()
        }
    }

    /// One request with the messages of all these turns, and the retrieved text of the last.
    pub fn turn_request(&self, call_id: String, turns: Range<usize>) -> proto::AddTurnRequest {
        let turns = &self.turns[turns];
        proto::AddTurnRequest {
            call_id,
            messages: turns.iter().flat_map(|turn| &turn.messages).map(grpc_message).collect(),
            context: turns.last().iter().flat_map(|turn| &turn.retrieved).map(|text| text.to_string()).collect(),
            ..Default::default()
        }
    }

    /// The whole history up to a turn, as a client of the proxy sends it.
    pub fn chat_request(&self, turn: usize) -> Value {
        let mut messages = vec![json!({"role": "system", "content": self.instructions})];
        messages.extend(self.turns[..=turn].iter().flat_map(|turn| &turn.messages).map(chat_message));
        let context = |text| json!({"role": "system", "content": format!("<callmem:context>{text}</callmem:context>")});
        let last = messages.len() - 1;
        messages.splice(last..last, self.turns[turn].retrieved.iter().map(context));
        let tool = |tool: &Tool| {
            let parameters: Value = serde_json::from_str(&tool.parameters).unwrap_or_default();
            let function = json!({"name": tool.name, "description": tool.description, "parameters": parameters});
            json!({"type": "function", "function": function})
        };
        let tools: Vec<_> = self.tools.iter().map(tool).collect();
        json!({"model": "stand-in", "stream": true, "messages": messages, "tools": tools})
    }
}

pub fn chat_message(message: &Message) -> Value {
    let call = |call: &ToolCall| {
        let function = json!({"name": call.name, "arguments": call.arguments});
        json!({"index": 0, "id": call.id, "type": "function", "function": function})
    };
    match message.role {
        Role::Tool => json!({"role": "tool", "tool_call_id": message.tool_call_id, "content": message.text}),
        Role::Caller => json!({"role": "user", "content": message.text}),
        _ if message.tool_calls.is_empty() => json!({"role": "assistant", "content": message.text}),
        _ => json!({"role": "assistant", "tool_calls": message.tool_calls.iter().map(call).collect::<Vec<_>>()}),
    }
}

fn grpc_message(message: &Message) -> proto::Message {
    let call = |call: &ToolCall| proto::ToolCall {
        id: call.id.to_string(),
        name: call.name.to_string(),
        arguments_json: call.arguments.to_string(),
    };
    let role = match message.role {
        Role::Tool => proto::Role::Tool,
        Role::Caller => proto::Role::Caller,
        _ => proto::Role::Agent,
    };
    proto::Message {
        id: message.id.as_deref().unwrap_or_default().to_owned(),
        role: role.into(),
        text: message.text.to_string(),
        tool_calls: message.tool_calls.iter().map(call).collect(),
        tool_call_id: message.tool_call_id.as_deref().unwrap_or_default().to_owned(),
        ..Default::default()
    }
}
