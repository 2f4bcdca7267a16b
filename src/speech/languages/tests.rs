//! Checks that every language is registered and complete.

use std::collections::BTreeSet;
use std::path::Path;

use super::*;
use crate::speech::words::Rules;

#[test]
fn every_file_in_the_directory_is_embedded() {
    let wording = |it: &Folder| [it.rules, it.prompt, it.profile, it.notice, it.export, it.memory_tools, it.grounding];
    let files = FOLDERS.iter().flat_map(|folder| folder.lexicon.iter().copied().chain(wording(folder)));
    let embedded: BTreeSet<_> = files.chain([NEUTRAL_RULES]).map(|file| file.path.into()).collect();

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/speech/languages");
    let list = |directory: &Path| directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    let on_disk = list(&root).into_iter().filter(|path| path.is_dir()).flat_map(|folder| list(&folder));
    let on_disk: BTreeSet<_> = on_disk.map(|path| path.strip_prefix(&root).unwrap().to_owned()).collect();
    assert_eq!(on_disk, embedded);
}

#[test]
fn every_language_has_every_rule() {
    for file in FOLDERS.iter().map(|folder| folder.rules).chain([NEUTRAL_RULES]) {
        file.assert_valid::<Rules>();
    }
}

#[test]
fn every_translation_has_the_placeholders_of_the_english_text() {
    let placeholders = |file: DataFile| {
        let table: toml::Table = toml::from_str(file.text).unwrap();
        let count = |text: &toml::Value| ["{}", "{days}"].map(|mark| text.as_str().map(|it| it.matches(mark).count()));
        table.iter().map(|(key, text)| (key.clone(), count(text))).collect::<BTreeSet<_>>()
    };
    let texts = |folder: &Folder| [folder.prompt, folder.profile, folder.notice, folder.memory_tools];
    for (file, english) in FOLDERS.iter().flat_map(|folder| texts(folder).into_iter().zip(texts(&FOLDERS[0]))) {
        assert_eq!(placeholders(file), placeholders(english), "{}", file.path);
    }
}
