//! Reads OpenAI chat messages and tools, as recorded calls and the clients of the proxy have them.

pub(crate) mod message;
pub(crate) mod relayed;

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::call::Turn;
use crate::llm::Options;
use crate::prompt::{Prompt, Tool};
use crate::request::Request;
pub use crate::request::{Entry, Invalid};
use message::ChatMessage;

/// Reads a chat request as a turn: its instructions, its tools, its history, and the text retrieved for it.
pub fn turn(request: &Map<String, Value>) -> Result<Turn, Invalid> {
    Ok(read(request)?.to_turn(std::iter::empty()))
}

/// Reads a chat request as a prompt, unchanged except that each tool result is moved next to its call.
pub fn prompt(request: &Map<String, Value>) -> Result<Prompt, Invalid> {
    Ok(read(request)?.to_prompt())
}

fn read(request: &Map<String, Value>) -> Result<Request, Invalid> {
    let list = |field: &str| request.get(field).and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    Ok(Request { entries: messages(list("messages"))?, tools: functions(list("tools"))?, ..Request::default() })
}

/// Reads the `messages` of a request. Unknown keys are ignored.
pub fn messages(messages: &[Value]) -> Result<Vec<Entry>, Invalid> {
    message::entries(messages.iter().map(ChatMessage::of).collect(), &mut Options::default())
}

/// Reads the `tools` of a request.
pub fn tools(tools: &[Value]) -> Result<Arc<[Tool]>, Invalid> {
    read_tools(tools, |_| true)
}

/// The same, without those that the provider runs itself.
pub(crate) fn functions(tools: &[Value]) -> Result<Arc<[Tool]>, Invalid> {
    read_tools(tools, |tool| tool["type"].as_str().is_none_or(|kind| kind == "function"))
}

fn read_tools(tools: &[Value], accepts: fn(&Value) -> bool) -> Result<Arc<[Tool]>, Invalid> {
    let read = |(position, tool): (usize, &Value)| {
        let function = tool.get("function").unwrap_or(tool);
        let name = function["name"].as_str();
        Ok(Tool {
            name: name
                .ok_or_else(|| Invalid { field: format!("tools[{position}].function.name"), cause: "is required" })?
                .to_owned(),
            description: function["description"].as_str().unwrap_or_default().to_owned(),
            parameters: json_text(&function["parameters"]),
        })
    };
    tools.iter().enumerate().filter(|(_, tool)| accepts(tool)).map(read).collect()
}

fn json_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        value => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(message: Value) -> Result<Entry, String> {
        messages(&[message]).map(|mut entries| entries.remove(0)).map_err(|error| error.to_string())
    }

    #[test]
    fn content_given_as_parts_reads_like_a_string() {
        let parts = json!([{"type": "text", "text": "Be brief."}, {"type": "text", "text": "Be kind."}]);
        assert_eq!(
            read(json!({"role": "developer", "content": parts})),
            read(json!({"role": "Developer ", "content": "Be brief.\nBe kind."}))
        );
    }

    #[test]
    fn wrapped_text_is_retrieved_and_not_history() {
        let entry =
            read(json!({"role": "user", "content": "<callmem:context>Open 9-5</callmem:context> When?"})).unwrap();
        assert_eq!((&*entry.message.unwrap().text, &*entry.retrieved[0]), ("When?", "Open 9-5"));
        assert_eq!(
            read(json!({"role": "system", "content": "<callmem:context>x</callmem:context>"})).unwrap().message,
            None
        );
    }

    #[test]
    fn keypad_input_is_recognised() {
        let message = read(json!({"role": "user", "content": "DTMF: 1234#"})).unwrap().message.unwrap();
        assert_eq!((&*message.text, message.keypad), ("1234#", true));
    }

    #[test]
    fn what_cannot_be_read_is_named() {
        assert!(read(json!({"role": "robot"})).unwrap_err().starts_with("messages[0].role: "));
        let unknown = json!({"role": "user", "content": [{"type": "hologram"}]});
        assert!(read(unknown).unwrap_err().starts_with("messages[0].content: "));
    }
}
