//! Writes a fact or a field as one short line of a prompt.

use crate::call::FieldValue;
use crate::call::block::Counted;
use crate::call::wording::Wording;
use crate::speech::{Fact, Kind, Locale, Owner, Source, Status};
use crate::strings::plain;

/// The value with what it is for, whose it is and how sure it is. Without a purpose, it gets the words around it.
pub fn fact(fact: &Fact, locale: &Locale) -> Counted {
    let wording = Wording::of(locale);
    let explains_itself = fact.kind.is_statement()
        || matches!(fact.kind, Kind::Name | Kind::BirthDate)
        || (fact.label.is_some() && (fact.owner != Owner::Other || fact.kind == Kind::Person))
        || fact.owner == Owner::Caller;
    let context = || (!explains_itself && !fact.context.is_empty()).then(|| format!("\"{}\"", context(fact)));
    let label = fact.label.as_deref().map(|label| crate::profile::translate_label(label, locale).to_owned());
    let remarks = [
        label.filter(|label| fact.purpose.as_ref().is_none_or(|purpose| !purpose.contains(label))),
        fact.purpose.clone().or_else(context),
        (fact.owner == Owner::Other).then(|| wording.someone_elses.clone()),
        (fact.owner == Owner::Former).then(|| wording.former.clone()),
        (fact.source == Source::Host).then(|| wording.from_platform.clone()),
        fact.due.map(|due| format!("{} {due}", wording.due)),
        (fact.status == Status::Offered).then(|| wording.offered.clone()),
        (fact.status == Status::Confirmed && fact.kind.is_dictated()).then(|| wording.confirmed.clone()),
        fact.uncertain.then(|| wording.uncertain.clone()),
    ];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let (kind, value) = (wording.kind(fact.kind), &fact.value);
    Counted::line(&if remarks.is_empty() { format!("{kind}: {value}") } else { format!("{kind} ({remarks}): {value}") })
}

/// The words around a value, without the value itself.
fn context(fact: &Fact) -> String {
    if fact.said.is_empty() { fact.context.clone() } else { fact.context.replace(&fact.said, "…") }
}

/// A value for a note on the turn that gave it. The turn shows what it is for, so the line only gives its exact form.
pub fn exact_form(fact: &Fact, wording: &Wording) -> Counted {
    let doubt = if fact.uncertain { format!(" ({})", wording.uncertain) } else { String::new() };
    Counted::line(&match fact.kind {
        Kind::Date => format!("{} = {}{doubt}", fact.said, fact.value),
        kind => format!("{}: {}{doubt}", wording.kind(kind), fact.value),
    })
}

/// A value that the conversation still shows, and that the platform has removed.
pub fn removed(fact: &Fact, wording: &Wording) -> Counted {
    Counted::line(&format!("{} ({}): {}", wording.kind(fact.kind), wording.removed, fact.value))
}

pub fn field(field: &FieldValue, remark: Option<&str>) -> Counted {
    let remark = remark.map(|remark| format!(" ({remark})")).unwrap_or_default();
    Counted::line(&format!("{}{remark}: {}", field.path, plain(&field.value)))
}

/// The letters and digits of a text, in lower case.
pub fn bare(text: &str) -> String {
    let mut bare = String::with_capacity(text.len() + 1);
    for c in text.chars().filter(|c| c.is_alphanumeric()) {
        if c.is_ascii() { bare.push(c.to_ascii_lowercase()) } else { bare.extend(c.to_lowercase()) }
    }
    bare
}

/// Whether a text, made [`bare`], spells out a dictated value. A phone number may lack its country code.
pub fn spells(bare_text: &str, fact: &Fact) -> bool {
    let value = bare(&fact.value);
    let national = if fact.kind == Kind::Phone { value.len().saturating_sub(9) } else { 0 };
    bare_text.contains(value.get(national..).unwrap_or(&value))
}
