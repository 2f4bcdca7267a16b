//! Derives the signals of a message: what the platform may want to act on.

use std::cell::LazyCell;
use std::sync::Arc;

use thin_vec::ThinVec;

use super::tool_loop::ToolLoop;
use super::{Context, History};
use crate::call::{ActionStatus, Role, Signal, SignalKind};
use crate::speech::{self, Fact, Reading};

impl History {
    pub(super) fn signals(&self, index: usize, reading: &Reading, context: Context<'_>) -> ThinVec<Signal> {
        let mut signals: ThinVec<_> =
            reading.signals.iter().map(|signal| Signal::new(index, (*signal).into(), "")).collect();
        for ask in &reading.asks {
            let earlier = |fact: &&Arc<Fact>| fact.message.is_none_or(|at| at as usize <= index);
            let mut known = self.facts().chain(context.added_facts).filter(earlier);
            if known.any(|fact| answers(fact, ask)) {
                let subject = ask.label.as_deref().unwrap_or(ask.kind.into());
                signals.push(Signal::new(index, SignalKind::FactAskedAgain, subject));
            }
        }
        let stored = &self.messages[index];
        let tool_loop = LazyCell::new(|| ToolLoop::before(self, index, context.rules));
        for action in stored.actions.iter().map(|action| &self.actions[*action]) {
            let kind = match stored.message.role {
                Role::Tool => (action.status == ActionStatus::Failed).then_some(SignalKind::ToolFailed),
                _ => tool_loop.violation(&action.call.name, action.fingerprint(), context.rules),
            };
            signals.extend(kind.map(|kind| Signal::new(index, kind, &action.call.name)));
        }
        signals
    }
}

/// Whether `fact` already answers what the agent asks. A caller has only one name, but a second date or amount is a new
/// question, and so is an identifier with another label.
fn answers(fact: &Fact, ask: &speech::Ask) -> bool {
    use speech::Kind::{Address, BirthDate, Email, Iban, Identifier, Name, NationalId, Phone, Postcode};
    let same_label = || ask.label.is_some() && fact.label == ask.label;
    fact.kind == ask.kind
        && fact.stands()
        && !fact.uncertain
        && match ask.kind {
            Name | Phone | Email | Address | Postcode | Iban | NationalId | BirthDate => {
                ask.label.is_none() || same_label()
            }
            Identifier => same_label(),
            _ => false,
        }
}
