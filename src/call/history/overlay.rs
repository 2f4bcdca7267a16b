//! Applies a call's edits on top of the facts and fields that the rules found, which stay unchanged underneath.

use std::sync::Arc;

use crate::call::edit::{Edit, EditOp, RetireCause};
use crate::speech::{Fact, Kind, Owner, Source, Status};

/// The edits in force, oldest first, and the facts as they leave them.
#[derive(Debug, Clone, Default)]
pub struct Overlay {
    edits: Vec<Arc<Edit>>,
    /// The facts that `edited` was made from. `None` if the edits have changed since.
    base: Option<Vec<Arc<Fact>>>,
    edited: Vec<Arc<Fact>>,
}

impl Overlay {
    pub fn edits(&self) -> &[Arc<Edit>] {
        &self.edits
    }

    /// The edited facts as of the last [`Self::refresh`]. `None` if there are no edits.
    pub fn facts(&self) -> Option<&[Arc<Fact>]> {
        (!self.edits.is_empty()).then_some(&self.edited)
    }

    pub fn add(&mut self, edit: Arc<Edit>) {
        // A platform may set the same field on every turn, which must not make the list grow.
        self.retain(|old| !is_overwritten(old, &edit));
        self.edits.push(edit);
        self.base = None;
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Edit) -> bool) {
        let count = self.edits.len();
        self.edits.retain(|edit| keep(edit));
        self.base.take_if(|_| self.edits.len() < count);
    }

    /// Applies the edits to these facts, unless nothing has changed. An unchanged fact keeps its `Arc`.
    pub fn refresh<'a>(&mut self, heard: impl Iterator<Item = &'a Arc<Fact>> + Clone) {
        let is_current = |base: &Vec<_>| base.iter().map(Arc::as_ptr).eq(heard.clone().map(Arc::as_ptr));
        if self.edits.is_empty() || self.base.as_ref().is_some_and(is_current) {
            return;
        }
        let base: Vec<_> = heard.cloned().collect();
        let mut rows: Vec<_> = base.iter().cloned().map(Row::new).collect();
        self.edits.iter().for_each(|edit| apply(edit, &mut rows));
        let reuse = |fact: Arc<Fact>| match Arc::strong_count(&fact) {
            1 => self.edited.iter().find(|old| **old == fact).cloned().unwrap_or(fact),
            _ => fact,
        };
        self.edited = rows.into_iter().filter_map(Row::into_fact).map(reuse).collect();
        self.base = Some(base);
    }
}

fn is_overwritten(old: &Edit, new: &Edit) -> bool {
    let same_subject = match (&old.op, &new.op) {
        (EditOp::SetField { path: old, .. }, EditOp::SetField { path: new, .. }) => old == new,
        (old @ EditOp::Retire { .. }, new) => old == new,
        _ => false,
    };
    same_subject && (old.author, old.cites) == (new.author, new.cites)
}

struct Row {
    fact: Arc<Fact>,
    retired: Option<RetireCause>,
}

impl Row {
    fn new(fact: Arc<Fact>) -> Self {
        Self { fact, retired: None }
    }

    fn stands(&self) -> bool {
        self.retired.is_none() && self.fact.stands()
    }

    fn into_fact(mut self) -> Option<Arc<Fact>> {
        match self.retired {
            None => {}
            Some(RetireCause::Replaced) => Arc::make_mut(&mut self.fact).status = Status::Superseded,
            Some(RetireCause::Withdrawn) => Arc::make_mut(&mut self.fact).status = Status::Withdrawn,
            Some(RetireCause::Noise | RetireCause::Done) => return None,
        }
        Some(self.fact)
    }
}

fn apply(edit: &Edit, rows: &mut Vec<Row>) {
    let was_seen = |fact: &Fact| fact.message.is_none_or(|index| index < edit.seen);
    if let EditOp::Add(fact) = &edit.op {
        return add(fact, was_seen, rows);
    }
    let Some(name) = edit.op.target() else { return };
    for row in rows.iter_mut().filter(|row| name.names(&row.fact) && row.fact.stands() && was_seen(&row.fact)) {
        match &edit.op {
            EditOp::Describe { purpose, owner, .. } => {
                let fact = Arc::make_mut(&mut row.fact);
                fact.purpose = purpose.clone().or(fact.purpose.take());
                fact.owner = owner.unwrap_or(fact.owner);
            }
            EditOp::Retire { cause, .. } => row.retired = Some(*cause),
            _ => row.retired = None,
        }
    }
}

fn add(fact: &Fact, was_seen: impl Fn(&Fact) -> bool, rows: &mut Vec<Row>) {
    if rows.iter().any(|row| row.stands() && row.fact.kind == fact.kind && row.fact.value == fact.value) {
        return;
    }
    let mut added = Row::new(Arc::new(fact.clone()));
    for rival in rows.iter_mut().filter(|row| row.stands() && is_same_slot(&row.fact, fact)) {
        if !was_seen(&rival.fact) && rival.fact.source == Source::Caller {
            added.retired = Some(RetireCause::Replaced);
        } else if fact.kind == Kind::Sentiment {
            rival.retired = Some(RetireCause::Replaced);
        }
    }
    let position = rows.iter().rposition(|row| row.fact.message <= fact.message).map_or(0, |before| before + 1);
    rows.insert(position, added);
}

/// Whether two facts compete for one place. A caller has one name and one mood, but any number of dates.
fn is_same_slot(a: &Fact, b: &Fact) -> bool {
    use Kind::{Address, BirthDate, Email, Iban, Identifier, Name, NationalId, Phone, Postcode, Sentiment};
    let is_single =
        matches!(a.kind, Name | BirthDate | Phone | Email | Address | Postcode | Iban | NationalId | Sentiment)
            || (a.kind == Identifier && a.label.is_some());
    let may_be_callers = |fact: &Fact| matches!(fact.owner, Owner::Caller | Owner::Unknown);
    let purposes_agree = a.purpose.is_none() || b.purpose.is_none() || a.purpose == b.purpose;
    is_single && (a.kind, &a.label) == (b.kind, &b.label) && may_be_callers(a) && may_be_callers(b) && purposes_agree
}
