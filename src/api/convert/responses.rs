//! The responses of `CallService`.

use super::{count, number, timestamp};
use crate::call::{self, Action, CutCause, Outcome, SignalKind, Step, Tokens, Warning};
use crate::llm::{self, Api};
use crate::profile::{self, Disclosure};
use crate::prompt::{self, Layer, Prompt};
use crate::proto;
use crate::service::{AnsweredTurn, CallStatus, CallView, HistoryLoss};
use crate::store::CallState;
use crate::summary::Summary;

same_variants!(Layer => proto::Layer: Instructions, Profile, Summary, History, Memory, Recalled, Retrieved, Turn);
same_variants!(CutCause => proto::CutCause: Overflow, Budget, Courtesy);
same_variants!(Step => proto::CompactionStep: NotNeeded, Deferred, Started, Running, Applied, Forced, Futile);
same_variants!(SignalKind => proto::SignalKind: WantsHuman, Frustrated, RefusesMemory, FactAskedAgain, ToolRepeated,
    TooManySteps, NeedsConfirmation, ToolFailed, RequestsErasure);
same_variants!(Warning => proto::WarningKind: UnsupportedLocale, WindowTooSmall, Blind);
same_variants!(CallState => proto::CallState: Live, Ended, Idle, Erased);

pub fn started(call_id: String, status: CallStatus) -> proto::StartCallResponse {
    let notice = profile::notice(&status.agent.privacy, &status.locale);
    let (notice, notice_version) = notice.map(|notice| (notice.text, notice.version)).unwrap_or_default();
    let unsupported = (!status.locale.is_supported()).then_some(Warning::UnsupportedLocale);
    let memory_tools = status.agent.memory_tools.then(|| call::memory_tools(&status.locale));
    proto::StartCallResponse {
        call_id,
        memory_tools: memory_tools.iter().flatten().map(Into::into).collect(),
        notice,
        notice_version,
        warnings: warnings(unsupported.as_slice(), &status),
        durable: Some(status.durable),
        recognition: Some(recognition(status)),
    }
}

pub fn turn(answered: AnsweredTurn, format: Option<Api>) -> proto::AddTurnResponse {
    turn_after(None, answered, format)
}

/// The same, without what the prompt repeats of the `previous` one.
pub fn turn_after(
    previous: Option<&Prompt>,
    AnsweredTurn { outcome, signal_ids, standing: status }: AnsweredTurn,
    format: Option<Api>,
) -> proto::AddTurnResponse {
    let signal = |(signal, id): (&call::Signal, Option<std::sync::Arc<str>>)| proto::Signal {
        kind: number::<proto::SignalKind>(signal.kind),
        subject: signal.subject.clone(),
        message_index: count(signal.message),
        message_id: id.as_deref().unwrap_or_default().to_owned(),
    };
    let cut = |cut: &call::Cut| proto::Cut {
        layer: number::<proto::Layer>(cut.layer),
        cause: number::<proto::CutCause>(cut.cause),
        tokens: cut.tokens,
    };
    proto::AddTurnResponse {
        prompt: Some(prompt_after(previous, &outcome.prompt)),
        durable: Some(status.durable),
        tokens: Some(outcome.tokens.into()),
        fill: outcome.fill,
        cuts: outcome.cuts.iter().map(cut).collect(),
        compaction: Some(proto::Compaction {
            step: number::<proto::CompactionStep>(outcome.compaction.step),
            fill_before: outcome.compaction.fill_before,
            evicted_message_count: count(outcome.compaction.evicted),
            stubbed_result_count: count(outcome.compaction.stubbed),
            sensitivity: number::<proto::Sensitivity>(outcome.sensitivity.level),
            sensitivity_cause: outcome.sensitivity.cause.to_owned(),
        }),
        signals: outcome.signals.iter().zip(signal_ids).map(signal).collect(),
        warnings: warnings(&outcome.warnings, &status),
        courtesy: outcome.courtesy,
        disclosure: disclosure(status.recognised.disclosure),
        request_json: format.map(|api| request_json(api, &outcome, &status)).unwrap_or_default(),
    }
}

fn request_json(api: Api, outcome: &Outcome, status: &CallStatus) -> String {
    let options = llm::Options { max_tokens: Some(outcome.tokens.reply), ..llm::Options::default() };
    let options = status.agent.models.first().map(|model| options.for_model(model, api)).unwrap_or(options);
    llm::render(api, &outcome.prompt, &options).to_string()
}

pub fn recognition(status: CallStatus) -> proto::Recognition {
    proto::Recognition {
        disclosure: disclosure(status.recognised.disclosure),
        profile_id: status.recognised.profile_id.unwrap_or_default(),
        lines: status.profile_lines,
    }
}

pub fn call(call_id: &str, view: CallView, show_superseded: bool) -> proto::Call {
    let (call, caller, status, started_at) = match view {
        CallView::Live { call, party: caller, standing: status, started_at } => (call, caller, status, started_at),
        CallView::Over(row) => {
            return proto::Call {
                call_id: row.call_id,
                agent: row.agent,
                locale: row.locale,
                state: number::<proto::CallState>(row.state),
                start_time: Some(timestamp(row.started_at)),
                ..proto::Call::default()
            };
        }
    };
    let pin = |pin: &call::Pin| proto::Pin {
        name: pin.name.clone(),
        text: pin.text.to_string(),
        from_caller: pin.from_caller,
    };
    let facts = call.all_facts().filter(|fact| show_superseded || fact.stands());
    proto::Call {
        call_id: call_id.to_owned(),
        agent: status.agent.name.clone(),
        locale: status.locale.tag().to_owned(),
        state: number::<proto::CallState>(if status.loss == Some(HistoryLoss::Erased) {
            CallState::Erased
        } else {
            CallState::Live
        }),
        start_time: Some(timestamp(started_at)),
        facts: facts.map(|fact| fact.as_ref().clone().into()).collect(),
        fields_json: call.field_schema().map(|_| call.fields_json().to_string()).unwrap_or_default(),
        field_sources: (call.fields().into_iter())
            .map(|field| super::common::field_source(field.path, field.source, field.message))
            .collect(),
        actions: call.actions().map(Into::into).collect(),
        pins: call.pins().map(pin).collect(),
        brief: Some(call.brief().into()),
        recognition: Some(recognition(status)),
        consent: Some(caller.consent.into()),
        payment: call.in_payment(),
        message_count: count(call.messages().len()),
        compaction_count: call.compaction_count(),
        usage: call
            .messages()
            .filter_map(|message| message.usage.as_deref().copied())
            .reduce(prompt::Usage::plus)
            .map(Into::into),
        metadata: caller.metadata,
    }
}

fn disclosure(disclosure: Disclosure) -> i32 {
    i32::from(match disclosure {
        Disclosure::Nothing => proto::Disclosure::None,
        Disclosure::Number => proto::Disclosure::Number,
        Disclosure::Greeting => proto::Disclosure::Greeting,
        Disclosure::Full => proto::Disclosure::Full,
    })
}

fn warnings(warnings: &[Warning], status: &CallStatus) -> Vec<proto::Warning> {
    let of_loss = status.loss.map(|loss| match loss {
        HistoryLoss::TimedOut => (
            proto::WarningKind::Resumed,
            "the call timed out and lost its history; its instructions, tools, pins, caller and payment mode still hold",
        ),
        HistoryLoss::Erased => {
            (proto::WarningKind::Erased, "the caller was erased: the call lost its memory and its pins, and nothing more is stored")
        }
    });
    let all = warnings.iter().map(|warning| (proto::WarningKind::from(*warning), warning.to_string()));
    let all = all.chain(of_loss.map(|(kind, message)| (kind, message.to_owned())));
    all.map(|(kind, message)| proto::Warning { kind: kind.into(), message }).collect()
}

/// Warns that the caller's number cannot be parsed. The call continues, but the number identifies nobody.
pub fn unreadable_phone(caller: &proto::Caller, tenant: &crate::config::Tenant) -> Option<proto::Warning> {
    crate::profile::Identity::is_unreadable(&caller.phone, &tenant.region).then(|| proto::Warning {
        kind: proto::WarningKind::UnreadablePhone.into(),
        message: format!(
            "caller.phone is neither international nor a number of {} (tenants.{}.region), and identifies nobody",
            tenant.region, tenant.name
        ),
    })
}

fn prompt_after(previous: Option<&Prompt>, prompt: &Prompt) -> proto::Prompt {
    let earlier = previous.iter().flat_map(|previous| &previous.messages);
    let repeated = earlier.zip(&prompt.messages).take_while(|(earlier, message)| earlier == message).count();
    let repeats_tools = previous.is_some_and(|previous| previous.tools == prompt.tools);
    proto::Prompt {
        messages: prompt.messages[repeated..].iter().map(|message| message.as_ref().into()).collect(),
        tools: if repeats_tools { Vec::new() } else { prompt.tools.iter().map(Into::into).collect() },
        stable_message_count: count(prompt.stable_len),
        repeated_message_count: count(repeated),
        repeats_tools,
    }
}

impl From<&Prompt> for proto::Prompt {
    fn from(prompt: &Prompt) -> Self {
        prompt_after(None, prompt)
    }
}

impl From<&prompt::Tool> for proto::Tool {
    fn from(tool: &prompt::Tool) -> Self {
        Self {
            name: tool.name.clone(),
            description: tool.description.clone(),
            parameters_json: tool.parameters.clone(),
        }
    }
}

impl From<&prompt::Message> for proto::PromptMessage {
    fn from(message: &prompt::Message) -> Self {
        let role = match message.role {
            prompt::Role::System => proto::Role::System,
            prompt::Role::Developer => proto::Role::Developer,
            prompt::Role::User => proto::Role::Caller,
            prompt::Role::Assistant => proto::Role::Agent,
            prompt::Role::Tool => proto::Role::Tool,
        };
        let part = |(layer, text): (prompt::Layer, &str)| proto::PromptPart {
            layer: number::<proto::Layer>(layer),
            text: text.to_owned(),
        };
        Self {
            role: role.into(),
            text: message.text.to_string(),
            tool_calls: message.tool_calls.iter().map(Into::into).collect(),
            tool_call_id: message.tool_call_id.as_deref().unwrap_or_default().to_owned(),
            failed: message.failed,
            layer: number::<proto::Layer>(message.layer),
            parts: if message.parts.is_empty() {
                Vec::new()
            } else {
                message.sections().into_iter().map(part).collect()
            },
        }
    }
}

impl From<&prompt::ToolCall> for proto::ToolCall {
    fn from(call: &prompt::ToolCall) -> Self {
        Self { id: call.id.to_string(), name: call.name.to_string(), arguments_json: call.arguments.to_string() }
    }
}

impl From<Tokens> for proto::TokenCounts {
    fn from(tokens: Tokens) -> Self {
        let Tokens {
            tools,
            instructions,
            profile,
            summary,
            history,
            memory,
            recalled,
            retrieved,
            turn,
            reply,
            window,
            unmanaged,
        } = tokens;
        Self {
            total: tokens.total(),
            tools,
            instructions,
            profile,
            summary,
            history,
            memory,
            recalled,
            retrieved,
            turn,
            reply,
            window,
            unmanaged,
        }
    }
}

impl From<&Action> for proto::Action {
    fn from(action: &Action) -> Self {
        Self {
            tool_call_id: action.call.id.to_string(),
            name: action.call.name.to_string(),
            status: number::<proto::ActionStatus>(action.status),
            took_json: action.took().to_string(),
            returned_json: action.returned().to_string(),
            message_index: count(action.message),
        }
    }
}

impl From<Summary> for proto::Summary {
    fn from(summary: Summary) -> Self {
        let Summary { reason, information, actions, decisions, commitments, open_questions, status } = summary;
        Self { reason, information, actions, decisions, commitments, open_questions, status }
    }
}
