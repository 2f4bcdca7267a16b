//! Corrections of part of a value: "non, soixante-huit à la fin", "pas 62, 72", "P for Peter at the end", "no H".

use std::sync::Arc;

use jiff::civil::Date;

use super::fact_list::truncated;
use super::question::DialogueAct;
use super::{Input, State};
use crate::speech::cue::Slot;
use crate::speech::find::{self, Candidate};
use crate::speech::words::{Hint, Line, Mode, Qualifier, Run, Spelling, Tag, fold, without_remark};
use crate::speech::{Fact, Kind, Setting, Source, phone};

/// A longer message is more than a correction, unless it says which value it is about.
const BARE_TOKENS_MAX: usize = 14;
/// How many tokens may stand between "pardon" and the characters that it corrects with.
const MARKER_REACH: usize = 8;

/// The characters that the caller gives (`new`) and those that they rule out (`old`).
#[derive(Debug, Default)]
struct Edit {
    new: Option<Run>,
    old: Option<String>,
    /// `Start`, `End` or `None`.
    position: Qualifier,
}

/// The characters of a code, as they are dictated.
pub fn characters(fact: &Fact, setting: &Setting) -> Option<String> {
    match fact.kind {
        Kind::Phone => Some(phone::as_dialled(&fact.value, setting.locale.region())),
        Kind::Identifier | Kind::Postcode | Kind::Iban => Some(fact.value.replace(' ', "")),
        _ => None,
    }
}

impl State {
    /// Reads the bare number of "sorry, I meant 456780" as a value of the kind that it corrects, into `found`.
    pub(super) fn find_restated(&self, input: Input<'_>, found: &mut Vec<Candidate>) {
        let line = input.line;
        let Some(number) = line.numbers.iter().rfind(|number| !number.is_article(line)) else { return };
        let markers = || [Tag::Correction, Tag::No].into_iter().flat_map(|tag| line.hits(0..number.start, tag));
        let Some(marker_end) = markers().map(|marker| marker.end).max() else { return };
        if let [.., old, new] = found.as_mut_slice()
            && (old.kind, new.kind) == (Kind::Identifier, Kind::Identifier)
            && let Some(value) = without_remark(&old.value, &new.value)
        {
            (old.value, old.uncertain) = (value.to_owned(), false);
            old.span.end = new.span.end;
            found.pop();
        }
        if found.iter().any(|value| value.span.end > marker_end) {
            return;
        }
        let is_sure = markers().any(|marker| marker.is(Qualifier::Sure));
        let is_named = |fact: &Fact| {
            input
                .cues
                .0
                .iter()
                .any(|cue| if cue.is_topic { cue.slot.label == fact.label } else { cue.slot.kind == fact.kind })
        };
        let is_answer = self.awaits_another_answer();
        let restate = |fact: &Arc<Fact>| {
            let slot = [Slot { kind: fact.kind, label: fact.label.clone(), vague: false }];
            let mut values = find::candidates(line, input.cues, self.context(input, &slot)).into_iter();
            let value = values.rfind(|value| value.kind == fact.kind && value.span.start >= marker_end)?;
            let opens = line.skip_all(marker_end, &[Tag::Lead, Tag::Filler, Tag::Is, Tag::The]) >= value.span.start;
            let digits = |value: &str| value.chars().filter(char::is_ascii_alphanumeric).count();
            let is_as_long = digits(&value.value).abs_diff(digits(&fact.value)) <= 1;
            // After "actually", a small number is as likely to be a count as a sum or a time.
            let is_likely = match fact.kind {
                Kind::Amount => is_sure && (is_named(fact) || (!is_answer && is_as_long && number.value >= 10)),
                Kind::Time => is_sure && !is_answer && value.span.len() > 1,
                _ => is_as_long && (is_sure || strsim::normalized_levenshtein(&value.value, &fact.value) >= 0.5),
            };
            (is_likely && (opens || is_named(fact))).then_some(value)
        };
        let given = self.facts.current().filter(|fact| {
            fact.source == Source::Caller
                && matches!(fact.kind, Kind::Identifier | Kind::Phone | Kind::Postcode | Kind::Amount | Kind::Time)
        });
        let (named, others): (Vec<_>, Vec<_>) = given.partition(|fact| is_named(fact));
        let recent = others.into_iter().filter(|fact| self.recent.contains(&fact.message));
        found.extend(named.into_iter().chain(recent).take(3).find_map(restate));
    }

    /// Applies the partial correction in this message, if there is one, and takes its pieces out of `found`.
    pub(super) fn correct_part(&mut self, input: Input<'_>, found: &mut Vec<Candidate>) -> bool {
        let line = input.line;
        let disputes = [Tag::No, Tag::Correction, Tag::Not, Tag::Position].iter().any(|&tag| line.has(tag));
        let has_hint = line.has(Tag::With) && (0..line.len()).any(|at| Hint::read(line, at).is_some());
        let is_misheard = self.question.read_back.iter().any(|known| known.misheard.is_some());
        let spells = !line.has(Tag::Symbol)
            && found.is_empty()
            && self.question.slots.iter().all(|slot| slot.kind == Kind::Email)
            && Spelling::read(line, line.skip_all(0, &[Tag::Lead, Tag::Filler]), false).is_some();
        if !(disputes || has_hint || is_misheard || spells) {
            return false;
        }
        // "Quarter to six" is a whole time, however doubtful its half of the day.
        let is_piece = |c: &Candidate| {
            (c.uncertain && (c.kind != Kind::Time || c.span.len() <= 2))
                || matches!(c.kind, Kind::Identifier | Kind::Person)
        };
        let edit = Edit::of(line, &|at| found.iter().all(|c| is_piece(c) || !c.span.contains(&at)));
        let runs = Run::all(line, Mode::Code, &|_| true);
        for (target, misheard) in self.targets(input, &edit) {
            let own = characters(&target, input.setting).unwrap_or_default();
            if let Some((code, run)) = runs.iter().find_map(|run| Some((without_remark(&own, &run.text)?, run)))
                && let Some((value, uncertain)) = checked(&target, code.to_owned(), input.setting)
            {
                let said = truncated(line.said(run.span.clone()));
                self.facts.replace(&target, Fact { said, uncertain, ..input.fact(target.kind, value) });
                self.attempts.clear();
                found.retain(|other| other.span.start >= run.span.end);
                return true;
            }
            let whole = found.iter().find(|c| {
                c.kind == target.kind
                    && (!is_piece(c)
                        || c.value.starts_with("--")
                        || (c.kind == Kind::Identifier
                            && edit.old.is_none()
                            && edit.position == Qualifier::None
                            && 10 * c.value.len() >= 7 * target.value.len()))
            });
            let Some((value, uncertain)) =
                whole.is_none().then(|| corrected(input, &target, misheard.as_deref(), &edit, found)).flatten()
            else {
                continue;
            };
            let is_unplaced = uncertain && value == target.value;
            let said =
                if is_unplaced { truncated(&format!("{}, {}", target.said, line.text)) } else { truncated(line.text) };
            if is_unplaced {
                self.facts.update(&target, |fact| fact.said.clone_from(&said));
            }
            self.facts.replace(&target, Fact { said, uncertain, ..input.fact(target.kind, value) });
            self.attempts.clear();
            found.retain(|c| !is_piece(c) || (c.kind == Kind::Person && target.kind != Kind::Name));
            return true;
        }
        false
    }

    fn awaits_another_answer(&self) -> bool {
        self.question.act == DialogueAct::Closed && self.question.read_back.is_empty() && !self.question.answered
    }

    /// The facts that the correction may apply to, likeliest first, each with the agent's wrong read-back if any.
    fn targets(&self, input: Input<'_>, edit: &Edit) -> Vec<(Arc<Fact>, Option<String>)> {
        let line = input.line;
        let caller_facts =
            || self.facts.current().filter(|fact| fact.source == Source::Caller && fact.kind.is_correctable());
        let marker = (0..line.len()).find(|&at| line.is_any(at, &[Tag::No, Tag::Correction, Tag::Not]));
        let named = input.cues.0.iter().rev().filter_map(|cue| {
            let is_named = |fact: &&Arc<Fact>| {
                fact.kind == cue.slot.kind
                    && (cue.slot.label.is_none() || fact.label == cue.slot.label || fact.kind == Kind::Name)
                    || (cue.slot.vague && fact.kind == Kind::Phone)
            };
            caller_facts().find(is_named).filter(|_| {
                line.has(Tag::Correction)
                    || edit.old.is_some()
                    || edit.position != Qualifier::None
                    || line.has(Tag::With)
            })
        });
        let mut read_back: Vec<_> = self.question.read_back.iter().collect();
        read_back.sort_by_key(|known| known.misheard.is_none());
        let is_explicit = edit.old.is_some() || edit.position != Qualifier::None;
        let answers_another = self.awaits_another_answer() && !self.question.repeated;
        let is_bare = line.len() <= BARE_TOKENS_MAX
            && (!answers_another || line.has(Tag::Correction) && self.question.slots.is_empty());
        let recent =
            caller_facts().filter(|fact| self.recent.first() == Some(&fact.message) && (is_explicit || is_bare));
        let holding = caller_facts().filter(|fact| {
            marker.is_some() && edit.old.as_ref().is_some_and(|old| old.len() > 1 && fact.value.contains(old.as_str()))
        });
        let misheard = |fact: &Arc<Fact>| {
            self.question.read_back.iter().find(|known| known.fact == *fact).and_then(|known| known.misheard.clone())
        };
        let read_back = read_back
            .into_iter()
            .map(|known| &known.fact)
            .filter(|_| self.question.slots.is_empty() || marker.is_some());
        named
            .chain(read_back)
            .chain(recent)
            .chain(holding)
            // The spelling of someone else's name is no correction of the caller's.
            .filter(|fact| fact.kind != Kind::Name || self.question.slots.iter().all(|slot| slot.kind != Kind::Person))
            .take(6)
            .map(|fact| (Arc::clone(fact), misheard(fact)))
            .collect()
    }
}

impl Edit {
    fn of(line: &Line<'_>, free: &dyn Fn(usize) -> bool) -> Self {
        let position = line.all(Tag::Position).next().map_or(Qualifier::None, |hit| hit.qualifier);
        let mut edit = Self { position, ..Self::default() };
        for run in Run::all(line, Mode::Code, &|at| free(at) && !line.within(at, &[Tag::Position])) {
            let start = run.span.start;
            let before_article = [Tag::The, Tag::Article]
                .iter()
                .find_map(|&tag| line.hit_before(start, tag))
                .map_or(start, |hit| hit.start);
            let run = match run.groups.first() {
                Some(first) if line.is(start, Tag::Article) && first.span.len() == 1 && names_character(line, &run) => {
                    run.part(1..run.groups.len()).unwrap_or(run)
                }
                _ => run,
            };
            if line.follows(start, Tag::Not) || line.follows(before_article, Tag::Not) {
                // "Pas 62, 72" is one run.
                let cut = run
                    .groups
                    .iter()
                    .skip(1)
                    .position(|group| line.gap(group.span.start).is_break())
                    .map(|nth| nth + 1);
                let is_all = edit.new.is_none() && line.numbers.last().is_none_or(|last| last.end <= run.span.end);
                let cut = cut
                    .or(Some(run.groups.len() / 2).filter(|&half| half > 0))
                    .filter(|_| is_all)
                    .unwrap_or(run.groups.len());
                edit.old = run.part(0..cut).map(|old| old.text);
                edit.new = run.part(cut..run.groups.len()).or(edit.new);
            } else if edit.new.is_none() || (edit.old.is_some() && !line.is(start, Tag::Article)) {
                // "V, V as in Victor" and "315, three one five" give the same characters twice.
                let halves = (1..run.groups.len()).filter_map(|cut| run.part(0..cut));
                let once = halves.into_iter().find(|head| {
                    let is_reworded = 2 * head.groups.len() != run.groups.len();
                    head.text.repeat(2) == run.text && (head.text.len() > 2 || !head.is_digits() || is_reworded)
                });
                edit.new = Some(once.unwrap_or(run));
            }
        }
        // In a long message, a number that is far from any word of correction belongs to the story.
        let is_plain = line.len() <= BARE_TOKENS_MAX || edit.old.is_some() || edit.position != Qualifier::None;
        let is_marked = |new: &Run| {
            [Tag::Correction, Tag::No].into_iter().any(|tag| line.has_in(line.back(new.span.start, MARKER_REACH), tag))
        };
        edit.new = edit.new.filter(|new| is_plain || is_marked(new));
        edit
    }
}

/// Whether a run that opens with an article is "un B" or "c'est un neuf", and not a one followed by more digits.
fn names_character(line: &Line<'_>, run: &Run) -> bool {
    let is_article = line.hit(run.span.start, Tag::Article).is_some_and(|article| !article.is(Qualifier::Weak));
    !run.is_digits() || (is_article && run.text.len() == 2)
}

/// The corrected value, and whether the correction could not be placed for sure.
fn corrected(
    input: Input<'_>,
    fact: &Fact,
    misheard: Option<&str>,
    edit: &Edit,
    found: &[Candidate],
) -> Option<(String, bool)> {
    let sure = |value: Option<String>| value.map(|value| (value, false));
    match fact.kind {
        Kind::Name => sure(name(input.line, &fact.value, found)),
        Kind::Email => sure(email(input.line, &fact.value)),
        Kind::Date | Kind::BirthDate => sure(date(input.line, fact, edit)),
        Kind::Address => {
            let new = edit.new.as_ref().filter(|new| new.is_digits() && new.text.len() <= 4)?;
            let (number, street) =
                fact.value.split_once(' ').filter(|(number, _)| number.starts_with(|c: char| c.is_ascii_digit()))?;
            let is_about_number = edit.position == Qualifier::None
                && edit
                    .old
                    .as_deref()
                    .is_none_or(|old| old == number || misheard.is_some_and(|heard| heard.starts_with(old)));
            sure(is_about_number.then(|| format!("{} {street}", new.text)))
        }
        _ => {
            let own = characters(fact, input.setting)?;
            let new = &edit
                .new
                .as_ref()
                .filter(|new| new.text.len() < own.len() && (new.is_digits() || fact.kind != Kind::Phone))?
                .text;
            let Some(code) = edited(&own, misheard, new, edit)? else { return Some((fact.value.clone(), true)) };
            let (value, fails_check) = checked(fact, code, input.setting)?;
            // With no word of where it goes, a short piece is placed by its likeness alone.
            let is_placed =
                edit.old.is_some() || edit.position != Qualifier::None || misheard.is_some() || new.len() > 2;
            let is_guess = !is_placed
                && fact.kind != Kind::Iban
                && value != fact.value
                && new.bytes().all(|byte| byte.is_ascii_digit());
            Some((value, fails_check || is_guess))
        }
    }
}

/// The value that these characters give to a code, and whether it fails its check.
fn checked(fact: &Fact, code: String, setting: &Setting) -> Option<(String, bool)> {
    Some(match fact.kind {
        Kind::Phone => phone::read(&code, setting.locale.region()).map_or((code, true), |phone| (phone.e164, false)),
        Kind::Postcode if fact.value.contains(' ') => {
            let (outward, inward) = code.split_at_checked(code.len().checked_sub(3)?)?;
            (format!("{outward} {inward}"), false)
        }
        Kind::Iban => (code.clone(), code.parse::<iban::Iban>().is_err()),
        _ => (code, false),
    })
}

/// Applies the edit. Returns `None` if it is not about this code, and `Some(None)` if its position is unclear.
fn edited(own: &str, misheard: Option<&str>, new: &str, edit: &Edit) -> Option<Option<String>> {
    let put = |code: &str, at: usize, len: usize| Some(format!("{}{new}{}", code.get(..at)?, code.get(at + len..)?));
    // The agent misheard a value that was right.
    let differs_at = |heard: &str| own.match_indices(new).any(|(at, _)| heard.get(at..at + new.len()) != Some(new));
    if misheard.is_some_and(differs_at)
        && edit
            .old
            .as_deref()
            .is_none_or(|old| misheard.is_some_and(|heard| heard.matches(old).count() > own.matches(old).count()))
    {
        return Some(Some(own.to_owned()));
    }
    let len = edit.old.as_ref().map_or(new.len(), String::len);
    let places = (0..=own.len().checked_sub(len)?)
        .filter(|&at| edit.old.as_deref().is_none_or(|old| own.get(at..at + len) == Some(old)));
    let mut places: Vec<usize> = places.collect();
    match edit.position {
        Qualifier::Start => return put(own, *places.first()?, len).map(Some),
        Qualifier::End => return put(own, *places.last()?, len).map(Some),
        _ => {}
    }
    let likeness = |at: usize| {
        let here = own.get(at..at + len).unwrap_or_default();
        let same = here.bytes().zip(new.bytes()).filter(|(a, b)| a == b).count();
        let same_class = here.bytes().zip(new.bytes()).all(|(a, b)| a.is_ascii_digit() == b.is_ascii_digit());
        let is_misheard = misheard.is_some_and(|heard| heard.get(at..at + len) != Some(here));
        (same_class, is_misheard, len != 2 || (own.len() - at).is_multiple_of(2), same)
    };
    places.sort_by_key(|&at| std::cmp::Reverse(likeness(at)));
    let best = *places.first()?;
    let is_clear = places.get(1).is_none_or(|&second| likeness(second) < likeness(best));
    Some(put(own, best, len).filter(|_| is_clear))
}

fn name(line: &Line<'_>, own: &str, found: &[Candidate]) -> Option<String> {
    let mut name = None;
    let mut at = 0;
    while at < line.len() {
        let current: &str = name.as_deref().unwrap_or(own);
        let is_alike = |word: &str| own.split(' ').any(|old| strsim::normalized_levenshtein(&fold(old), word) >= 0.5);
        let is_rejected = line.follows(at, Tag::Not);
        if let Some(hint) = Hint::read(line, at) {
            (name, at) =
                (find::respell_by_hint(current, &hint, line.word(at.wrapping_sub(1))).or(name.clone()), hint.end);
        } else if let Some(spelling) = Spelling::read(line, at, false).filter(|spelling| spelling.text.len() > 2) {
            (name, at) =
                (Some(find::respell(current, &spelling.text)).filter(|_| !is_rejected).or(name.clone()), spelling.end);
        } else {
            let is_word = line.word(at).len() > 2
                && line.is_word(at)
                && (!line.is_ordinary(at) || line.is_proper(at))
                && !is_rejected;
            let is_other = found.iter().any(|c| c.span.contains(&at) && c.label.is_some());
            if is_word && !is_other && is_alike(line.word(at)) {
                name = Some(find::replace_closest(current, &find::capitalise(line.said(at..at + 1))));
            }
            at += 1;
        }
    }
    name
}

fn email(line: &Line<'_>, own: &str) -> Option<String> {
    let (local, domain) = own.split_once('@')?;
    let (host, top) = domain.split_once('.')?;
    let (mut local, mut host, mut top) = (local.to_owned(), host.to_owned(), top.to_owned());
    let (mut changed, mut top_end) = (false, None);
    let mut at = 0;
    while at < line.len() {
        let symbol = line.hit(at, Tag::Symbol).filter(|symbol| symbol.value == ".");
        let start = symbol.map_or(at, |symbol| symbol.end);
        let is_wanted = !line.follows(at, Tag::Not);
        let spelling = Spelling::read(line, start, false);
        let word = spelling.as_ref().map_or(line.word(start), |spelling| &spelling.text);
        let mut end = spelling.as_ref().map_or(start + 1, |spelling| spelling.end);
        let is_top =
            line.language.lexicon().knows(word, Tag::TopDomain) && (symbol.is_some() || line.before(at).ends_with('.'));
        let parts = || local.split(['.', '-', '_']);
        let new = if let Some(hint) = Hint::read(line, at) {
            end = hint.end;
            let applied = parts().rev().filter_map(|part| Some((part.to_owned(), hint.apply(part)?)));
            applied.min_by_key(|(old, new)| (old != new) != hint.is_removal())
        } else if is_top || line.is(start, Tag::Provider) {
            match is_top {
                _ if !is_wanted => {}
                // "Dot co dot uk".
                true if top_end == Some(at) => top = format!("{top}.{word}"),
                true => word.clone_into(&mut top),
                false => word.clone_into(&mut host),
            }
            (changed, top_end) = (true, (is_top && is_wanted).then_some(end));
            None
        } else if spelling.is_some() && is_wanted {
            let likeness = |part: &&str| strsim::normalized_levenshtein(part, &fold(word));
            let closest =
                parts().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|part| likeness(part) >= 0.5);
            closest.map(|part| (part.to_owned(), fold(word)))
        } else {
            None
        };
        if let Some((old, new)) = new {
            (local, changed) = (local.replacen(&old, &new, 1), true);
        }
        at = end;
    }
    changed.then(|| format!("{local}@{host}.{top}"))
}

fn date(line: &Line<'_>, fact: &Fact, edit: &Edit) -> Option<String> {
    let own: Date = fact.value.parse().ok()?;
    let is_ambiguous = |at| line.language.rules.ambiguous_months.iter().any(|month| month == line.word(at));
    let month = line.all(Tag::Month).find(|month| !line.follows(month.start, Tag::Not) && !is_ambiguous(month.start));
    let ordinal = line
        .numbers
        .iter()
        .find(|n| n.ordinal && !line.follows(n.start.wrapping_sub(1), Tag::Not))
        .map(|n| n.value.to_string());
    let number = edit.new.as_ref().map(|new| new.text.clone()).or(ordinal).and_then(|text| text.parse::<i16>().ok());
    let rules_out_year = edit.old.as_deref().is_some_and(|old| old.parse() == Ok(own.year() % 100));
    let changed = own.with().month(month.map_or(Some(own.month()), |month| i8::try_from(month.number).ok())?);
    let changed = match number {
        Some(year @ 1900..2100) => changed.year(year),
        Some(year @ 0..100) if fact.kind == Kind::BirthDate && (year > 31 || rules_out_year) => {
            changed.year(own.year() / 100 * 100 + year)
        }
        Some(day @ 1..=31) => changed.day(i8::try_from(day).ok()?),
        None if month.is_some() => changed,
        _ => return None,
    };
    changed.build().ok().map(|date| date.to_string())
}
