//! Cuts a message into short clauses that can be quoted alone, and says what kind of thing each one says.

mod reader;

use std::ops::Range;

use smallvec::SmallVec;

use super::words::Line;
use super::{Locale, Speaker};

/// One clause, without its fillers and politeness.
#[derive(Debug, Clone, Default)]
pub struct Clause {
    pub text: String,
    /// An agent's text without articles, and a question also without its auxiliaries. A caller's is empty.
    pub terse: String,
    /// Its keywords, sorted, each once.
    pub keywords: SmallVec<[u32; 12]>,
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

impl Clause {
    fn flags(&mut self) -> [&mut bool; 12] {
        [
            &mut self.is_question,
            &mut self.is_invitation,
            &mut self.has_number,
            &mut self.has_value,
            &mut self.has_name,
            &mut self.chooses,
            &mut self.changes,
            &mut self.constrains,
            &mut self.hints,
            &mut self.reports,
            &mut self.offers,
            &mut self.is_aside,
        ]
    }
}

/// The clauses of a message, packed so that a call can keep them between compactions. It holds no text.
#[derive(Debug, Default)]
pub struct Gist {
    clauses: Vec<Packed>,
    keywords: Vec<u32>,
    /// The bytes of the message that make up each clause's text, and then its terse text.
    spans: Vec<Range<u16>>,
}

/// A clause's flags, and how many keywords and spans it has.
#[derive(Debug, Clone, Copy)]
struct Packed {
    flags: u16,
    polarity: Option<bool>,
    keywords: u16,
    text_spans: u16,
    terse_spans: u16,
}

impl Gist {
    /// Reads the first 64 KB of a message, which is over an hour of speech. Clauses that say nothing are left out.
    pub fn new(message: &str, speaker: Speaker, locale: &Locale) -> Self {
        let line = Line::new(&message[..message.floor_char_boundary(u16::MAX.into())], locale.speech_language());
        let mut gist = Self::default();
        reader::read(&line, speaker, |clause, text, terse| gist.push(clause, text, terse));
        gist.clauses.shrink_to_fit();
        gist.keywords.shrink_to_fit();
        gist.spans.shrink_to_fit();
        gist
    }

    fn push(&mut self, mut clause: Clause, text: &[Range<usize>], terse: &[Range<usize>]) {
        self.clauses.push(Packed {
            flags: clause.flags().into_iter().rev().fold(0, |flags, flag| flags << 1 | u16::from(*flag)),
            polarity: clause.polarity,
            keywords: clause.keywords.len() as u16,
            text_spans: text.len() as u16,
            terse_spans: terse.len() as u16,
        });
        self.keywords.extend_from_slice(&clause.keywords);
        self.spans.extend(text.iter().chain(terse).map(|span| span.start as u16..span.end as u16));
    }

    /// The clauses, in order. `message` is the one that was read.
    pub fn clauses(&self, message: &str) -> impl Iterator<Item = Clause> {
        let (mut keywords, mut spans) = (self.keywords.as_slice(), self.spans.as_slice());
        self.clauses.iter().map(move |packed| {
            let own = keywords.split_off(..packed.keywords.into()).unwrap_or_default();
            let mut clause =
                Clause { keywords: SmallVec::from_slice(own), polarity: packed.polarity, ..Clause::default() };
            clause.flags().into_iter().enumerate().for_each(|(bit, flag)| *flag = packed.flags >> bit & 1 == 1);
            let is_question = clause.is_question;
            let mut text = |count: u16| join(message, spans.split_off(..count.into()).unwrap_or_default(), is_question);
            (clause.text, clause.terse) = (text(packed.text_spans), text(packed.terse_spans));
            clause
        })
    }
}

fn join(message: &str, spans: &[Range<u16>], is_question: bool) -> String {
    let mut text = String::with_capacity(spans.iter().map(|span| span.len() + 1).sum());
    for span in spans {
        text.extend((!text.is_empty()).then_some(' '));
        text.push_str(message.get(span.start.into()..span.end.into()).unwrap_or_default());
    }
    text.extend((is_question && !text.is_empty()).then_some('?'));
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clauses(text: &str, speaker: Speaker, locale: &Locale) -> Vec<Clause> {
        Gist::new(text, speaker, locale).clauses(text).collect()
    }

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
    fn a_message_is_read_up_to_its_limit() {
        let texts = texts("fr-FR", Speaker::Caller, &"Le vélo est cassé. ".repeat(4000));
        assert_eq!(texts.len(), usize::from(u16::MAX).div_ceil("Le vélo est cassé. ".len()));
        assert!(texts.iter().all(|text| "Le vélo est cassé".starts_with(text)), "{:?}", texts.last());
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
