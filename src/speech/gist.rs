//! Cuts a message into short clauses that can be quoted alone, and says what kind of thing each one says.

use std::ops::Range;

use super::search::keyword;
use super::words::{Gap, Line, Tag};
use super::{Locale, Speaker};

/// An agent's sentence of up to this many tokens stays whole.
const WRITTEN_TOKENS_MAX: usize = 32;

/// From this length, any pause or conjunction ends a clause.
const LONG_TOKENS: usize = 12;

/// A clause is cut at this length even if no word opens a new one.
const CLAUSE_TOKENS_MAX: usize = 28;

/// One clause, without its fillers and politeness.
#[derive(Debug, Clone, Default)]
pub struct Clause {
    pub text: String,
    /// The same without articles, and a question also without its auxiliaries.
    pub terse: String,
    /// Its keywords, sorted, each once.
    pub keywords: Vec<u32>,
    /// It is the bare yes (`true`) or no that opens an answer.
    pub polarity: Option<bool>,
    pub is_question: bool,
    /// It only invites the caller to speak: "anything else?".
    pub is_invitation: bool,
    /// It has a number, a day or a month.
    pub has_number: bool,
    /// It has a date, a time or an amount.
    pub has_value: bool,
    pub has_name: bool,
    /// It asks for something, or decides.
    pub chooses: bool,
    /// It takes something back.
    pub changes: bool,
    /// It says what must be done or avoided.
    pub constrains: bool,
    /// It has a weaker sign of a change or a constraint.
    pub hints: bool,
    /// It reports something done, promised or wrong.
    pub reports: bool,
    pub offers: bool,
    /// It gives a reason or tells a story.
    pub is_aside: bool,
}

/// The clauses of a message, in order. Those that say nothing are left out.
pub fn clauses(text: &str, speaker: Speaker, locale: &Locale) -> Vec<Clause> {
    let line = Line::new(text, locale.speech_language());
    let mut marks = vec![Mark::default(); line.len()];
    for hit in line.all(Tag::Gist) {
        marks[hit.start].starts = hit.value;
        marks[hit.start..hit.end].iter_mut().for_each(|mark| mark.covers = hit.value);
    }
    let reader = Reader { line: &line, marks, speaker };
    let answer = reader.opening_answer().filter(|_| speaker == Speaker::Caller);
    let first = answer.as_ref().map_or(0, |(span, _)| span.end);
    let bare = |(span, yes)| {
        let text = line.said(span).to_owned();
        Clause { terse: text.clone(), text, polarity: Some(yes), ..Clause::default() }
    };
    let mut clauses = Vec::from_iter(answer.map(bare));
    for sentence in line.sentences().map(|sentence| sentence.start.max(first)..sentence.end) {
        let is_written = speaker == Speaker::Agent && sentence.len() <= WRITTEN_TOKENS_MAX;
        let spans = if is_written { vec![sentence] } else { reader.cut(sentence) };
        let read = spans.into_iter().filter(|span| !span.is_empty()).map(|span| reader.clause(span));
        clauses.extend(
            read.filter(|clause| !clause.keywords.is_empty() || (clause.is_question && !clause.text.is_empty())),
        );
    }
    clauses
}

/// The values in `[gist]` of the phrase that starts at a token, and of the one that covers it.
#[derive(Clone, Copy, Default)]
struct Mark {
    starts: &'static str,
    covers: &'static str,
}

struct Reader<'a> {
    line: &'a Line<'a>,
    marks: Vec<Mark>,
    speaker: Speaker,
}

impl Reader<'_> {
    fn opening_answer(&self) -> Option<(Range<usize>, bool)> {
        let said = |at: usize| {
            self.line.hit(at, Tag::No).map(|no| (no, false)).or_else(|| Some((self.line.hit(at, Tag::Yes)?, true)))
        };
        let at = (0..self.line.len()).find(|at| said(*at).is_some() || !self.is_padding(*at))?;
        let (hit, is_yes) = said(at)?;
        // In "no onions" the word belongs to what follows it.
        let governs = self.line.gap(hit.end) == Gap::Space
            && !is_yes
            && self.keyword(hit.end).is_some()
            && self.marks[hit.end].starts.is_empty();
        (!governs).then_some((hit.start..hit.end, is_yes))
    }

    fn is_padding(&self, at: usize) -> bool {
        let line = self.line;
        // "Well" and "bon" are ordinary words in "not well" and "un bon d'achat".
        let is_governed = || {
            line.gap(at) == Gap::Space
                && (line.follows(at, Tag::The)
                    || line.follows(at, Tag::Negation) && !line.follows(at, Tag::No)
                    || line.is(at + 1, Tag::Of))
        };
        let is_word_alone =
            || self.marks[at].starts == "padding" && self.marks.get(at + 1).is_none_or(|next| next.covers != "padding");
        let is_padding = self.marks[at].covers == "padding"
            && !(is_word_alone() && (is_governed() || line.gap(at + 1) == Gap::Hyphen));
        line.number_over(at).is_none() && (is_padding || line.within(at, &[Tag::Filler]))
    }

    /// The agent writes whole sentences, so its padding goes only where punctuation sets it apart.
    fn is_left_out(&self, at: usize) -> bool {
        let line = self.line;
        let reaches_pause = || {
            let end = (at + 1..line.len()).find(|&next| line.gap(next).is_break() || !self.is_padding(next));
            end.is_none_or(|end| line.gap(end).is_break())
        };
        self.is_padding(at) && (self.speaker == Speaker::Caller || !line.is_cased || reaches_pause())
    }

    /// An article stays in a name or a code, and in "$30 a day".
    fn is_dispensable(&self, at: usize, is_question: bool) -> bool {
        let line = self.line;
        match self.marks[at].covers {
            "article" => {
                let is_in_code = line.is_proper(at)
                    || !matches!(line.gap(at + 1), Gap::Space | Gap::Apostrophe)
                    || line.gap(at).is_tight();
                !is_in_code
                    && line.number_before(at).is_none()
                    && line.number_over(at).is_none_or(|number| number.is_article(line))
            }
            "auxiliary" => is_question,
            _ => false,
        }
    }

    fn keyword(&self, at: usize) -> Option<u32> {
        let is_empty = || {
            self.is_padding(at)
                || self.marks[at].covers == "auxiliary"
                || self.line.within(at, &[Tag::Courtesy, Tag::Hold, Tag::Yes])
        };
        if at >= self.marks.len() || is_empty() { None } else { keyword(self.line, at) }
    }

    /// Cuts a sentence before each opener, provided that both sides have something to say.
    fn cut(&self, sentence: Range<usize>) -> Vec<Range<usize>> {
        let line = self.line;
        let has_content = |span: Range<usize>| span.into_iter().any(|at| self.keyword(at).is_some());
        let is_punctuated = sentence.clone().any(|at| line.gap(at) == Gap::Pause)
            || line.before(sentence.end).contains(['.', '?', '!']);
        let (mut spans, mut start) = (Vec::<Range<usize>>::new(), sentence.start);
        for at in sentence.clone().skip(1).filter(|at| !line.gap(*at).is_tight()) {
            let after_pause = line.gap(at) == Gap::Pause;
            let is_linked = self.marks[at - 1].covers == "link" && !after_pause;
            let opens = match self.marks[at].starts {
                "aside" => true,
                "opener" | "choice" | "change" | "rule" if is_punctuated => after_pause,
                "opener" | "choice" | "change" | "rule" => !is_linked,
                // "and" or "if" goes with the subject after it.
                "link" => {
                    line.is_any(at, &[Tag::And, Tag::Clause])
                        && at - start >= 4
                        && (after_pause || !is_punctuated)
                        && self.marks.get(at + 1).is_some_and(|next| {
                            matches!(next.starts, "opener" | "choice" | "change" | "rule" | "aside")
                        })
                }
                _ => false,
            };
            let opens = opens
                || (at - start >= LONG_TOKENS
                    && (after_pause || line.is_any(at, &[Tag::And, Tag::Clause]))
                    && line.number_over(at).is_none());
            if (opens && has_content(start..at)) || at - start >= CLAUSE_TOKENS_MAX {
                spans.push(std::mem::replace(&mut start, at)..at);
            }
        }
        match spans.last_mut().filter(|_| !has_content(start..sentence.end) && sentence.end - start <= 4) {
            Some(last) => last.end = sentence.end,
            None => spans.push(start..sentence.end),
        }
        spans
    }

    fn clause(&self, span: Range<usize>) -> Clause {
        let line = self.line;
        let cued = |values: &[&str]| self.marks[span.clone()].iter().any(|mark| values.contains(&mark.starts));
        let tagged = |tags: &[Tag]| span.clone().any(|at| line.is_any(at, tags));
        let is_number = |at: usize| line.number_over(at).is_some_and(|number| !number.is_article(line));
        let mut keywords: Vec<_> = span.clone().filter_map(|at| self.keyword(at)).collect();
        keywords.sort_unstable();
        keywords.dedup();
        let is_question = line.is_question(&span);
        Clause {
            text: self.text(span.clone(), is_question, |at| self.is_left_out(at)),
            terse: self
                .text(span.clone(), is_question, |at| self.is_padding(at) || self.is_dispensable(at, is_question)),
            keywords,
            polarity: None,
            is_question,
            is_invitation: tagged(&[Tag::OpenQuestion]),
            has_number: span.clone().any(is_number) || tagged(&[Tag::Month, Tag::Weekday, Tag::Noon]),
            has_value: tagged(&[Tag::Month, Tag::Weekday, Tag::Noon])
                || (span.clone().any(is_number)
                    && (tagged(&[Tag::Currency, Tag::Hour, Tag::DayPart])
                        || span.clone().any(|at| line.gap(at) == Gap::Colon))),
            has_name: span
                .clone()
                .any(|at| line.is_proper(at) && line.word(at).len() > 1 && !line.follows(at, Tag::Title)),
            chooses: cued(&["choice"]) || tagged(&[Tag::Decision, Tag::Preference]),
            changes: cued(&["change"]),
            hints: cued(&["changes", "leans"]),
            constrains: cued(&["rule", "rules"]),
            reports: tagged(&[Tag::Done, Tag::Commitment, Tag::Problem]),
            offers: tagged(&[Tag::Proposal]),
            is_aside: cued(&["aside"]),
        }
    }

    /// The words as they were written, without those dropped. Signs such as "£" and "%" stay with their numbers.
    fn text(&self, span: Range<usize>, is_question: bool, is_dropped: impl Fn(usize) -> bool) -> String {
        let line = self.line;
        let is_space_or_stop = |c: char| c.is_whitespace() || ".,;:!?…".contains(c);
        let (mut text, mut follows_kept) = (String::new(), false);
        for at in span.clone() {
            let is_kept = !is_dropped(at);
            match (follows_kept, is_kept) {
                (true, true) => text.push_str(line.before(at)),
                (true, false) => text.push_str(line.before(at).trim_end_matches([' ', '-'])),
                (false, true) => {
                    text.push_str(if text.is_empty() { "" } else { " " });
                    text.push_str(
                        line.before(at)
                            .rsplit(is_space_or_stop)
                            .next()
                            .unwrap_or_default()
                            .trim_start_matches(['\'', '’', '-']),
                    );
                }
                (false, false) => {}
            }
            text.push_str(if is_kept { line.said(at..at + 1) } else { "" });
            follows_kept = is_kept;
        }
        if follows_kept {
            text.push_str(line.before(span.end).split(['.', ',', ';', '!', '?']).next().unwrap_or_default().trim_end());
        }
        text.truncate(text.trim_end_matches(is_space_or_stop).len());
        if is_question && !text.is_empty() { text + "?" } else { text }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(tag: &str, speaker: Speaker, text: &str) -> Vec<String> {
        clauses(text, speaker, &Locale::parse(tag).unwrap()).into_iter().map(|clause| clause.text).collect()
    }

    #[test]
    fn unpunctuated_speech_is_cut_into_clauses_without_its_fillers() {
        assert_eq!(
            texts("en-GB", Speaker::Caller, "erm no make it two tickets because my son is away i'll pay by card"),
            ["no", "make it two tickets", "because my son is away", "i'll pay by card"]
        );
        assert_eq!(
            texts("fr-FR", Speaker::Caller, "euh oui bon je prends la bleue il faut sonner deux fois"),
            ["oui", "je prends la bleue", "il faut sonner deux fois"]
        );
    }

    #[test]
    fn signs_and_negations_stay_with_their_words() {
        assert_eq!(
            texts("en-GB", Speaker::Agent, "Thank you. Of course, £12.50 is 10%. Would you like to add a bag?"),
            ["£12.50 is 10%", "Would you like to add a bag?"]
        );
        let asked =
            clauses("Would you like to add the bag at £5 a day?", Speaker::Agent, &Locale::parse("en").unwrap());
        assert_eq!(asked[0].terse, "add bag at £5 a day?");
        assert_eq!(texts("en-GB", Speaker::Caller, "no onions"), ["no onions"]);
        assert_eq!(
            texts("fr-FR", Speaker::Agent, "Merci, vous allez recevoir un SMS."),
            ["vous allez recevoir un SMS"]
        );
    }
}
