//! The canonical form of a value that a tool, a model or the platform wrote.

use jiff::civil::{Date, Time};

use crate::speech::cue::{self, Cues};
use crate::speech::find::{self, Candidate, Context, Earlier};
use crate::speech::words::{Line, Tag, label};
use crate::speech::{Kind, Setting, Speaker, languages, normalise_phone};

/// No value of a known kind is longer.
const TEXT_BYTES_MAX: usize = 512;

/// The text as a fact of this kind would hold it, if it is one.
pub fn canonical(kind: Kind, text: &str, setting: &Setting) -> Option<String> {
    if text.is_empty() || text.len() > TEXT_BYTES_MAX {
        return None;
    }
    let read = || {
        let line = Line::new(text, setting.locale.speech_language());
        let found = read_values(&line, setting, Speaker::Caller, &[kind], Earlier::default());
        let [only] = <[Candidate; 1]>::try_from(found).ok()?;
        let is_kind = only.kind == kind || (kind, only.kind) == (Kind::Date, Kind::BirthDate);
        (is_kind && only.span.start <= 1 && only.span.end == line.len()).then_some(only.value)
    };
    match kind {
        Kind::Date => text.parse::<Date>().ok().map(|date| date.to_string()).or_else(read),
        Kind::Time if text.contains(':') => {
            let typed = text.trim_end_matches('Z').parse::<Time>().ok();
            typed.map(|time| time.strftime("%H:%M").to_string()).or_else(read)
        }
        Kind::Time | Kind::Amount => read(),
        Kind::Phone => normalise_phone(text, setting.locale.region()),
        Kind::Email => {
            let (user, domain) = text.split_once('@')?;
            (!user.is_empty() && domain.contains('.') && !text.contains(char::is_whitespace))
                .then(|| text.to_lowercase())
        }
        Kind::Iban => Some(text.replace(' ', "").to_uppercase()),
        _ => Some(text.to_owned()),
    }
}

/// The kinds of fact that a field holds, by its names in any language and by what its value looks like.
pub fn kinds_held(names: &str, value: &str, setting: &Setting) -> Vec<Kind> {
    let kind = |kind, label: Option<&str>| if label == Some(label::NATIONAL_ID) { Kind::NationalId } else { kind };
    let mut kinds = Vec::new();
    for language in languages::all() {
        let line = Line::new(names, language);
        kinds.extend(
            line.all(Tag::Field).filter_map(cue::Slot::named_by).map(|slot| kind(slot.kind, slot.label.as_deref())),
        );
    }
    let found = read_values(
        &Line::new(value, setting.locale.speech_language()),
        setting,
        Speaker::Caller,
        &[],
        Earlier::default(),
    );
    kinds.extend(found.iter().filter(|value| !value.uncertain).map(|value| kind(value.kind, value.label.as_deref())));
    kinds
}

/// The values in a line, read as the answer to a question about these kinds.
pub fn read_values(
    line: &Line<'_>,
    setting: &Setting,
    speaker: Speaker,
    kinds: &[Kind],
    earlier: Earlier<'_>,
) -> Vec<Candidate> {
    let wants: Vec<cue::Slot> = kinds.iter().map(|&kind| cue::Slot { kind, label: None, vague: false }).collect();
    let context =
        Context { setting, speaker, slots: &wants, tense: 0, day_part: None, opening: false, spelling: false, earlier };
    find::candidates(line, &Cues::of(line, &setting.identifiers), context)
}
