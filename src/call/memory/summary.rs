//! Renders a summary as the lines of its prompt block.

use crate::call::block::Counted;
use crate::call::wording::Wording;
use crate::summary::Summary;

/// A summary's lines, most important first.
pub fn lines(summary: &Summary, wording: &Wording) -> Vec<Counted> {
    let is_said = |text: &&String| !text.trim().is_empty();
    let single = |name: &str, text| Some(text).filter(is_said).map(|text| Counted::line(&format!("{name}: {text}")));
    let section = |name: &str, items: &[String]| {
        let items: Vec<_> = items.iter().filter(is_said).map(|text| Counted::line(&format!("- {text}"))).collect();
        (!items.is_empty()).then(|| Counted::line(&format!("{name}:"))).into_iter().chain(items)
    };
    if summary.status == wording.extracts {
        let heading = (!summary.information.is_empty()).then_some(&summary.status);
        let extracts = heading.into_iter().chain(&summary.information).map(|text| Counted::line(text));
        return extracts.chain(section(&wording.actions, &summary.actions)).collect();
    }
    let mut lines = Vec::from_iter(single(&wording.reason, &summary.reason));
    lines.extend(single(&wording.status, &summary.status));
    for (name, items) in [
        (&wording.commitments, &summary.commitments),
        (&wording.decisions, &summary.decisions),
        (&wording.actions, &summary.actions),
        (&wording.open_questions, &summary.open_questions),
        (&wording.information, &summary.information),
    ] {
        lines.extend(section(name, items));
    }
    lines
}
