//! A language's phrases, compiled from its data files into a trie of words.
//!
//! A data file has sections named after a [`Tag`]. Each line of a section lists phrases, after an optional value:
//!
//! ```text
//! # A comment.
//! [field]
//! phone = (numéro de|) (téléphone|portable), gsm
//! ```
//!
//! `schema` says which values each section accepts.
//!
//! Parentheses hold choices, of which one may be empty. Case, accents and hyphens do not matter. A phrase with an
//! apostrophe is also known without it ("dont"), so write a space where that would make another word ("we ll").

use rustc_hash::FxHashMap;

use super::schema::Sense;
use super::token::{fold, tokenize};
use super::{DataFile, Tag};

/// A word's place in the trie, which is also the node of the phrase made of that word alone.
pub type WordId = u32;

#[derive(Default)]
pub struct Lexicon {
    words: FxHashMap<Box<str>, WordId>,
    nodes: Vec<Node>,
    /// The first and last names, folded.
    names: Vec<(Tag, Box<str>)>,
}

/// A phrase, or the start of one.
#[derive(Default)]
pub struct Node {
    /// The tags of `senses`.
    pub tags: u128,
    pub senses: Vec<Sense>,
    /// The nodes that one more word leads to, sorted by word.
    next: Vec<(WordId, u32)>,
    /// A bit for each of those words, modulo 64. It spares most searches of `next`.
    next_bits: u64,
}

impl Lexicon {
    /// Compiles the files. An invalid line is left out, and fails the tests.
    pub fn build(files: &[DataFile]) -> Self {
        let mut lexicon = Self::default();
        for Entry { sense, phrases } in files.iter().flat_map(|&file| entries(file)).flatten() {
            let tag = sense.tag;
            for phrase in phrases {
                lexicon.insert(&phrase, sense);
                if matches!(tag, Tag::FirstName | Tag::LastName) {
                    lexicon.names.push((tag, fold(&phrase).into()));
                }
                if phrase.contains('\'') {
                    lexicon.insert(&phrase.replace('\'', ""), sense);
                }
            }
        }
        lexicon
    }

    pub fn word(&self, folded: &str) -> Option<WordId> {
        self.words.get(folded).copied()
    }

    pub fn node(&self, word: WordId) -> Option<&Node> {
        self.nodes.get(word as usize)
    }

    /// The node reached by appending `word` to the phrase of `node`.
    pub fn after(&self, node: &Node, word: WordId) -> Option<&Node> {
        if node.next_bits >> (word % 64) & 1 == 0 {
            return None;
        }
        let at = node.next.binary_search_by_key(&word, |&(word, _)| word).ok()?;
        self.node(node.next.get(at)?.1)
    }

    /// Whether this one folded word has the tag.
    pub fn knows(&self, folded: &str, tag: Tag) -> bool {
        self.word(folded).and_then(|word| self.node(word)).is_some_and(|node| node.tags & tag.bit() != 0)
    }

    /// The known first names, or last names.
    pub fn names(&self, tag: Tag) -> impl Iterator<Item = &str> {
        self.names.iter().filter(move |name| name.0 == tag).map(|name| &*name.1)
    }

    fn insert(&mut self, phrase: &str, sense: Sense) {
        let (tokens, folded) = tokenize(phrase);
        let mut at = None;
        for word in tokens.into_iter().filter_map(|token| folded.get(token.folded)) {
            let word = self.word(word).unwrap_or_else(|| {
                let id = self.new_node();
                self.words.insert(word.into(), id);
                id
            });
            at = Some(at.map_or(word, |node| self.child(node, word)));
        }
        // A phrase keeps the first value that it is given in a section.
        if let Some(node) = at.and_then(|at| self.nodes.get_mut(at as usize)).filter(|n| n.tags & sense.tag.bit() == 0)
        {
            node.tags |= sense.tag.bit();
            node.senses.push(sense);
        }
    }

    fn child(&mut self, parent: u32, word: WordId) -> u32 {
        let fresh = self.nodes.len() as u32;
        let Some(Node { next, next_bits, .. }) = self.nodes.get_mut(parent as usize) else { return parent };
        *next_bits |= 1 << (word % 64);
        match next.binary_search_by_key(&word, |&(word, _)| word) {
            Ok(at) => next.get(at).map_or(parent, |&(_, node)| node),
            Err(at) => {
                next.insert(at, (word, fresh));
                self.new_node()
            }
        }
    }

    fn new_node(&mut self) -> u32 {
        self.nodes.push(Node::default());
        self.nodes.len() as u32 - 1
    }
}

/// One line of phrases.
struct Entry {
    sense: Sense,
    phrases: Vec<String>,
}

/// Parses each line of phrases. An error names the file, the line and the cause.
fn entries(file: DataFile) -> impl Iterator<Item = Result<Entry, String>> {
    let mut section = "";
    let lines = file.text.lines().map(str::trim).zip(1..);
    lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).filter_map(move |(line, number)| {
        if let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            section = name;
            return None;
        }
        Some(entry(section, line).map_err(|cause| format!("{}:{number}: {cause}", file.path)))
    })
}

fn entry(section: &str, line: &'static str) -> Result<Entry, String> {
    let tag = section.parse().map_err(|_| format!("there is no section [{section}]"))?;
    let (value, patterns) = line.split_once(" = ").unwrap_or(("", line));
    let sense = Sense::parse(tag, value).ok_or_else(|| format!("[{section}] does not accept the value `{value}`"))?;
    let phrases: Vec<String> = patterns.split(',').flat_map(expand).collect();
    match phrases.iter().find(|phrase| phrase.contains(['(', ')', '|', '=']) || phrase.trim().is_empty()) {
        Some(phrase) => Err(format!("`{}` is not a phrase", phrase.trim())),
        None => Ok(Entry { sense, phrases }),
    }
}

/// Every phrase that a pattern stands for.
fn expand(pattern: &str) -> Vec<String> {
    let group = pattern.split_once('(').and_then(|(head, rest)| Some((head, rest.split_once(')')?)));
    let Some((head, (choices, tail))) = group else { return vec![pattern.to_owned()] };
    let tails = expand(tail);
    choices.split('|').flat_map(|choice| tails.iter().map(move |tail| format!("{head}{choice}{tail}"))).collect()
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;
    use crate::speech::languages;

    fn errors(file: DataFile) -> Vec<String> {
        entries(file).filter_map(Result::err).collect()
    }

    #[test]
    fn every_line_of_data_is_well_formed() {
        let files = languages::all().iter().flat_map(|language| language.lexicon_files);
        assert_eq!(files.copied().flat_map(errors).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn a_mistake_is_reported_with_its_file_and_line() {
        for (text, cause) in [
            ("[mont]\n1 = januar", "there is no section [mont]"),
            ("[month]\n13 = januar", "[month] does not accept the value `13`"),
            ("[month]\njanuar", "[month] does not accept the value ``"),
            ("[problem]\nwaek = kaputt", "[problem] does not accept the value `waek`"),
            ("[problem]\nsure = kaputt", "[problem] does not accept the value `sure`"),
            ("[stop]\nweak = und", "[stop] does not accept the value `weak`"),
            ("[field]\nphone:mobil = handy", "[field] does not accept the value `phone:mobil`"),
            ("[topic]\ncontrat = vertrag", "[topic] does not accept the value `contrat`"),
            ("[privacy]\ndelete = lösche", "[privacy] does not accept the value `delete`"),
            ("[stop]\n(der|die", "`(der|die` is not a phrase"),
        ] {
            assert_eq!(errors(DataFile { path: "de/a.txt", text }), [format!("de/a.txt:2: {cause}")]);
        }
    }

    #[test]
    fn every_language_fills_every_section_that_is_not_optional() {
        use Tag::*;
        // These describe constructions that some languages lack.
        let optional =
            [Minus, MinutesBefore, OffsetAfter, Oh, Past, PostcodeArea, Score, SoundsLike, StreetAfter, StreetBefore];
        for language in languages::all() {
            let used = language.lexicon().nodes.iter().fold(Tag::bits(&optional), |tags, node| tags | node.tags);
            assert_eq!(Tag::iter().filter(|tag| used & tag.bit() == 0).collect::<Vec<_>>(), [], "{}", language.code);
        }
    }

    #[test]
    fn every_tag_has_phrases() {
        let used = languages::all().iter().flat_map(|l| &l.lexicon().nodes).fold(0, |tags, node| tags | node.tags);
        assert_eq!(Tag::iter().filter(|tag| used & tag.bit() == 0).collect::<Vec<_>>(), []);
    }
}
