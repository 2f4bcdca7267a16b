//! Renders a summary as the lines of its prompt block.

use std::sync::Arc;

use crate::call::block::Counted;
use crate::call::wording::Wording;
use crate::speech::Fact;
use crate::summary::Summary;

pub fn heading(name: &str) -> Counted {
    Counted::line(&format!("{name}:"))
}

pub fn item(text: &str) -> Counted {
    Counted::line(&format!("- {text}"))
}

/// A summary's lines, most important first. Items that equal the value of a fact in `shown` are left out.
pub fn lines(summary: &Summary, shown: &[&Arc<Fact>], wording: &Wording) -> Vec<Counted> {
    let is_new = |text: &&String| !text.trim().is_empty() && !shown.iter().any(|fact| fact.value == **text);
    let single =
        |name: &str, text: &String| Some(text).filter(is_new).map(|text| Counted::line(&format!("{name}: {text}")));
    let mut lines = Vec::from_iter(single(&wording.reason, &summary.reason));
    lines.extend(single(&wording.status, &summary.status));
    for (name, items) in [
        (&wording.commitments, &summary.commitments),
        (&wording.decisions, &summary.decisions),
        (&wording.actions, &summary.actions),
        (&wording.open_questions, &summary.open_questions),
        (&wording.information, &summary.information),
    ] {
        let items: Vec<_> = items.iter().filter(is_new).map(|text| item(text)).collect();
        lines.extend((!items.is_empty()).then(|| heading(name)));
        lines.extend(items);
    }
    lines
}
