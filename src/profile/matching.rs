//! Deciding whom a privacy request is about when several people share a phone number or an e-mail address.

use super::{CallRecord, Identity, Profile};

/// Whether the request's id belongs to one person while its number or address belongs only to another.
pub(crate) fn identifiers_conflict(caller: &Identity, profiles: &[Profile]) -> bool {
    let (chosen, others): (Vec<_>, Vec<_>) = profiles.iter().partition(|profile| profile.has_id_of(caller));
    let is_another = |other: &&Profile| !chosen.iter().any(|own| other.is_provisional_for(own));
    let is_only_theirs = |contact: &String| {
        !chosen.iter().any(|own| own.has_contact(contact))
            && others.iter().copied().filter(is_another).any(|other| other.has_contact(contact))
    };
    !chosen.is_empty() && caller.contacts().any(is_only_theirs)
}

/// Keeps only the profiles that the request's id selects, among all those that match one of its identifiers.
///
/// An unknown customer id selects the provisional profiles on the number. The id of an erased customer selects
/// nobody, so that repeating an erasure does not erase the next person on that number.
pub(crate) fn narrow_to_id(profiles: &mut Vec<Profile>, caller: &Identity, customer_was_erased: bool) {
    let is_id_known =
        caller.profile_id.is_some() || customer_was_erased || profiles.iter().any(|profile| profile.has_id_of(caller));
    profiles.retain(|profile| profile.has_id_of(caller) || (!is_id_known && profile.is_provisional()));
}

/// How many different people the profiles describe. A customer and their provisional profile count as one.
pub(crate) fn count_people(profiles: &[Profile]) -> usize {
    profiles.iter().filter(|one| !profiles.iter().any(|other| one.is_provisional_for(other))).count()
}

/// Whether a record that has no profile belongs in the export of the person who has these `profiles`.
///
/// `is_own` tells whether a number or an address is that person's alone.
pub(crate) fn belongs_in_export(record: &CallRecord, profiles: &[Profile], is_own: impl Fn(Identity) -> bool) -> bool {
    let is_another_speaker = !profiles.is_empty() && profiles.iter().all(|own| own.is_not_the_caller_of(record));
    !is_another_speaker && !only_mentions(record, is_own)
}

/// Whether the call was made by somebody else, who only mentioned the person's number or address.
fn only_mentions(record: &CallRecord, is_own: impl Fn(Identity) -> bool) -> bool {
    let mut mentions = record.facts.iter().filter(|fact| Identity::mentioned_in(fact).is_some_and(&is_own)).peekable();
    !is_own(Identity { phone: record.phone.clone(), ..Identity::default() })
        && mentions.peek().is_some()
        && (record.phone.is_some() || mentions.all(|fact| Identity::of_fact(fact).is_none()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::speech::{Fact, Kind, Source};

    const HOME: &str = "+33145678901";
    const MOBILE: &str = "+33612345678";

    fn profile(customer_id: Option<&str>, name: &str, phone: &str) -> Profile {
        let (customer_id, phones) = (customer_id.map(Into::into), vec![phone.into()]);
        Profile { id: name.into(), customer_id, name: Some(name.into()), phones, ..Profile::default() }
    }

    fn request(customer_id: &str, phone: &str) -> Identity {
        Identity { customer_id: Some(customer_id.into()), phone: Some(phone.into()), ..Identity::default() }
    }

    #[test]
    fn an_id_conflicts_with_a_number_that_only_somebody_else_has() {
        let paul = profile(Some("C-2"), "Paul Dupont", MOBILE);
        let with_marie_on = |phone| [profile(Some("C-1"), "Marie Dupont", phone), paul.clone()];
        assert!(identifiers_conflict(&request("C-1", MOBILE), &with_marie_on(HOME)));
        assert!(!identifiers_conflict(&request("C-1", MOBILE), &with_marie_on(MOBILE)));
        assert!(!identifiers_conflict(&request("C-unknown", MOBILE), &with_marie_on(HOME)));
    }

    #[test]
    fn an_id_chooses_on_a_shared_number_and_a_repeat_chooses_nobody() {
        for (id, was_erased, expected) in
            [("C-1", false, &["Marie Dupont"][..]), ("C-new", false, &["Paul Dupont"]), ("C-gone", true, &[])]
        {
            let mut profiles = vec![profile(Some("C-1"), "Marie Dupont", HOME), profile(None, "Paul Dupont", HOME)];
            narrow_to_id(&mut profiles, &request(id, HOME), was_erased);
            assert_eq!(profiles.iter().map(|profile| &profile.id).collect::<Vec<_>>(), expected, "{id}");
        }
    }

    #[test]
    fn a_customer_and_their_provisional_profile_are_one_person() {
        let marie = profile(Some("C-1"), "Marie Dupont", HOME);
        assert_eq!(count_people(&[marie.clone(), profile(None, "Marie Dupont", HOME)]), 1);
        assert_eq!(count_people(&[marie, profile(None, "Paul Dupont", HOME)]), 2);
    }

    #[test]
    fn an_export_leaves_out_the_calls_of_other_people() {
        let marie = [profile(Some("C-1"), "Marie Dupont", HOME)];
        for (line, kind, value, expected) in [
            (HOME, Kind::Name, "Marie Dupont", true),
            (HOME, Kind::Postcode, "75011", true),
            (HOME, Kind::Name, "Paul Dupont", false),
            (HOME, Kind::Person, "Marie Dupont", false),
            (MOBILE, Kind::Phone, HOME, false),
        ] {
            let facts = vec![Fact::new(kind, value, Source::Caller)];
            let record = CallRecord { phone: Some(line.into()), facts, ..CallRecord::default() };
            let is_own = |contact: Identity| contact.phone.as_deref() == Some(HOME);
            assert_eq!(belongs_in_export(&record, &marie, is_own), expected, "{kind} {value} from {line}");
        }
    }
}
