//! Phone numbers, from any way of writing them to E.164.

use rlibphonenumber::{NumberLengthType, PhoneNumber, PhoneNumberFormat, Region};

/// France and its overseas regions share one dialling plan, under several country codes.
const FRENCH_PLAN: [Region; 7] = [Region::FR, Region::RE, Region::GP, Region::MQ, Region::GF, Region::YT, Region::PM];
const TYPED_BYTES_MAX: usize = 64;
const URI_SCHEMES: [&str; 4] = ["tel", "sip", "sips", "whatsapp"];

/// The E.164 form of a typed number. A national number is read in `region`, a code such as `FR`.
///
/// The length must be right for the country. The range need not be in service, since numbering plans change.
pub fn normalise_phone(text: &str, region: &str) -> Option<String> {
    let text = without_uri(text.trim());
    if text.len() > TYPED_BYTES_MAX {
        return None;
    }
    let mut dialled = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '0'..='9' => dialled.push(c),
            '+' if dialled.is_empty() => dialled.push(c),
            '+' => return None,
            _ if c.is_alphanumeric() => return None,
            _ => {}
        }
    }
    read(&dialled, region).map(|phone| phone.e164)
}

/// The number in what a switchboard gives: `"Marc" <sip:+33639981234@pbx.example;user=phone>`.
fn without_uri(text: &str) -> &str {
    let uri = text.split_once('<').and_then(|(_, rest)| rest.split_once('>')).map_or(text, |(uri, _)| uri);
    let is_known = |(scheme, _): &(&str, &str)| URI_SCHEMES.iter().any(|known| scheme.eq_ignore_ascii_case(known));
    uri.split_once(':').filter(is_known).and_then(|(_, rest)| rest.split(['@', ';']).next()).unwrap_or(text)
}

/// A number of a possible length.
pub(super) struct Phone {
    pub e164: String,
    /// It is in a range in service, or as long as those that are.
    pub plausible: bool,
}

/// Reads digits, after an optional `+`.
pub(super) fn read(dialled: &str, region: &str) -> Option<Phone> {
    let region = Region::from_code(&region.to_ascii_uppercase()).ok();
    let parsed = match (PhoneNumber::parse(dialled, region), dialled.strip_prefix("00")) {
        (Ok(number), _) if is_possible(&number) => number,
        // People write 00 even where the international prefix is another.
        (_, Some(international)) => PhoneNumber::parse(format!("+{international}"), None).ok().filter(is_possible)?,
        _ => return None,
    };
    let in_french_plan = parsed.country_code == 33
        || (!dialled.starts_with('+')
            && !dialled.starts_with("00")
            && region.is_some_and(|r| FRENCH_PLAN.contains(&r)));
    let number =
        if in_french_plan && !parsed.is_valid() { elsewhere_in_plan(&parsed).unwrap_or(parsed) } else { parsed };
    // Some countries also have short numbers, which the first digits of a full number could be mistaken for.
    let usual_digits = if matches!(number.country_code, 1 | 44) { 10 } else { 9 };
    let national = number.get_national_significant_number();
    let is_trunk_prefix = national.starts_with('0') || (number.country_code == 1 && national.starts_with('1'));
    let plausible = (national.len() == usual_digits && !is_trunk_prefix) || number.is_valid();
    Some(Phone { e164: number.format_as(PhoneNumberFormat::E164).into_owned(), plausible })
}

/// A number as a caller in `region` would say it: without its country code if it is from there.
pub(super) fn as_dialled(e164: &str, region: &str) -> String {
    let national = PhoneNumber::parse(e164, None).ok().map(|number| {
        number.format_as(PhoneNumberFormat::National).chars().filter(char::is_ascii_digit).collect::<String>()
    });
    national
        .filter(|digits| read(digits, region).is_some_and(|phone| phone.e164 == e164))
        .unwrap_or_else(|| e164.to_owned())
}

/// Loads the metadata and compiles the patterns of the usual regions.
pub(super) fn warm_up() {
    for region in ["FR", "BE", "CH", "CA", "US", "GB"] {
        for dialled in ["0612345678", "0692123456", "0000000000", "021234567", "4155550138", "07700900461", "+3312"] {
            read(dialled, region);
        }
    }
}

fn is_possible(number: &PhoneNumber) -> bool {
    matches!(number.is_possible_with_reason(), Ok(NumberLengthType::IsPossible))
}

fn elsewhere_in_plan(number: &PhoneNumber) -> Option<PhoneNumber> {
    let national = format!("0{}", number.national_number);
    let regions = FRENCH_PLAN.iter().filter(|_| national.len() == 10);
    regions.filter_map(|&region| PhoneNumber::parse(&national, Some(region)).ok()).find(|n| n.is_valid())
}

#[cfg(test)]
mod tests {
    use super::normalise_phone;

    #[test]
    fn every_way_of_typing_a_number_gives_one_form() {
        for typed in [
            "0612345678",
            " 06 12 34 56 78 ",
            "06.12.34.56.78",
            "06-12-34-56-78",
            "06\u{a0}12\u{a0}34\u{a0}56\u{a0}78",
            "0033612345678",
            "33612345678",
            "+33 (0)6 12 34 56 78",
            "(+33) 6 12 34 56 78",
            "tel:+33612345678",
            "whatsapp:+33612345678",
            "sip:0612345678@10.0.0.7:5060",
            "\"Marc\" <SIP:+33612345678@pbx.example;user=phone>;tag=1",
        ] {
            assert_eq!(normalise_phone(typed, "fr").as_deref(), Some("+33612345678"), "{typed}");
        }
        assert_eq!(normalise_phone("0033612345678", "US").as_deref(), Some("+33612345678"));
        assert_eq!(normalise_phone("(415) 555-0138", "US").as_deref(), Some("+14155550138"));
    }

    #[test]
    fn french_overseas_numbers_get_their_own_country_code() {
        assert_eq!(normalise_phone("0692 12 34 56", "FR").as_deref(), Some("+262692123456"));
        assert_eq!(normalise_phone("+33 692 12 34 56", "FR").as_deref(), Some("+262692123456"));
        assert_eq!(normalise_phone("0690 00 12 34", "FR").as_deref(), Some("+590690001234"));
        assert_eq!(normalise_phone("06 12 34 56 78", "RE").as_deref(), Some("+33612345678"));
    }

    #[test]
    fn what_is_no_number_is_refused() {
        for typed in [
            "",
            "anonymous",
            "06 12 34",
            "06 12 34 56 78 90 12",
            "+",
            "06+12345678",
            "C-0612345678",
            "sip:1001@10.20.30.40",
        ] {
            assert_eq!(normalise_phone(typed, "FR"), None, "{typed}");
        }
    }
}
