//! The wording of an offer, and of a choice among its options.

use std::ops::Range;
use std::sync::Arc;

use crate::speech::find::{Candidate, minutes};
use crate::speech::words::{Hit, Line, Qualifier, Tag};
use crate::speech::{Fact, Kind};

/// The option that a phrase such as "the first one" or "the later one" refers to.
pub fn pick(options: &[Arc<Fact>], place: Qualifier) -> Option<Arc<Fact>> {
    let of_kind = |kind| options.iter().filter(|option| option.kind == kind).collect::<Vec<_>>();
    let rivals = Kind::NEGOTIABLE.into_iter().map(of_kind).find(|rivals| rivals.len() > 1)?;
    let size = |option: &&&Arc<Fact>| match minutes(&option.value) {
        // Nobody offers three in the morning without saying so.
        Some(minutes) => minutes + if option.uncertain && minutes < 7 * 60 { 12 * 60 } else { 0 },
        None => option.value.chars().filter(char::is_ascii_digit).collect::<String>().parse().unwrap_or(0),
    };
    let option = match place {
        Qualifier::First => rivals.first(),
        Qualifier::Second => rivals.get(1),
        Qualifier::Last => rivals.last(),
        Qualifier::Least => rivals.iter().min_by_key(size),
        Qualifier::Most => rivals.iter().max_by_key(size),
        _ => None,
    };
    option.copied().cloned()
}

/// Whether the agent's sentence puts its values forward for the caller to accept. `refusal` is where it refused one.
pub fn is_offer(line: &Line<'_>, sentence: &Range<usize>, values: &[&Candidate], refusal: Option<usize>) -> bool {
    if line.has_in(sentence.clone(), Tag::Done) {
        return false;
    }
    let has_values = |span: &Range<usize>| values.iter().any(|value| span.contains(&value.span.start));
    let lists_options = line
        .statuses(sentence.clone(), Qualifier::Or)
        .any(|or| has_values(&(sentence.start..or.start)) && has_values(&(or.end..sentence.end)));
    let is_elliptical = !line.has_in(sentence.clone(), Tag::Request) && !line.has_in(sentence.clone(), Tag::ReadBack);
    let proposes = line.is_question(sentence) && (line.has_in(sentence.clone(), Tag::Proposal) || is_elliptical);
    let next = line.ahead(sentence.end + 1, 8);
    let next = sentence.end..next.end;
    let asks_if_it_suits = line.has_status(next.clone(), Qualifier::Suits) && !has_values(&next);
    let follows_refusal =
        refusal.is_some_and(|at| at < sentence.end) && !line.has_in(sentence.clone(), Tag::Commitment);
    let is_offered = [Qualifier::Offer, Qualifier::Suits].iter().any(|&word| line.has_status(sentence.clone(), word));
    let opens_with = |has: Hit| {
        let start = line.skip_all(has.end, &[Tag::The, Tag::At, Tag::Article]);
        values.iter().any(|value| value.kind != Kind::Amount && (has.end..=start).contains(&value.span.start))
    };
    let is_offered = is_offered || line.statuses(sentence.clone(), Qualifier::Has).any(opens_with);
    is_offered || lists_options || proposes || asks_if_it_suits || follows_refusal
}

/// Whether the value is a limit, as in "before Friday", which a later value meets instead of replacing.
pub fn is_bound(line: &Line<'_>, value: &Candidate) -> bool {
    line.statuses(line.back(value.span.start, 3), Qualifier::Bound)
        .any(|hit| line.skip(hit.end, Tag::The) >= value.span.start)
}
