//! Random values said in words are read back, and no text breaks a promise.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const FRENCH: &str = "zéro un deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize";
const FRENCH_TENS: &str = "- dix vingt trente quarante cinquante soixante";
const FRENCH_MONTHS: &str = "- janvier février mars avril mai juin juillet août septembre octobre novembre décembre";
const ENGLISH: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
                       sixteen seventeen eighteen nineteen";
const ENGLISH_TENS: &str = "- ten twenty thirty forty fifty sixty seventy eighty ninety";
const ENGLISH_MONTHS: &str = "- january february march april may june july august september october november december";

/// What the rules react to, to be shuffled.
const PIECES: &str = "A: | | | | 4970 1058 3629 4715 4111 0 06 12 2026 99999999999999999999999 quatre vingt dix cent mille et un \
    one hundred double oh a b d comme as in non pardon pas sorry not à_la_fin avec with carte card cryptogramme pin \
    password_is •••• •••••• arobase at point dot fr rue street mars march lundi demain h heures pm euros $ € , . ? : / - ' \
    nom name numéro number contrat iban FR76 code_postal postcode téléphone né_le madame Léa épeler répéter merci é 中 + \
    <think> </think> <break/> < > [noise] (cough) [ ] ( ) * ♪ speaker_1: thanks_for_watching your_phone_number_is";

fn nth(words: &str, n: u64) -> String {
    words.split_whitespace().nth(n as usize).unwrap().to_owned()
}

fn french(n: u64) -> String {
    let with_rest = |head: String, rest| if rest == 0 { head } else { format!("{head} {}", french(rest)) };
    let times = |count, word: &str| if count == 1 { word.to_owned() } else { format!("{} {word}", french(count)) };
    match n {
        0..=16 => nth(FRENCH, n),
        21 | 31 | 41 | 51 | 61 | 71 => format!("{}-et-{}", french(n.min(61) - 1), french(n - n.min(61) + 1)),
        17..=69 => with_rest(nth(FRENCH_TENS, n / 10), n % 10).replace(' ', "-"),
        70..=79 => format!("soixante-{}", french(n - 60)),
        80..=99 => with_rest("quatre-vingt".to_owned(), n - 80).replace(' ', "-"),
        100..=999 => with_rest(times(n / 100, "cent"), n % 100),
        _ => with_rest(times(n / 1000, "mille"), n % 1000),
    }
}

fn english(n: u64) -> String {
    let with_rest = |head: String, and, rest| if rest == 0 { head } else { format!("{head} {and}{}", english(rest)) };
    match n {
        0..=19 => nth(ENGLISH, n),
        20..=99 => with_rest(nth(ENGLISH_TENS, n / 10), "", n % 10),
        100..=999 => with_rest(format!("{} hundred", english(n / 100)), "and ", n % 100),
        _ => with_rest(format!("{} thousand", english(n / 1000)), "", n % 1000),
    }
}

fn french_pairs(pairs: &[u64]) -> Vec<String> {
    pairs.iter().map(|&pair| if pair < 10 { format!("zéro {}", french(pair)) } else { french(pair) }).collect()
}

fn digits(pairs: &[u64]) -> String {
    pairs.iter().map(|pair| format!("{pair:02}")).collect()
}

fn script() -> impl Strategy<Value = String> {
    let pieces: Vec<String> = PIECES.split_whitespace().map(|piece| piece.replace('_', " ")).collect();
    let piece = (prop::sample::select(pieces), prop::sample::select(vec![" ", " ", " ", " ", ""]));
    prop::collection::vec(piece, 0..60).prop_map(|pieces| {
        pieces.into_iter().map(|(piece, gap)| if piece == "A:" { " | A: ".to_owned() } else { piece + gap }).collect()
    })
}

fn locales() -> impl Strategy<Value = &'static str> {
    prop::sample::select(vec!["fr-FR", "fr-CA", "fr-BE", "en-GB", "en-US", "ar"])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn sums_in_words_are_read_back(units in 1..1_000_000_u64, cents in 2..100_u64) {
        let said = format!("j'ai payé {} euros {}", french(units), french(cents));
        for said in [said.replace('-', " ").replace('é', "e"), said] {
            prop_assert_eq!(Call::new("fr").converse(&said).values(Kind::Amount).concat(), format!("{units}.{cents:02} EUR"));
        }
        let said = format!("it was {} dollars and {} cents", english(units), english(cents));
        prop_assert_eq!(Call::new("en").converse(&said).values(Kind::Amount).concat(), format!("{units}.{cents:02} USD"));
    }

    #[test]
    fn phones_in_pairs_are_read_back_or_marked_uncertain(pairs in prop::collection::vec(0..100_u64, 4), cut in 0..4_usize) {
        let (expected, mut words) = (format!("+331{}", digits(&pairs)), french_pairs(&pairs));
        let call = Call::new("fr").converse(&format!("A: Votre téléphone ? | zéro un {}", words.join(" ").replace('-', " ")));
        let phone = call.standing().next().unwrap();
        prop_assert!(phone.value == expected || phone.uncertain, "{phone:?}");

        words[cut].insert_str(0, "| ");
        let call = Call::new("fr").converse(&format!("A: Votre téléphone ? | zéro un, {}", words.join(", ")));
        prop_assert_eq!(call.values(Kind::Phone), [expected]);
    }

    #[test]
    fn identifiers_keep_every_digit(pairs in prop::collection::vec(0..100_u64, 2..6)) {
        let said = format!("A: Votre numéro de contrat ? | k comme kilo, {}", french_pairs(&pairs).join(", "));
        prop_assert_eq!(Call::new("fr").converse(&said).values(Kind::Identifier).concat(), format!("K{}", digits(&pairs)));
        let one_by_one: Vec<String> = digits(&pairs).bytes().map(|digit| english((digit - b'0').into())).collect();
        let said = format!("my account number is {}", one_by_one.join(" "));
        prop_assert_eq!(Call::new("en").converse(&said).values(Kind::Identifier).concat(), digits(&pairs));
    }

    #[test]
    fn dates_of_birth_in_words_are_read_back(year in 1920..2020_u64, month in 1..=12_u64, day in 1..=28_u64) {
        let expected = format!("{year}-{month:02}-{day:02}");
        let said = format!("je suis né le {} {} {}", french(day), nth(FRENCH_MONTHS, month), french(year)).replace('-', " ");
        prop_assert_eq!(Call::new("fr").converse(&said).values(Kind::BirthDate).concat(), expected.clone());
        let in_century = if year % 100 < 10 { english(year) } else { format!("{} {}", english(year / 100), english(year % 100)) };
        let said = format!("A: Date of birth? | {} {} {in_century}", english(day), nth(ENGLISH_MONTHS, month));
        prop_assert_eq!(Call::new("en-GB").converse(&said).values(Kind::BirthDate).concat(), expected);
    }

    #[test]
    fn a_card_is_masked_wherever_it_is_cut(body in prop::collection::vec(0..100_u64, 6), cut in 1..8_usize) {
        let with_last = |last| [&[49], &body[..], &[last]].concat();
        let pairs = (0..10).map(|last| with_last(50 + last)).find(|pairs| luhn::passes_luhn(&digits(pairs))).unwrap();
        let mut words = french_pairs(&pairs);
        words[cut].insert_str(0, "| A: Oui ? | ");
        let call = Call::new("fr").converse(&words.join(", "));
        prop_assert_eq!(call.transcript().replace(',', ""), "•••• | Oui ? | ••••");
        prop_assert_eq!(call.dialogue.facts(), []);
    }

    #[test]
    fn no_artefact_hides_a_card_from_the_mask(
        artefacts in prop::collection::vec(prop::sample::select(vec!["", "(cough)", "[NOISE]", "<break/>", "</S1><S1>", "Speaker 1:"]), 4),
        copies in 1..4_usize,
        question in prop::sample::select(vec!["Hello.", "Your order number?", "Your card number?", "Your PIN?"]),
    ) {
        let groups = ["4970", "1058", "3629", "4715"];
        let said: String = artefacts.iter().zip(groups).map(|(artefact, group)| format!("{artefact} {group} ")).collect();
        let call = Call::new("en").converse(&format!("A: {question} | {}", said.repeat(copies)));
        let stored = format!("{} {:?} {:?}", call.transcript(), call.dialogue.facts(), call.last.with_secret);
        prop_assert!(groups.iter().all(|group| !stored.contains(group)), "{stored}");
        prop_assert!(same_but_for_masks(&call.kept[1].1, said.repeat(copies).trim()), "{stored}");
    }

    #[test]
    fn a_call_rebuilt_from_its_kept_text_is_the_same_call(script in script(), locale in locales()) {
        let call = Call::new(locale).converse(&script);
        let rebuilt = call.rebuilt();
        prop_assert_eq!(&rebuilt.kept, &call.kept);
        prop_assert_eq!(rebuilt.dialogue.facts(), call.dialogue.facts());
    }

    #[test]
    fn no_text_panics(text in prop_oneof![script(), ".{0,80}"], locale in locales(), from in 0..90_usize, to in 0..90_usize) {
        let mut call = Call::new(locale).converse("A: Votre nom ? Your name?");
        call.hear(Utterance { alternatives: &[text.to_uppercase()], ..Utterance::new(0, Speaker::Caller, &text) });
        let locale = Locale::parse(locale).unwrap();
        let outline = Outline::new(&text, &locale);
        prop_assert!(outline.sentences().all(|span| text.get(span).is_some()));
        let by_sentence: Vec<_> = outline.sentences().flat_map(|span| outline.keywords_in(span)).copied().collect();
        prop_assert_eq!(by_sentence, keywords(&text, &locale));
        prop_assert!(keywords(&text, &locale).len() <= text.len());
        let masked = mask_spans(&text, &[from..to, to..from]);
        prop_assert!(from.min(to) < text.len() || masked == text);
        let json = serde_json::json!({ "cvv": from, "text": text }).to_string();
        prop_assert!(serde_json::from_str::<serde_json::Value>(&mask_cards(&json).unwrap_or(json)).is_ok());
    }
}
