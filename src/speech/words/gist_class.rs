//! The classes of the lexicon's `gist` section: words that shape a clause, or that a quote can do without.

/// What a phrase does in a clause.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum GistClass {
    Article,
    /// It opens a reason or a story.
    Aside,
    Auxiliary,
    /// It opens a clause that takes something back.
    Change,
    /// It hints at a change, anywhere in a clause.
    Changes,
    /// It opens a request or a decision.
    Choice,
    /// It hints at a constraint.
    Leans,
    /// It joins a clause to the one before.
    Link,
    /// It opens a clause, and says no more.
    Opener,
    /// It adds nothing.
    Padding,
    /// It opens a constraint.
    Rule,
    /// It states a constraint, anywhere in a clause.
    Rules,
}
