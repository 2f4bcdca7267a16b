//! Locales, keywords, sentences and health.

use super::*;

fn locale(tag: &str) -> Locale {
    Locale::parse(tag).unwrap()
}

#[test]
fn a_tag_is_read_in_any_case_and_says_whether_it_has_rules() {
    assert_eq!(locale(" FR_be ").tag(), "fr-BE");
    assert_eq!(locale("zh-hant-tw").tag(), "zh-Hant-TW");
    assert_eq!((locale("fr").region(), locale("en-gb").region(), locale("de").region()), ("FR", "GB", ""));
    assert!(locale("en-AU").is_supported() && !locale("de-DE").is_supported());
    for tag in ["", "f", "french", "fr-", "fr FR", "12-FR", "fr-é"] {
        assert!(Locale::parse(tag).is_err(), "{tag}");
    }
}

#[test]
fn a_tag_with_unusual_subtags_is_accepted() {
    for tag in ["es-419", "en-US-posix", "fr-FR-u-CA-gregory", "zh-yue-HK", "en-US-US", "fr-x", "fr-A1", "und"] {
        assert_eq!(locale(&tag.to_uppercase()).tag(), tag);
    }
    assert_eq!(locale("es-419").region(), "");
}

#[test]
fn keywords_ignore_case_accents_endings_and_empty_words() {
    let (fr, en) = (locale("fr"), locale("en"));
    assert_eq!(keywords("Euh, les CHAMBRES sont réservées", &fr), keywords("chambre reserve", &fr));
    assert_eq!(keywords("quarante-deux", &fr), keywords("42", &fr));
    assert_eq!(keywords(r#"{"delivery_windows": "QX7342"}"#, &en), keywords("the deliveries window, qx7342", &en));
    assert_ne!(keywords("violet", &fr), keywords("vert", &fr));
    assert_eq!(keywords("oui alors euh c'est ça", &fr), [0_u32; 0]);
}

#[test]
fn sentences_follow_punctuation_and_else_clauses() {
    let cut = |text: &'static str, tag| {
        Outline::new(text, &locale(tag)).sentences().map(|span| &text[span]).collect::<Vec<_>>()
    };
    assert_eq!(
        cut(" Dr. Lee paid $12.50 at a.b@c.com. Really?! Yes ", "en"),
        ["Dr. Lee paid $12.50 at a.b@c.com.", "Really?!", "Yes"]
    );
    assert_eq!(
        cut("la box est dans le cellier parce que c'était plus simple pour lui et il a tiré un câble", "fr"),
        ["la box est dans le cellier", "parce que c'était plus simple pour lui", "et il a tiré un câble"]
    );
    assert_eq!(cut(" … ", "fr"), [""; 0]);
}

#[test]
fn health_is_recognised_in_the_calls_language_or_in_any() {
    assert!(mentions_health("Je suis DIABETIQUE", &locale("fr")));
    assert!(mentions_health("after my surgery", &locale("de")));
    assert!(!mentions_health("I'll call about the bill, I'm tired of waiting", &locale("en")));
    assert!(!mentions_health("mon enceinte ne marche plus", &locale("fr")));
}
