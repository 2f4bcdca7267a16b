//! Tools as the Responses and Messages APIs declare them.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::refusal::Refusal;
use crate::llm::Options;
use crate::prompt::Tool;

#[derive(Deserialize)]
pub struct Declaration {
    #[serde(rename = "type")]
    kind: Option<String>,
    name: Option<String>,
    description: Option<String>,
    #[serde(alias = "input_schema")]
    parameters: Option<Value>,
    strict: Option<bool>,
}

/// Reads the tools, and notes the strict ones in `options`. `function_type` is the protocol's word for a function.
pub fn read(
    tools: Option<Vec<Declaration>>,
    function_type: &str,
    options: &mut Options,
) -> Result<Arc<[Tool]>, Refusal> {
    let read = |(position, tool): (usize, Declaration)| {
        let invalid = |field: &str, cause: &str| Refusal::invalid(format!("tools[{position}].{field}"), cause);
        if tool.kind.is_some_and(|kind| kind != function_type) {
            return Err(invalid("type", "must be a tool that the client runs, and not one of the provider's own"));
        }
        let name = tool.name.ok_or_else(|| invalid("name", "is required"))?;
        options.strict_tools.extend((tool.strict == Some(true)).then(|| name.clone()));
        let parameters = tool.parameters.map(|schema| schema.to_string()).unwrap_or_default();
        Ok(Tool { name, description: tool.description.unwrap_or_default(), parameters })
    };
    tools.into_iter().flatten().enumerate().map(read).collect()
}
