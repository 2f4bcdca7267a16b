//! Luhn's check digit, which card numbers and some identifiers carry.

pub(super) fn passes_luhn(digits: &str) -> bool {
    let values = digits.chars().rev().filter_map(|c| c.to_digit(10)).enumerate();
    let sum =
        values.fold(0, |sum, (nth, value)| (sum + if nth % 2 == 1 { value * 2 % 10 + value / 5 } else { value }) % 10);
    !digits.is_empty() && sum == 0
}
