//! Answers a request even when its call cannot be used, by degrading step by step. Every step masks card data.

use super::answer::Answer;
use super::question::Question;
use super::relay::{Original, PassThrough};
use super::{Completions, Generation, temporary_call};
use crate::call::{Call, NAME_BYTES_MAX, PaymentMask, Warning};
use crate::config::{Agent, Tenant};
use crate::llm::Failure;
use crate::request::{Invalid, Request};
use crate::service::calls::NewCall;
use crate::service::lifecycle::AnsweredTurn;
use crate::service::{Error, Result};

/// A request that names a call.
pub(crate) struct Completion<'a> {
    pub tenant: &'a Tenant,
    pub agent: &'a Agent,
    pub call_id: &'a str,
    /// The locale's tag. If it is empty, the agent's locale applies.
    pub locale: &'a str,
    /// The call to start if this is its first request, or the reason why the request cannot start one.
    pub new_call: Result<NewCall>,
    /// The request. Only one that has an `original` may be unreadable.
    pub request: Result<Request, Invalid>,
    pub original: Option<Original>,
    pub generation: Generation,
}

/// What was sent to the model, from best to worst. Every mode but the first is masked as if the call were in a payment.
pub(crate) enum Mode {
    /// The call's own prompt.
    Managed(Box<AnsweredTurn>),
    /// The prompt of a call that looks new, when the store has not confirmed that it is.
    Blind(Box<AnsweredTurn>),
    /// A prompt built from the request alone, because the call could not be loaded or refused the turn.
    Unstored(Error),
    /// The request itself, because no prompt could be built from it.
    Passthrough(Error),
}

impl Completions {
    /// Fails only if the request continues from a reply. It then lacks the history that every lower mode needs.
    pub(crate) async fn complete(&self, completion: Completion<'_>) -> Result<(Mode, Result<Answer, Failure>)> {
        let prepared = self.prepare_best_prompt(&completion).await;
        let Completion { agent, call_id, locale, request, original, generation, .. } = completion;
        if let Ok((Mode::Unstored(error), _)) | Err(error) = &prepared {
            if request.as_ref().is_ok_and(|request| request.previous.is_some()) {
                return Err(error.clone());
            }
            let call_id = call_id.get(..call_id.floor_char_boundary(NAME_BYTES_MAX));
            if crate::telemetry::may_log_failure() {
                tracing::warn!(call_id, %error, "a turn is answered without the call's memory");
            }
        }
        let error = match prepared {
            Ok((mode, question)) => return Ok((mode, question.ask().await)),
            Err(error) => error,
        };
        // The request can be large, so it is masked off the threads that serve turns.
        let mut mask = PaymentMask::new(temporary_call(agent, locale).setting());
        let answer =
            match tokio::task::spawn_blocking(move || PassThrough::new(request, original).masked(&mut mask)).await {
                Ok(masked) => self.relay(agent, masked, generation).await,
                Err(_) => Err(Failure::Unroutable("the request could not be masked")),
            };
        Ok((Mode::Passthrough(error), answer))
    }

    async fn prepare_best_prompt(&self, completion: &Completion<'_>) -> Result<(Mode, Question)> {
        let Completion { tenant, agent, call_id, locale, new_call, request, generation, .. } = completion;
        let request = request.as_ref().map_err(|invalid| Error::invalid(&invalid.field, invalid.cause))?;
        let turn = |call: &Call| request.to_turn(call.instructions());
        let prepared = match new_call {
            Ok(new) => {
                self.prepare_chat(tenant, call_id, new, turn, request.reply_id.clone(), generation.clone()).await
            }
            Err(error) => Err(error.clone()),
        };
        Ok(match prepared {
            Ok((answered, question)) if answered.outcome.warnings.contains(&Warning::Blind) => {
                (Mode::Blind(answered.into()), question)
            }
            Ok((answered, question)) => (Mode::Managed(answered.into()), question),
            Err(error) if request.previous.is_some() => return Err(error),
            Err(error) => {
                let turn = request.to_turn(std::iter::empty());
                (Mode::Unstored(error), self.prepare_unstored_chat(agent, locale, turn, generation.clone())?)
            }
        })
    }
}
