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
//! Parentheses hold choices, of which one may be empty. Case, accents and hyphens do not matter. A phrase with an
//! apostrophe is also known without it ("dont"), so write a space where that would make another word ("we ll").

use rustc_hash::FxHashMap;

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
}

#[derive(Clone, Copy)]
pub struct Sense {
    pub tag: Tag,
    pub value: &'static str,
    /// The value as a number, or 0.
    pub number: i32,
}

impl Lexicon {
    pub fn build(files: &[DataFile]) -> Self {
        let mut lexicon = Self::default();
        for (tag, value, phrases) in files.iter().flat_map(|file| entries(file.text)) {
            let Some(tag) = tag else { continue };
            let sense = Sense { tag, value, number: value.parse().unwrap_or(0) };
            for phrase in phrases.split(',').flat_map(expand) {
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

    /// The phrase that `word` adds to `node`.
    pub fn after(&self, node: &Node, word: WordId) -> Option<&Node> {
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
        // The first value given to a phrase stands.
        if let Some(node) = at.and_then(|at| self.nodes.get_mut(at as usize)).filter(|n| n.tags & sense.tag.bit() == 0)
        {
            node.tags |= sense.tag.bit();
            node.senses.push(sense);
        }
    }

    fn child(&mut self, parent: u32, word: WordId) -> u32 {
        let fresh = self.nodes.len() as u32;
        let Some(Node { next, .. }) = self.nodes.get_mut(parent as usize) else { return parent };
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

/// Each line of phrases, with its value and its section's tag, if there is such a tag.
fn entries(file: &'static str) -> impl Iterator<Item = (Option<Tag>, &'static str, &'static str)> {
    let mut tag = None;
    file.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(move |line| {
        if let Some(section) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            tag = section.parse().ok();
            return None;
        }
        let (value, phrases) = line.split_once(" = ").unwrap_or(("", line));
        Some((tag, value, phrases))
    })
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

    #[test]
    fn every_line_of_data_is_well_formed() {
        for (tag, _, phrases) in
            languages::all().iter().flat_map(|l| l.lexicon_files).flat_map(|file| entries(file.text))
        {
            assert!(tag.is_some(), "no known section holds {phrases}");
            for phrase in phrases.split(',').flat_map(expand) {
                assert!(!phrase.contains(['(', ')', '|', '=']) && !phrase.trim().is_empty(), "{phrases}");
            }
        }
    }

    #[test]
    fn every_tag_has_phrases() {
        let used = languages::all().iter().flat_map(|l| &l.lexicon().nodes).fold(0, |tags, node| tags | node.tags);
        assert_eq!(Tag::iter().filter(|tag| used & tag.bit() == 0).collect::<Vec<_>>(), []);
    }
}
