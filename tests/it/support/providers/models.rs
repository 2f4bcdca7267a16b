//! What particular models refuse, beyond the rules of their API. Errors are worded as reports of the real ones are.

use callmem::llm::Api;
use serde_json::Value;

use super::rules::{GEMINI_SIGNATURE, Verdict, list, need, text};

/// A deployment's name says nothing of its model, so the part of `name` that counts may be anywhere in it.
pub fn validate(api: Api, name: &str, body: &Value) -> Verdict {
    match api {
        Api::Openai if name.contains("gpt-5") => gpt_5(name, body),
        Api::Openai if name.contains("gpt-4") => {
            need(body["reasoning_effort"].is_null(), "Unrecognized request argument supplied: reasoning_effort")
        }
        Api::Openai if name.contains("gemma") => strict_template(body),
        Api::Openai => reasoning_given_back(name, body),
        Api::Anthropic => claude(name, body),
        Api::Mistral => need(is_one_of(&body["reasoning_effort"], "none high"), "reasoning_effort is not supported"),
        Api::Gemini => {
            let config = &body["generationConfig"]["thinkingConfig"];
            let levels = if name.contains("flash-lite") { "MINIMAL LOW MEDIUM HIGH" } else { "LOW MEDIUM HIGH" };
            let unused = if name.contains("2.5") { "thinkingLevel" } else { "thinkingBudget" };
            need(
                config[unused].is_null() && is_one_of(&config["thinkingLevel"], levels),
                "Thinking level is not supported",
            )
        }
    }
}

fn is_one_of(value: &Value, words: &str) -> bool {
    value.is_null() || words.split(' ').any(|word| value == word)
}

fn gpt_5(name: &str, body: &Value) -> Verdict {
    let (effort, is_first) = (&body["reasoning_effort"], !name.contains("gpt-5."));
    need(
        body["max_tokens"].is_null(),
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    )?;
    need(
        is_one_of(effort, if is_first { "minimal low medium high" } else { "none low medium high xhigh" }),
        "Unsupported value: 'reasoning_effort' does not support that value with this model.",
    )?;
    need(
        body["temperature"].is_null() || (name.contains("5.4") && is_one_of(effort, "none")),
        "Unsupported value: 'temperature' does not support 0.2 with this model.",
    )?;
    need(
        is_first || body["tools"].is_null() || effort == "none",
        "Function tools with reasoning_effort are not supported in /v1/chat/completions.",
    )
}

fn claude(name: &str, body: &Value) -> Verdict {
    let thinking = &body["thinking"]["type"];
    let always_thinks = name.contains("sonnet-5-5");
    let accepted = if always_thinks { "between_tools adaptive" } else { "disabled adaptive enabled" };
    need(is_one_of(thinking, accepted), "thinking.type: is not supported for this model")?;
    need(is_one_of(&body["output_config"]["effort"], "low medium high xhigh max"), "output_config.effort: is invalid")?;
    need(
        is_one_of(&body["tool_choice"]["type"], "auto none") || (!always_thinks && is_one_of(thinking, "disabled")),
        r#"tool_choice: type "tool" and "any" are not supported for this model."#,
    )?;
    let is_loose = |tool: &Value| tool["strict"] != true || !tool["input_schema"].to_string().contains("minimum");
    need(list(&body["tools"]).iter().all(is_loose), "tools.0.custom: property 'minimum' is not supported")
}

/// The strictest of the templates of Gemma, Mistral and Qwen. Tool calls and results do not count as turns.
fn strict_template(body: &Value) -> Verdict {
    let messages = list(&body["messages"]);
    let turns = &messages[usize::from(messages[0]["role"] == "system")..];
    need(turns.iter().all(|turn| turn["role"] != "system"), "System message must be at the beginning.")?;
    let spoken = turns.iter().filter(|turn| turn["role"] != "tool" && turn["tool_calls"].is_null());
    need(
        spoken.zip(["user", "assistant"].iter().cycle()).all(|(turn, role)| turn["role"] == *role),
        "Conversation roles must alternate user/assistant/user/assistant/...",
    )
}

fn reasoning_given_back(name: &str, body: &Value) -> Verdict {
    for message in list(&body["messages"]).iter().filter(|message| message["tool_calls"].is_array()) {
        let signature = &message["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
        need(
            !name.contains("gemini")
                || [GEMINI_SIGNATURE, "skip_thought_signature_validator"].contains(&text(signature)),
            "Function call is missing a thought_signature",
        )?;
        need(
            !name.contains("deepseek") || !text(&message["reasoning_content"]).is_empty(),
            "Missing `reasoning_content`",
        )?;
    }
    Ok(())
}
