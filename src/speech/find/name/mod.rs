//! Names: the caller's own, and those of the people whom the call mentions.

mod extent;
mod writing;

use std::ops::Range;

pub use writing::{capitalise, replace_closest, respell, respell_by_hint};

use self::extent::{Trust, is_evident, is_known, is_placed_as_town, is_set_in_capitals, words};
use self::writing::written;
use super::{Candidate, Scan};
use crate::speech::cue::Slot;
use crate::speech::words::{Gap, Hint, Hit, Line, Qualifier, Shape, Spelling, Tag, fold, label, letter_at};
use crate::speech::{Kind, Speaker};

/// How many tokens may stand between a name and its spelling.
const SPELLING_REACH: usize = 8;

pub fn find(scan: &mut Scan<'_>) {
    let line = scan.line;
    let asked = scan.asked(Kind::Name).or(scan.asked(Kind::Person)).filter(|_| by_caller(scan));
    let is_spelling = scan.context.spelling && asked.is_some() && Spelling::fills(line) && !opens_with_name(scan);
    let mut at = if is_spelling { line.len() } else { 0 };
    while at < line.len() {
        // The Daniel of "D comme Daniel" is nobody.
        let example_end =
            letter_at(line, at).filter(|letter| !letter.doubtful && letter.end > at + 1).map(|letter| letter.end);
        let name = if scan.is_free(at) && example_end.is_none() { announced(scan, at) } else { None };
        at = example_end.or(name.as_ref().map(|name| name.span.end)).unwrap_or(at + 1);
        name.into_iter().for_each(|name| add(scan, name));
    }
    // In "Lefebvre, prénom Hugo" the answer comes before the part that is announced.
    let is_part = |name: &Candidate| {
        name.label.is_some() && name.span.start > 1 && !line.is(0, Tag::The) && !line.is(0, Tag::Intro)
    };
    let lacks_answer = |slot: &&Slot| {
        scan.found.iter().filter(|name| name.kind == Kind::Name).all(|name| is_part(name) && name.label != slot.label)
    };
    if let Some(slot) = asked.filter(lacks_answer) {
        answer(scan, slot, is_spelling);
    }
}

/// Whether the name is said before it is spelled.
fn opens_with_name(scan: &Scan<'_>) -> bool {
    let line = scan.line;
    let start = line.skip_all(0, &[Tag::Lead, Tag::Filler, Tag::Yes, Tag::Courtesy]);
    let name = words(scan, start, Trust::Some).filter(|_| line.word(start).len() > 3 && !line.is(start, Tag::Alphabet));
    name.is_some_and(|name| {
        Spelling::read(line, line.skip_all(name.end, &[Tag::Lead]), false).is_some_and(|s| s.noise == 0)
    })
}

fn by_caller(scan: &Scan<'_>) -> bool {
    scan.context.speaker == Speaker::Caller
}

/// Whether the caller's name was asked for and has not been found yet.
fn is_awaited(scan: &Scan<'_>) -> bool {
    by_caller(scan) && scan.asked(Kind::Name).is_some() && !scan.has(Kind::Name)
}

/// Whether a caller who says a name unasked is likely to be introducing themselves.
fn may_introduce(scan: &Scan<'_>) -> bool {
    by_caller(scan) && scan.context.opening && scan.context.slots.is_empty() && !scan.has(Kind::Name)
}

fn own(scan: &Scan<'_>, span: Range<usize>) -> Candidate {
    let part = scan.asked(Kind::Name).and_then(|slot| slot.label.clone());
    Candidate::new(Kind::Name, written(scan.line, span.clone()), span).labelled(part)
}

fn person(scan: &Scan<'_>, span: Range<usize>, role: &str) -> Candidate {
    let role = Some(role.to_owned()).filter(|role| !role.is_empty());
    Candidate::new(Kind::Person, written(scan.line, span.clone()), span).labelled(role)
}

/// Adds a name, after applying the spellings and corrections that follow it.
fn add(scan: &mut Scan<'_>, mut name: Candidate) {
    let line = scan.line;
    let mut at = name.span.end;
    while at < (name.span.end + SPELLING_REACH).min(line.len()) {
        let is_other_field = line.hit(at, Tag::Field).is_some_and(|field| !field.is(Qualifier::Fact(Kind::Name)));
        if is_other_field || line.is(at, Tag::Role) {
            break;
        }
        match amend(scan, &mut name, at) {
            Some(end) => (at, name.span.end) = (end, end),
            None => at += 1,
        }
    }
    scan.add(name);
}

/// Applies the hint, the spelling or the second try that starts at this token, and returns its end.
fn amend(scan: &Scan<'_>, name: &mut Candidate, at: usize) -> Option<usize> {
    let line = scan.line;
    if let Some(hint) = Hint::read(line, at) {
        match respell_by_hint(&name.value, &hint, line.word(at - 1)) {
            Some(value) => name.value = value,
            None => name.uncertain = true,
        }
        // "Katherine with a K, Brown".
        let last = words(scan, hint.end, Trust::Some)
            .filter(|last| !name.value.contains(' ') && line.is(last.start, Tag::LastName));
        last.iter().for_each(|last| name.value = format!("{} {}", name.value, written(line, last.clone())));
        return Some(last.map_or(hint.end, |last| last.end));
    }
    if let Some(spelling) = Spelling::read(line, at, false).filter(|s| s.is_clean() && scan.all_free(s.start..s.end)) {
        name.value = respell(&name.value, &spelling.text);
        return Some(spelling.end);
    }
    let marker = line.skip_all(at, &[Tag::Correction, Tag::No, Tag::Filler]);
    let corrects = line.has_in(at..marker, Tag::Correction) || line.has_in(at..marker, Tag::No);
    let span = words(scan, line.skip_all(marker, &[Tag::Lead, Tag::Title]), Trust::Some)?;
    let again = written(line, span.clone());
    let extends = span.len() > 1 && again.split(' ').any(|word| fold(word) == fold(&name.value));
    // In a transcript with capitals, the lower-case word in "No taxis" does not correct a name.
    let is_common_word = line.is_cased && line.shape(span.start) == Shape::Lower && !is_known(line, span.start);
    if (!corrects || is_common_word) && !extends {
        return None;
    }
    name.value = if span.len() > 1 { again } else { replace_closest(&name.value, &again) };
    Some(span.end)
}

/// The name that starts at this token, or that this token introduces.
fn announced(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    if let Some(title) = line.hit(at, Tag::Title) {
        return titled(scan, title);
    }
    if let Some(role) = line.hit(at, Tag::Role) {
        return with_role(scan, role);
    }
    if let Some(name) = line.hit(at, Tag::Intro).filter(|_| by_caller(scan)).and_then(|intro| introduced(scan, intro)) {
        return Some(name);
    }
    if let Some(named) = line.hit(at, Tag::Named) {
        let is_name = |span: &Range<usize>| {
            is_evident(line, span, false) || (named.is(Qualifier::Sure) && is_set_in_capitals(line, span))
        };
        return words(scan, named.end, Trust::Some).filter(is_name).map(|span| person(scan, span, ""));
    }
    let is_first_name = line.is(at, Tag::FirstName);
    let may_be_name = line.shape(at) == Shape::Capital && !line.follows(at, Tag::Of);
    if !is_first_name && !(may_be_name && (line.has(Tag::Outro) || may_introduce(scan))) {
        return None;
    }
    let span = words(scan, at, if is_first_name { Trust::None } else { Trust::Some })?;
    let looks_whole = span.len() > 1
        && (is_first_name || (at > 0 && is_set_in_capitals(line, &span) && line.is(span.end - 1, Tag::LastName)));
    let signs_off = line.hit(span.end, Tag::Outro).is_some_and(|outro| {
        outro.is(Qualifier::Sure)
            || (scan.closes(outro.end) && (is_evident(line, &span, false) || is_set_in_capitals(line, &span)))
    });
    if by_caller(scan) && (signs_off || (looks_whole && opens_call(scan, at, &span))) {
        return Some(own(scan, span));
    }
    is_evident(line, &span, false).then(|| person(scan, span, ""))
}

/// Whether a name stands alone after the greeting: "bonjour, Antoine Delorme, je vous appelle…".
fn opens_call(scan: &Scan<'_>, start: usize, name: &Range<usize>) -> bool {
    let line = scan.line;
    let is_subject = line.is_any(name.end, &[Tag::Is, Tag::Tense])
        && !line.is(name.end, Tag::Lead)
        && !line.gap(name.end).is_break();
    may_introduce(scan) && follows_greeting(scan, start) && scan.closes(name.end) && !is_subject
}

fn follows_greeting(scan: &Scan<'_>, at: usize) -> bool {
    scan.line.skip_all(0, &[Tag::Courtesy, Tag::Lead, Tag::Yes, Tag::Filler]) >= at
}

/// "Madame Fournier", "Dr Patel".
fn titled(scan: &Scan<'_>, title: Hit) -> Option<Candidate> {
    let line = scan.line;
    let is_initial = line.word(title.start).len() == 1 && title.end == title.start + 1;
    let is_abbreviation =
        line.shape(title.start) == Shape::Upper && line.is_proper(title.end) && line.before(title.end) == ". ";
    // "Le monsieur" and "ce monsieur" are common nouns.
    let is_noun = title.value.is_empty()
        && [Tag::The, Tag::Which, Tag::Article].iter().any(|&tag| line.follows(title.start, tag));
    if (is_initial && !is_abbreviation) || (is_noun && !line.is_proper(title.end)) || line.gap(title.end).is_break() {
        return None;
    }
    let span = without_verb(scan, title, words(scan, line.skip_all(title.end, &[Tag::Title]), Trust::Full)?)?;
    let awaited = is_awaited(scan);
    // Where the recogniser writes capitals, the lower-case word in "le docteur voulait" is no name.
    let is_common = |at| line.is_ordinary(at) || (line.is_cased && line.follows(title.start, Tag::The));
    if !awaited && span.clone().all(|at| is_common(at) && !line.is_proper(at) && !is_known(line, at)) {
        return None;
    }
    // "Bonjour madame Durand" may greet the agent, unless a pause or a first name says otherwise.
    let stands_apart = span.len() > 1 || line.gap(title.start).is_break() || line.shape(span.start) == Shape::Lower;
    let after_town = line.hit(span.end, Tag::Of).map_or(span.end, |of| of.end + 1);
    let is_own = (by_caller(scan) && line.is(after_town, Tag::Outro))
        || (awaited && follows_greeting(scan, title.start))
        || (stands_apart && title.value.is_empty() && opens_call(scan, title.start, &span));
    let role = line
        .hit(line.skip(span.end, Tag::The), Tag::Role)
        .filter(|_| title.value.is_empty() && line.gap(span.end) != Gap::Sentence);
    Some(if is_own { own(scan, span) } else { person(scan, span, role.unwrap_or(title).value) })
}

/// Leaves out the verb that must follow a subject, as in "j'attends que monsieur revienne".
fn without_verb(scan: &Scan<'_>, title: Hit, span: Range<usize>) -> Option<Range<usize>> {
    use Tag::{Article, At, Courtesy, Negation, Of, The};
    let (line, last) = (scan.line, span.end - 1);
    let is_subject = line.is_subordinator(title.start.wrapping_sub(1));
    let lacks_verb = line.gap(span.end).is_break()
        || line.is_any(span.end, &[The, Of, At, Article, Negation, Courtesy, Tag::Clause, Tag::And]);
    let is_verb = line.shape(last) == Shape::Lower && !is_known(line, last) && is_subject && lacks_verb;
    Some(span.start..span.end - usize::from(is_verb)).filter(|name| !name.is_empty())
}

/// "Ma fille Léa", "my neighbour is called Mrs Khan".
fn with_role(scan: &Scan<'_>, role: Hit) -> Option<Candidate> {
    let line = scan.line;
    let named = line.skip_all(role.end, &[Tag::Named, Tag::Is, Tag::Filler]);
    let start = line.skip_all(named, &[Tag::Title]);
    let is_announced = start > named || line.hits(role.end..named, Tag::Named).any(|hit| hit.is(Qualifier::Sure));
    let span = words(scan, start, if is_announced { Trust::Full } else { Trust::Some })?;
    // An unknown lower-case word is a name if it cannot be the verb: "mon fils timéo il a…".
    let takes_object = line.is_any(span.end, &[Tag::The, Tag::Of, Tag::At, Tag::Article, Tag::Negation, Tag::Particle]);
    let is_apposed = start == role.end && line.is(span.end, Tag::Subject) && !takes_object && !line.is_ordinary(start);
    let is_name = is_announced || is_evident(line, &span, true) || is_apposed;
    let is_one_sentence = line.back(start, start - role.start).start == role.start;
    let is_self = by_caller(scan)
        && line.hit_before(role.start.saturating_sub(1), Tag::Intro).is_some_and(|intro| intro.is(Qualifier::Myself))
        && (line.gap(role.end).is_break()
            || (!line.is_cased
                && start == role.end
                && line.hit_before(role.start, Tag::Whose).is_some_and(|whose| whose.is(Qualifier::Other))));
    (is_name && is_one_sentence).then(|| if is_self { own(scan, span) } else { person(scan, span, role.value) })
}

/// The name after "je m'appelle", "under the name" or "c'est".
fn introduced(scan: &Scan<'_>, intro: Hit) -> Option<Candidate> {
    let line = scan.line;
    let is_sure = matches!(intro.qualifier, Qualifier::Sure | Qualifier::First | Qualifier::Last);
    let skipped: &[Tag] =
        if is_sure || intro.is(Qualifier::Booking) { &[Tag::Filler, Tag::Is, Tag::Lead] } else { &[Tag::Filler] };
    let title_start = line.skip_all(intro.end, skipped);
    let start = line.skip_all(title_start, &[Tag::Title]);
    let has_title = start > title_start && line.word(title_start).len() > 1;
    let span = words(scan, start, if is_sure || has_title { Trust::Full } else { Trust::Some })?;
    // In "Paul Martin, c'est breton" the question has been answered before the "c'est".
    let opening = line.skip_all(0, &[Tag::Filler, Tag::Yes, Tag::Courtesy]);
    let is_answered =
        opening + 1 < intro.start && (line.is(opening, Tag::FirstName) || has_two_unknown_words(line, opening));
    let (awaited, is_unusual) = (is_awaited(scan) && !is_answered, span.clone().any(|at| !line.is_ordinary(at)));
    let is_titled = has_title && (is_unusual || line.is_proper(start) || is_known(line, start));
    let looks_so = is_titled || is_evident(line, &span, false) || (span.len() > 1 && is_set_in_capitals(line, &span));
    // "My school's name is", like "my son's name is", does not introduce the caller.
    let before = intro.start.wrapping_sub(1);
    let has_owner =
        line.is_possessive(before) && line.gap(before) == Gap::Apostrophe && line.is(intro.start, Tag::Named);
    let follows_role = has_owner || line.has_in(line.back(intro.start, 3), Tag::Role);
    let is_own = match intro.qualifier {
        _ if is_sure => {
            let is_possessive = line.hit(intro.start, Tag::The).is_some() || intro.is(Qualifier::Sure);
            (is_unusual || is_evident(line, &span, true) || is_known(line, start)) && (is_possessive || !follows_role)
        }
        Qualifier::Booking => {
            let is_two_unknown_words = span.len() == 2 && span.clone().all(|at| !line.is_ordinary(at));
            !follows_role && (awaited || looks_so || is_evident(line, &span, true) || is_two_unknown_words)
        }
        Qualifier::Myself => {
            let is_greeting = line.is(0, Tag::Courtesy) && follows_greeting(scan, intro.start);
            let is_all_said = line.is_proper(start) && is_set_in_capitals(line, &span) && line.gap(span.end).is_break();
            looks_so || (awaited && is_unusual) || (is_greeting && is_all_said)
        }
        _ => {
            // "C'est le docteur Vasseur qui m'envoie" is about someone else.
            let is_subject = line.hit(span.end, Tag::Clause).is_some_and(|clause| clause.is(Qualifier::Relative));
            let is_introduction = may_introduce(scan) && looks_so && follows_greeting(scan, intro.start);
            // In "Solène Guivarch, c'est breton" the answer has been given.
            let is_remark = scan.found.iter().any(|name| name.kind == Kind::Person && name.label.is_none());
            !is_subject && !follows_role && (is_introduction || (awaited && (looks_so || (is_unusual && !is_remark))))
        }
    };
    let name = own(scan, span);
    let part = match intro.qualifier {
        Qualifier::First => Some(label::FIRST_NAME.to_owned()),
        Qualifier::Last => Some(label::LAST_NAME.to_owned()),
        _ => name.label.clone(),
    };
    is_own.then(|| name.labelled(part))
}

/// Takes what is left of the message as the name that the agent asked for.
fn answer(scan: &mut Scan<'_>, slot: &Slot, is_spelling: bool) {
    let unexplained = scan.found.iter().position(|name| name.kind == Kind::Person && name.label.is_none());
    let unexplained = unexplained.map(|nth| scan.found.remove(nth));
    if unexplained.is_none() && slot.kind == Kind::Person && scan.has(Kind::Person) {
        return;
    }
    unexplained.iter().for_each(|name| scan.mark(name.span.clone(), false));
    let bare = if is_spelling { None } else { bare_answer(scan) };
    let announced = scan.found.iter().find(|name| name.kind == Kind::Name).map_or(usize::MAX, |name| name.span.start);
    let is_part = |name: &Candidate| {
        unexplained.as_ref().is_some_and(|whole| whole.span.start < name.span.start && name.span.end <= whole.span.end)
    };
    let bare = bare.filter(|name| name.span.start < announced && !is_part(name));
    if let Some(name) = bare.or(unexplained).or_else(|| spelled_answer(scan)) {
        add(scan, Candidate { kind: slot.kind, label: slot.label.clone(), ..name });
    }
}

/// The answer to "your name?", when nothing announces it.
fn bare_answer(scan: &Scan<'_>) -> Option<Candidate> {
    use Tag::{Correction, Courtesy, Field, Filler, Intro, Is, Lead, No, Title, Yes};
    let line = scan.line;
    if line.len() == 1 && is_known(line, 0) {
        return Some(own(scan, 0..1));
    }
    let is_empty = |at| line.within(at, &[Lead, Filler, Yes, No, Courtesy, Title, Intro, Correction, Field, Is]);
    let first = (0..line.len()).find(|&at| scan.is_free(at) && !is_empty(at))?;
    let is_example =
        |at| line.hit_before(at, Tag::AsIn).is_some_and(|as_in| letter_at(line, as_in.start.wrapping_sub(1)).is_some());
    let capitalised = || {
        let mut starts = (first..line.len()).filter(|&at| {
            let is_capitalised = line.is_proper(at)
                || (line.shape(at) == Shape::Capital && line.gap(at + 1) == Gap::Space && line.is_proper(at + 1));
            is_capitalised && !line.is_ordinary(at) && !is_example(at) && !is_placed_as_town(line, at)
        });
        starts.find_map(|at| words(scan, at, Trust::Some))
    };
    let span = words(scan, first, Trust::Full).filter(|span| is_whole_answer(scan, span)).or_else(capitalised)?;
    let mut name = own(scan, span.clone());
    // "Dupont, Marie", "Anne and Smith".
    let second = line.skip_all(span.end, &[Tag::And, Filler, Field, Is, Lead]);
    let may_go_on = span.len() == 1 && (line.shape(second) == Shape::Capital || line.is(second, Tag::FirstName));
    if let Some(rest) = words(scan, second, Trust::Some).filter(|rest| may_go_on && scan.closes(rest.end)) {
        let said = written(line, rest.clone());
        name.value = if said.contains(&name.value) { said } else { format!("{} {said}", name.value) };
        name.span.end = rest.end;
    }
    Some(name)
}

/// Whether the first words of an answer are the name, and not the start of a sentence.
fn is_whole_answer(scan: &Scan<'_>, span: &Range<usize>) -> bool {
    let (line, first, end) = (scan.line, span.start, span.end);
    let is_alone = line.skip_all(end, &[Tag::Courtesy]) == line.len() || Spelling::read(line, end, false).is_some();
    if line.hits(span.clone(), Tag::Role).any(|role| role.end < end && line.is(role.end, Tag::Of)) {
        return false;
    }
    if span.clone().all(|at| line.is_ordinary(at) && !line.is_proper(at) && !is_known(line, at)) {
        let is_talk = line
            .is_any(first, &[Tag::Hold, Tag::Signal, Tag::Again, Tag::Problem, Tag::Feeling, Tag::Role, Tag::Request]);
        return is_alone && !is_talk && !line.is_question(span);
    }
    let is_closed = line.gap(end).is_break()
        || (scan.closes(end) && (!line.is(end, Tag::Negation) || line.is(end, Tag::With)))
        || !scan.is_free(end)
        || line.word(end).len() == 1;
    let is_short = line.len() <= 6 || scan.context.slots.len() > 1;
    // An unknown word before an object is a verb: "Greet the caller".
    let takes_object = span.len() == 1 && line.is(end, Tag::The) && !line.gap(end).is_break() && scan.cues.0.is_empty();
    let is_closed = is_closed && (!takes_object || is_known(line, first));
    let looks_so = line.shape(first) == Shape::Capital || is_known(line, first) || has_two_unknown_words(line, first);
    is_alone || (is_closed && (is_short || looks_so))
}

fn has_two_unknown_words(line: &Line<'_>, at: usize) -> bool {
    (at..at + 2).all(|at| line.is_word(at) && line.word(at).len() > 2 && !line.is_ordinary(at))
}

fn spelled_answer(scan: &Scan<'_>) -> Option<Candidate> {
    let mut starts = (0..scan.line.len().min(24)).filter(|&at| scan.is_free(at));
    let spelling = starts.find_map(|at| Spelling::read(scan.line, at, false))?;
    let span = spelling.start..spelling.end;
    (spelling.is_clean() && scan.all_free(span.clone()))
        .then(|| Candidate::new(Kind::Name, capitalise(&spelling.text), span))
}
