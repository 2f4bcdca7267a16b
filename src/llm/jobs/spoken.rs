//! Numbers said in words, in the digits that a model writes for them.

use super::vocabulary::{languages, listed, number};

/// The words with each spoken number as its digits: "vingt et un" is "21", and "double oh seven" is "0", "0", "7".
pub fn in_digits(words: &[String]) -> Vec<String> {
    let (mut written, mut rest) = (Vec::new(), words);
    while let [word, after @ ..] = rest {
        let repeats = languages().find_map(|language| language.repeats.get(word).copied()).unwrap_or(0);
        if let Some(digit) = after.first().and_then(|next| number(next)).filter(|_| repeats > 0) {
            written.extend(std::iter::repeat_n(digit.to_string(), repeats));
            rest = &after[1..];
        } else if let Some((value, length)) = cardinal(rest) {
            written.push(value.to_string());
            rest = &rest[length..];
        } else {
            written.push(word.clone());
            rest = after;
        }
    }
    written
}

/// The longest number that the words begin with, and how many words it takes.
fn cardinal(words: &[String]) -> Option<(u64, usize)> {
    // `part` is what has been said since the last thousand.
    let (mut total, mut part, mut length) = (0, 0, 0);
    let (mut last, mut last_is_base) = (0, false);
    for (at, word) in words.iter().enumerate() {
        if at > 0 && at == length && listed(word, |language| &language.joiners) {
            continue;
        }
        let Some(value) = number(word).map(u64::from) else { break };
        let (tail, is_base) = (part % 100, listed(word, |language| &language.bases));
        match value {
            _ if at == 0 && value < 1000 => part = value,
            _ if at > 0 && total + part == 0 => break,
            1000.. if total == 0 || (value == 1000 && total % 1_000_000 == 0) => {
                (total, part) = (total + part.max(1) * value, 0)
            }
            100 if part < 100 => part = part.max(1) * 100,
            // French counts in twenties, and adds ten to nineteen to sixty and eighty.
            20 if tail == 4 && is_base => part += 76,
            10..=19 if matches!(tail, 60 | 80) && last_is_base => part += value,
            7..=9 if last == 10 && last_is_base => part += value,
            1..=9 if tail >= 20 && tail % 10 == 0 && last != 10 => part += value,
            1..=99 if tail == 0 => part += value,
            _ => break,
        }
        (length, last, last_is_base) = (at + 1, value, is_base);
    }
    (length > 0).then_some((total + part, length))
}

/// The times and decimals that neighbouring numbers may make, as in "eight fifteen" or "douze euros cinquante".
pub fn pairs(written: &[String]) -> Vec<String> {
    let value = |word: &String| word.parse::<u32>().ok();
    // A figure is parted from its unit, as in "14h30" or "2pm".
    let parts =
        written.iter().flat_map(|word| word.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()));
    let written: Vec<_> = parts.map(|part| String::from_utf8_lossy(part).into_owned()).collect();
    let mut pairs = Vec::new();
    for (at, word) in written.iter().enumerate() {
        let Some(first) = value(word) else { continue };
        let (before, after) = (&written[at.saturating_sub(3)..at], &written[at + 1..written.len().min(at + 5)]);
        let mut minutes = Vec::new();
        if let Some(second) = after.iter().take(2).find_map(value).filter(|second| *second < 100) {
            pairs.extend([format!("{first}.{second:02}"), format!("{first}.{second}")]);
            minutes.push(second);
        }
        let near = |list| before.iter().chain(after).any(|word| listed(word, list));
        minutes.extend(near(|language| &language.halves).then_some(30));
        minutes.extend(near(|language| &language.quarters).then_some(15));
        minutes.extend(near(|language| &language.hours).then_some(0));
        if first > 24 {
            continue;
        }
        // The same words may count back from the hour, and the hour may be in either half of the day.
        let counts_back = near(|language| &language.before_the_hour);
        for minute in minutes.into_iter().filter(|minute| *minute < 60) {
            let readings = [Some(first * 60 + minute), (first * 60).checked_sub(minute).filter(|_| counts_back)];
            let times = readings.into_iter().flatten().flat_map(|time| [time, (time + 720) % 1440]);
            pairs.extend(times.map(|time| format!("{}:{:02}", time / 60, time % 60)));
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::in_digits;

    #[test]
    fn spoken_numbers_become_their_digits() {
        for (said, written) in [
            ("forty eight alder road", "48 alder road"),
            ("r f two oh eight double six", "r f 2 0 8 6 6"),
            ("two thousand and twenty five and more", "2025 and more"),
            ("nineteen eighty twelve", "19 80 12"),
            ("quatre vingt dix sept soixante et onze", "97 71"),
            ("douze mille neuf cent cinquante euros", "12950 euros"),
            ("zero six vingt et un", "0 6 21"),
            ("mille deux cents", "1200"),
        ] {
            assert_eq!(in_digits(&Vec::from_iter(said.split(' ').map(String::from))).join(" "), written);
        }
    }
}
