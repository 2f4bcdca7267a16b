//! A chat request that names a call is answered with as much of callmem as works, and is always masked.

use super::{Answer, Generation, Question, Relayed, call_apart};
use crate::call::{NAME_BYTES_MAX, PaymentMask, Warning};
use crate::chat;
use crate::config::{Agent, Tenant};
use crate::llm::Failure;
use crate::service::{Answered, Error, NewCall, Result, Service};

/// A chat request that names a call.
pub(crate) struct Completion<'a> {
    pub tenant: &'a Tenant,
    pub agent: &'a Agent,
    pub call_id: &'a str,
    /// The locale's tag. Empty for the agent's.
    pub locale: &'a str,
    /// The call to start if this is its first request, or why the request cannot start one.
    pub new_call: Result<NewCall>,
    pub relayed: Relayed,
    pub generation: Generation,
}

/// How much of callmem a request got. In every mode but the first it is masked as in a payment.
pub(crate) enum Mode {
    /// The call's own prompt.
    Managed(Box<Answered>),
    /// The prompt of a call that may not be as new as it looks: the store has not said.
    Blind(Box<Answered>),
    /// A prompt made from the request alone, because the call could not be had.
    Unstored(Error),
    /// The request itself, because no call could take it in.
    Passthrough(Error),
}

impl Service {
    /// Has the agent's model answer.
    pub(crate) async fn complete(&self, completion: Completion<'_>) -> (Mode, Result<Answer, Failure>) {
        let taken = self.take_completion(&completion).await;
        let Completion { agent, call_id, locale, relayed, generation, .. } = completion;
        if let Ok((Mode::Unstored(error), _)) | Err(error) = &taken {
            let call_id = call_id.get(..call_id.floor_char_boundary(NAME_BYTES_MAX));
            tracing::warn!(call_id, %error, "a turn is answered without the call's memory");
        }
        match taken {
            Ok((mode, question)) => (mode, question.ask().await),
            Err(error) => {
                let answer = async { self.relay(agent, masked(relayed, agent, locale).await?, generation).await };
                (Mode::Passthrough(error), answer.await)
            }
        }
    }

    async fn take_completion(&self, completion: &Completion<'_>) -> Result<(Mode, Question)> {
        let Completion { tenant, agent, call_id, locale, new_call, relayed, generation } = completion;
        let turn = chat::turn(&relayed.request).map_err(|invalid| Error::invalid(invalid.field, invalid.cause))?;
        let taken = match new_call {
            Ok(new) => self.take_chat(tenant, call_id, new, &turn, generation.clone()).await,
            Err(error) => Err(error.clone()),
        };
        Ok(match taken {
            Ok((answered, question)) if answered.outcome.warnings.contains(&Warning::Blind) => {
                (Mode::Blind(answered.into()), question)
            }
            Ok((answered, question)) => (Mode::Managed(answered.into()), question),
            Err(error) => (Mode::Unstored(error), self.take_chat_apart(agent, locale, turn, generation.clone())?),
        })
    }
}

/// The request may be as large as a body may be, so it is masked off the threads that serve turns.
async fn masked(Relayed { mut request, .. }: Relayed, agent: &Agent, locale: &str) -> Result<Relayed, Failure> {
    let mut mask = PaymentMask::new(call_apart(agent, locale).setting());
    let masking = tokio::task::spawn_blocking(move || {
        chat::mask(&mut request, &mut mask);
        Relayed { request, body: None }
    });
    masking.await.map_err(|_| Failure::Unroutable("the request could not be masked"))
}
