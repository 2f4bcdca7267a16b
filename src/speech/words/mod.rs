//! The first stage: tokens, what the lexicon says of them, and the numbers and spellings that they make.

mod data_file;
mod dictation;
mod gist_class;
pub mod label;
mod language;
mod lexicon;
mod line;
mod marker;
mod qualifier;
mod schema;
mod spelling;
mod tag;
mod term;
mod token;

pub use data_file::DataFile;
pub use dictation::{Mode, Run, without_remark};
pub use gist_class::GistClass;
pub use language::{Language, Rules};
pub use lexicon::Lexicon;
pub use line::{Hit, Line, Number, readings};
pub use marker::Marker;
pub use qualifier::Qualifier;
pub use spelling::{Hint, Spelling, letter_at};
pub use tag::Tag;
pub use term::Term;
pub use token::{Gap, MASK, Shape, UNHEARD, fold};
