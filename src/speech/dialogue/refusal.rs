//! A caller's refusal to be remembered. It erases them for good, so words that only speak of erasing must not pass.

use super::tone::is_all_said;
use crate::speech::words::{Hit, Line, Tag};

/// A bare "je refuse" is about the notice only while the call has just begun.
const NOTICE_TURNS: u32 = 2;
/// How far back a negation reaches: "je ne veux surtout pas que vous".
const NEGATION_REACH: usize = 4;

pub fn refuses_memory(line: &Line<'_>, caller_turns: u32) -> bool {
    // Phrases overlap: "je refuse" must not hide "refuse que mes données…".
    (0..line.len()).filter_map(|at| line.hit(at, Tag::Refusal)).any(|hit| match hit.value {
        "stated" => !is_in_question(line, hit),
        "order" => is_ordered(line, hit) && !is_about_elsewhere(line, hit),
        "answer" => caller_turns < NOTICE_TURNS && is_all_said(line, hit),
        _ => false,
    })
}

fn is_in_question(line: &Line<'_>, hit: Hit) -> bool {
    follows_question_word(line, hit, 3) || line.is_question(&(hit.start..hit.end))
}

fn follows_question_word(line: &Line<'_>, hit: Hit, reach: usize) -> bool {
    line.hits(line.back(hit.start, reach), Tag::Request).any(|request| request.value == "question")
}

/// Whether it is an imperative or a wish, as against "I don't remember my details" or "do you delete my data".
fn is_ordered(line: &Line<'_>, hit: Hit) -> bool {
    if let Some(wish) = line.hit_before(hit.start, Tag::Refusal).filter(|wish| wish.value == "wish") {
        let before = line.back(wish.start, NEGATION_REACH);
        let clause = before.clone().rfind(|&at| line.gap(at).is_break()).unwrap_or(before.start)..hit.start;
        return line.gap(wish.start).is_break() || !line.has_in(clause, Tag::Negation);
    }
    let openers = [Tag::Courtesy, Tag::Filler, Tag::Yes, Tag::No, Tag::And, Tag::But, Tag::Then];
    let is_opened = openers.into_iter().any(|tag| line.follows(hit.start, tag))
        || line.hit_before(hit.start, Tag::Lead).is_some_and(|lead| lead.value == "empty");
    line.gap(hit.start).is_break() || (is_opened && !follows_question_word(line, hit, 12))
}

/// "Mes données de mon ancien téléphone", "my data from the tablet". "From your system" is about us.
fn is_about_elsewhere(line: &Line<'_>, hit: Hit) -> bool {
    let place = line.hit(hit.end, Tag::Refusal).filter(|place| place.value == "place" && !line.gap(hit.end).is_break());
    place.is_some_and(|place| {
        let is_ours = line.hit(place.end, Tag::Whose).is_some_and(|whose| whose.value == "caller");
        !is_ours && !line.has_in(line.ahead(place.end, 3), Tag::Refusal)
    })
}
