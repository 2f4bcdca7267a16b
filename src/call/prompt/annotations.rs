//! What callmem has added to the prompt since the last compaction. It is journalled as it was written, so that every
//! later prompt repeats it byte for byte, on any replica.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::call::block::Counted;

/// Lines that callmem added to the prompt. This is a stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    pub(super) kind: AnnotationKind,
    /// The caller's message that it goes with. For the head, how many messages had left the prompt.
    pub(super) message: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) lines: Vec<Arc<str>>,
    /// A hash of each thing that it tells. Lines of the profile are only named here, since they are not journalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) told: Vec<u32>,
    /// A hash of each thing that must still exist for it to be true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) depends_on: Vec<u32>,
    /// The tokens that did not fit in it.
    #[serde(default)]
    pub(super) left_out: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnnotationKind {
    /// The profile and the memory block that open the conversation.
    Head,
    /// Exact forms of what the caller has just said.
    Values,
    /// What the platform has set.
    Platform,
    /// Lines of a profile that has just opened.
    Profile,
    /// Turns that were recalled.
    Recalled,
}

impl Annotation {
    pub(super) fn new(kind: AnnotationKind, message: usize, lines: &[Counted]) -> Self {
        let lines = lines.iter().map(|line| line.text.clone()).collect();
        Self { kind, message, lines, told: Vec::new(), depends_on: Vec::new(), left_out: 0 }
    }
}

/// The annotations in force, oldest first.
#[derive(Debug, Clone, Default)]
pub struct Annotations(Vec<Arc<(Annotation, CountedLines)>>);

/// They are counted when first shown, since a reload adds many annotations that a later one replaces.
type CountedLines = OnceLock<Vec<Counted>>;

impl Annotations {
    pub fn iter(&self) -> impl Iterator<Item = (&Annotation, &[Counted])> {
        self.0.iter().map(|each| {
            let (annotation, lines) = &**each;
            (annotation, lines.get_or_init(|| annotation.lines.iter().cloned().map(Counted::new).collect()).as_slice())
        })
    }

    pub fn head(&self) -> Option<(&Annotation, &[Counted])> {
        self.iter().find(|(annotation, _)| annotation.kind == AnnotationKind::Head)
    }

    pub fn has_told(&self, key: u32) -> bool {
        self.iter().any(|(annotation, _)| annotation.told.contains(&key))
    }

    /// A new head replaces the old one, and the notes whose news it now holds.
    pub fn add(&mut self, annotation: Annotation) {
        if annotation.kind == AnnotationKind::Head {
            self.retain(|old| matches!(old.kind, AnnotationKind::Values | AnnotationKind::Recalled));
        }
        self.0.push(Arc::new((annotation, OnceLock::new())));
    }

    /// After a compaction, only the exact forms of turns still shown stay, and what was recalled for the current turn.
    pub fn compact(&mut self, evicted: usize, latest_caller: Option<usize>) {
        self.retain(|annotation| match annotation.kind {
            AnnotationKind::Values => annotation.message >= evicted || Some(annotation.message) == latest_caller,
            AnnotationKind::Recalled => Some(annotation.message) == latest_caller,
            AnnotationKind::Head | AnnotationKind::Platform | AnnotationKind::Profile => false,
        });
    }

    /// Discards whatever may quote the message at `index`, which has changed.
    pub fn invalidate(&mut self, index: usize) {
        self.retain(|annotation| annotation.message + usize::from(annotation.kind != AnnotationKind::Head) <= index);
    }

    fn retain(&mut self, keep: impl Fn(&Annotation) -> bool) {
        self.0.retain(|each| keep(&each.0));
    }
}
