//! Sums of money: "cent vingt euros cinquante", "$1,200.50", "85 centimes", and a bare number after "combien ?".

use super::{Candidate, Scan};
use crate::speech::Kind;
use crate::speech::words::{Gap, Hit, Line, Qualifier, Shape, Tag, readings};

const UNITS_MAX: u64 = 1_000_000_000_000;

/// A number that may have thousands separators and decimals.
#[derive(Clone, Copy)]
struct Quantity {
    cents: u64,
    end: usize,
    has_decimals: bool,
}

pub fn find(scan: &mut Scan<'_>) {
    if scan.line.has(Tag::Currency) || scan.line.has(Tag::Cent) {
        scan.read_each(&[Tag::Currency, Tag::Article], with_currency);
    }
}

/// Finds numbers without a currency that a question or a verb shows to be amounts.
pub fn find_bare(scan: &mut Scan<'_>) {
    if scan.asked(Kind::Amount).is_some() || scan.line.has(Tag::Costs) || scan.line.has(Tag::Field) {
        scan.read_each(&[], bare);
    }
}

fn with_currency(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    if let Some(sign) = line.hit(at, Tag::Currency) {
        let is_sign = line.shape(at) == Shape::Symbol || line.shape(at) == Shape::Upper;
        let sum = quantity(line, sign.end).filter(|_| is_sign && !line.gap(sign.end).is_break())?;
        let named =
            line.hit(sum.end, Tag::Currency).filter(|_| line.is_word(sum.end) && line.gap(sum.end) == Gap::Space);
        return Some(candidate(scan, sum.cents, Some(sign), at..named.map_or(sum.end, |hit| hit.end)));
    }
    let one = Quantity { cents: 100, end: at + 1, has_decimals: false };
    let sum = quantity(line, at).or(line.is(at, Tag::Article).then_some(one))?;
    let unit = line.skip(sum.end, Tag::Of).min(if sum.cents >= 100_000_000 { usize::MAX } else { sum.end });
    if line.gap(unit).is_break() {
        return None;
    }
    if let Some(cent) = line.hit(unit, Tag::Cent).filter(|_| !sum.has_decimals && sum.cents < 10_000) {
        let is_letter_of_code =
            line.word(unit).len() == 1 && (line.gap(unit) != Gap::Glued || line.gap(at) == Gap::Glued);
        let is_code = is_letter_of_code
            || (line.word(unit).len() == 1 && scan.asked(Kind::Amount).is_none() && !scan.context.slots.is_empty());
        let is_idiom = line.is(at, Tag::Article) && sum.cents == 100;
        return (!is_code && !is_idiom).then(|| candidate(scan, sum.cents / 100, None, at..cent.end));
    }
    let currency = line.hit(unit, Tag::Currency)?;
    // In "2 $5 bills" the sign goes with the digits after it.
    if line.shape(unit) == Shape::Symbol && line.gap(unit) != Gap::Glued && line.gap(unit + 1) == Gap::Glued {
        return None;
    }
    let (cents, end) = cents_after(scan, currency.end).filter(|_| !sum.has_decimals).unwrap_or((0, currency.end));
    let is_article = line.is(at, Tag::Article) && line.number(at).is_none() && sum.end == at + 1;
    (!is_article || cents > 0 || scan.closes(end)).then(|| candidate(scan, sum.cents + cents, Some(currency), at..end))
}

/// Reads the cents after the currency, such as the "cinquante" of "cent euros cinquante".
fn cents_after(scan: &Scan<'_>, at: usize) -> Option<(u64, usize)> {
    let line = scan.line;
    let start = line.skip(at, Tag::And);
    let first = line.number(start)?;
    let after_zero = line.number(first.end).filter(|next| first.value == 0 && first.width == 1 && next.width == 1);
    let number = after_zero.unwrap_or(first);
    let cents = u64::from(number.small(0..=99)?.unsigned_abs());
    if let Some(cent) = line.hit(number.end, Tag::Cent) {
        return Some((cents, cent.end));
    }
    let is_something_else = start > at
        || (line.gap(start).is_break()
            && !(number.width == 2 && line.gap(start) == Gap::Pause && number.end == line.len()))
        || number.is_article(line)
        || scan.is_counted(number.end)
        || line.is(number.end, Tag::Month)
        || (line.gap(number.end).is_tight() && line.shape(number.end) != Shape::End);
    (!is_something_else).then_some((cents, number.end))
}

fn bare(scan: &Scan<'_>, at: usize) -> Option<Candidate> {
    let line = scan.line;
    let mut sum = quantity(line, at)?;
    let named = scan.cue(at).is_some_and(|cue| cue.slot.kind == Kind::Amount && cue.leads_to(line, at));
    let after_verb = line.follows(at, Tag::Costs);
    let mut uncertain = false;
    // "Forty-nine ninety-nine" is a price, and "twelve fifty" may also be 1250.
    if let Some(cents) = line.number(sum.end).filter(|n| n.width == 2 && !n.ordinal && !sum.has_decimals)
        && line.gap(sum.end) == Gap::Space
    {
        uncertain = cents.value % 50 == 0 && line.language.rules.hundreds_max > 19;
        sum = Quantity { cents: sum.cents + cents.value, end: cents.end, has_decimals: true };
    }
    let opens_clause = line.gap(at).is_break()
        || [Tag::Lead, Tag::Filler, Tag::Is, Tag::Of, Tag::At, Tag::Correction, Tag::No, Tag::Yes]
            .iter()
            .any(|&tag| line.follows(at, tag));
    // In "trois, quatre, 500 euros" the speaker is searching for one amount.
    let is_trial = line.number(sum.end).is_some() && !sum.has_decimals;
    let answers = scan.asked(Kind::Amount).is_some()
        && !is_trial
        && (sum.has_decimals || opens_clause)
        && !line.follows(at, Tag::The);
    let is_sum = (named || after_verb || answers)
        && !line.number(at)?.is_article(line)
        && !scan.is_counted(sum.end)
        && (sum.has_decimals || scan.closes(sum.end))
        && !(line.gap(at).is_tight() && line.shape(at.wrapping_sub(1)) == Shape::Digits)
        && (answers || sum.has_decimals || sum.cents >= 1000);
    is_sum.then(|| candidate(scan, sum.cents, None, at..sum.end).uncertain_if(uncertain))
}

/// The number that starts here, in hundredths, and where it ends.
pub fn quantity_at(line: &Line<'_>, at: usize) -> Option<(u64, usize)> {
    quantity(line, at).map(|quantity| (quantity.cents, quantity.end))
}

fn quantity(line: &Line<'_>, at: usize) -> Option<Quantity> {
    let first = line.number(at).filter(|number| !number.ordinal && number.value < UNITS_MAX)?;
    let (mut units, mut end) = (first.value, first.end);
    while first.written && first.width <= 3 && first.value > 0 && units < UNITS_MAX / 1000 {
        let separated = matches!(line.gap(end), Gap::Space | Gap::Decimal | Gap::Dot | Gap::Apostrophe);
        let Some(group) = line.number(end).filter(|n| separated && n.written && n.width == 3) else { break };
        (units, end) = (units * 1000 + group.value, group.end);
    }
    let mut sum = Quantity { cents: units * 100, end, has_decimals: false };
    if let Some((cents, end)) = decimals(line, end) {
        // The half of "un million et demi" is half a million.
        let unit = line.hit_before(sum.end, Tag::Scale).filter(|_| line.is(sum.end, Tag::MinutesAfter));
        let unit = unit.map_or(1, |scale| u64::from(scale.number.unsigned_abs()));
        sum = Quantity { cents: sum.cents + cents * unit, end, has_decimals: true };
    }
    let scale = line.hit(sum.end, Tag::Scale).filter(|_| sum.has_decimals).map(|hit| hit.number.unsigned_abs().into());
    if let Some(scale) = scale.or_else(|| scale_suffix(line, at, sum.end)) {
        sum = Quantity { cents: sum.cents.checked_mul(scale)?, end: sum.end + 1, has_decimals: true };
    }
    (sum.cents < UNITS_MAX * 100).then_some(sum)
}

/// The scale in "12k", "$1.2M" or "3 Md€". Without a currency, "12m" is more likely a length.
fn scale_suffix(line: &Line<'_>, start: usize, at: usize) -> Option<u64> {
    let is_glued = line.gap(at) == Gap::Glued;
    let precedes_currency = line.is(at + 1, Tag::Currency) && (is_glued || line.gap(at + 1) == Gap::Glued);
    let is_sum = precedes_currency || (is_glued && line.follows(start, Tag::Currency));
    match line.word(at) {
        "k" if is_glued || is_sum => Some(1_000),
        "m" if is_sum => Some(1_000_000),
        "b" | "bn" | "md" | "mds" if is_sum => Some(1_000_000_000),
        _ => None,
    }
}

/// The hundredths that follow a whole number: ",5", "virgule zéro cinq", "and a half".
fn decimals(line: &Line<'_>, at: usize) -> Option<(u64, usize)> {
    if let Some(half) = line.hit(at, Tag::MinutesAfter).filter(|hit| hit.number == 30) {
        return Some((50, half.end));
    }
    let start = line.skip(at, Tag::Point);
    if start == at && !matches!(line.gap(at), Gap::Decimal | Gap::Dot) {
        return None;
    }
    // In "1,2 million" the number after the comma stops short of the scale.
    let mut parts = Vec::new();
    readings(line, start, &mut |number| parts.push(number));
    let first =
        parts.into_iter().filter(|number| number.width <= 2 && !number.ordinal).max_by_key(|number| number.end)?;
    let second = line.number(first.end).filter(|second| start > at && first.width == 1 && second.width == 1);
    let cents = first.value * if first.width == 1 { 10 } else { 1 } + second.map_or(0, |second| second.value);
    Some((cents, second.unwrap_or(first).end))
}

fn candidate(scan: &Scan<'_>, cents: u64, currency: Option<Hit>, span: std::ops::Range<usize>) -> Candidate {
    let currency = match currency {
        None => scan.conventions.currency,
        Some(named) if named.is(Qualifier::Dollar) => scan.conventions.dollar,
        Some(named) => named.value,
    };
    let value = format!("{}.{:02} {currency}", cents / 100, cents % 100);
    let label = scan.topic(&span, Kind::Amount);
    Candidate::new(Kind::Amount, value.trim_end(), span).labelled(label)
}
