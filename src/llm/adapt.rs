//! Adapts a request to what one model accepts.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::options::{Fields, fill_in, set};
use super::{Api, Effort, Model, Options, ToolChoice};
use crate::prompt::{Layer, Message, Prompt, Role};

impl Options {
    /// These options, adapted to what `model` accepts.
    pub fn for_model(&self, model: &Model, api: Api) -> Self {
        self.adapted(model, api, !self.openai_tools.is_empty())
    }

    fn adapted(&self, model: &Model, api: Api, has_tools: bool) -> Self {
        let protocol = api.protocol();
        let effort = model.effort_for(self.effort, api, has_tools);
        let thinks = effort > Some(Effort::None);
        // A compatible server whose model is not known may well take both.
        let is_known = model.reasoning_efforts.is_some() || protocol.efforts.is_some();
        let sampling = model.sampling.unwrap_or(protocol.takes_sampling)
            && (protocol.samples_while_thinking || !(thinks && is_known));
        let can_force = model.forced_tool_choice != Some(false) && (protocol.forces_while_thinking || !thinks);
        let mut adapted = Self {
            model: model.name_for(&self.model).to_owned(),
            temperature: self.temperature.filter(|_| sampling),
            top_p: self.top_p.filter(|_| sampling),
            effort,
            strict_template: model.strict_template == Some(true),
            required_reasoning: model.required_reasoning,
            cache_breakpoints: model.cache_breakpoints,
            model_fields: model.request_fields.clone(),
            ..self.clone()
        };
        if !can_force && matches!(self.tool_choice, Some(ToolChoice::Required | ToolChoice::Named(_))) {
            adapted.tool_choice = Some(ToolChoice::Auto);
        }
        if model.legacy_max_tokens == Some(false) {
            adapted.openai_fields.shift_remove("max_tokens");
        }
        if model.strict_tools == Some(false) {
            adapted.strict_tools.clear();
        }
        adapted
    }
}

/// The prompt and the options to send to `model`. A model that cannot be forced to call a tool is told to.
pub(super) fn request<'a>(
    prompt: &'a Prompt,
    options: &Options,
    model: &Model,
    api: Api,
) -> (Cow<'a, Prompt>, Options) {
    let adapted = options.adapted(model, api, !prompt.tools.is_empty());
    let mut prompt = Cow::Borrowed(prompt);
    if adapted.tool_choice != options.tool_choice && !prompt.tools.is_empty() {
        let is_named = |name: &str| matches!(&options.tool_choice, Some(ToolChoice::Named(named)) if named == name);
        let order = match prompt.tools.iter().find(|tool| is_named(&tool.name)) {
            Some(tool) => format!("Call the tool {} now.", tool.name),
            None => "Call one of your tools now.".to_owned(),
        };
        prompt.to_mut().messages.push(Arc::new(Message::text(Role::System, Layer::Turn, order)));
    }
    (prompt, adapted)
}

impl Model {
    /// The name to send to the provider, given the one in the client's request.
    pub(super) fn name_for<'a>(&'a self, requested: &'a str) -> &'a str {
        if self.upstream_name.is_empty() { requested } else { &self.upstream_name }
    }

    /// The effort to ask for: the nearest to `asked` that the model accepts. A caller is waiting, so by default it is
    /// the least.
    fn effort_for(&self, asked: Option<Effort>, api: Api, has_tools: bool) -> Option<Effort> {
        if has_tools && self.reasoning_with_tools == Some(false) {
            return Some(Effort::None);
        }
        let protocol = api.protocol();
        let is_set = |path: &&[&str]| {
            let top = path.first().and_then(|name| self.request_fields.get(*name));
            path.iter().skip(1).fold(top, |value, name| value?.get(name)).is_some()
        };
        let configured = self.request_fields.get("reasoning_effort").and_then(|word| Effort::deserialize(word).ok());
        // Any other form of the operator's setting could not be merged with ours.
        if configured.is_none() && protocol.effort_paths.iter().any(is_set) {
            return asked.filter(|_| api == Api::Openai);
        }
        let Some(asked) = asked else {
            return configured.or_else(|| self.reasoning_efforts.as_ref()?.iter().copied().min());
        };
        let Some(accepted) = self.reasoning_efforts.as_deref().or(protocol.efforts) else { return Some(asked) };
        let accepted = accepted.iter().copied();
        accepted.clone().filter(|effort| *effort <= asked).max().or(accepted.min())
    }

    /// Sets this model's name and request fields in an OpenAI request, and changes the fields that the model would
    /// refuse. Returns whether that may have changed the request.
    pub fn impose_on(&self, request: &mut Fields) -> bool {
        let renames =
            !self.upstream_name.is_empty() && request.get("model").is_none_or(|it| *it != *self.upstream_name);
        let is_adapted = self.adapt_fields(request);
        let mut body = Value::Object(std::mem::take(request));
        set(&mut body, "model", renames.then_some(self.upstream_name.as_str()));
        fill_in(&mut body, &self.request_fields);
        *request = body.as_object_mut().map(std::mem::take).unwrap_or_default();
        renames || is_adapted || !self.request_fields.is_empty()
    }

    fn adapt_fields(&self, request: &mut Fields) -> bool {
        const ADAPTED: [&str; 6] =
            ["max_tokens", "max_completion_tokens", "temperature", "top_p", "reasoning_effort", "tool_choice"];
        let fields = ADAPTED.iter().filter_map(|name| Some(((*name).to_owned(), request.get(*name)?.clone())));
        let Ok(given) = Options::from_fields(fields.collect()) else { return false };
        let has_tools = request.get("tools").and_then(Value::as_array).is_some_and(|tools| !tools.is_empty());
        let adapted = given.adapted(self, Api::Openai, has_tools);
        let renames_limit = given.openai_fields != adapted.openai_fields;
        let changes = [
            ("max_tokens", renames_limit, None),
            ("max_completion_tokens", renames_limit, adapted.max_tokens.map(Value::from)),
            ("temperature", given.temperature != adapted.temperature, None),
            ("top_p", given.top_p != adapted.top_p, None),
            ("reasoning_effort", given.effort != adapted.effort, adapted.effort.map(|effort| effort.word().into())),
            ("tool_choice", given.tool_choice != adapted.tool_choice, Some("auto".into())),
        ];
        let mut is_changed = false;
        for (name, _, value) in changes.into_iter().filter(|(_, differs, _)| *differs) {
            request.shift_remove(name);
            request.extend(value.map(|value| (name.to_owned(), value)));
            is_changed = true;
        }
        is_changed
    }
}
