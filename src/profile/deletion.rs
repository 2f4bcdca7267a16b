//! Deleting part of what is stored about a person: one call's record, or one value, with all that derives from it.

use jiff::tz::TimeZone;

use super::{CallRecord, Identity, Profile, StoredField, names};
use crate::speech::mentions::{Mention, Mentions};
use crate::speech::{Fact, Kind, Owner, Source, Speaker};
use crate::strings;

/// From this length a value is recognised however it is spaced. A shorter one must appear as whole words.
const RESPACED_CHARS_MIN: usize = 6;

/// The last digits of a phone number, which its national and international forms share.
const PHONE_SUFFIX_DIGITS: usize = 9;

/// A value to delete. It matches whatever its case, accents and punctuation.
#[derive(Debug, Clone)]
pub(crate) struct DeletedValue {
    /// Its words, joined by spaces.
    key: String,
    /// The letters and digits that a sentence quoting it contains.
    quoted: String,
}

impl DeletedValue {
    /// Returns `None` for a text with no letter or digit, which would match everything.
    pub fn new(value: &str) -> Option<Self> {
        let (key, mut quoted) = (strings::words(value).join(" "), names::squash(value));
        if value.trim().starts_with('+') && quoted.bytes().all(|byte| byte.is_ascii_digit()) {
            quoted.drain(..quoted.len().saturating_sub(PHONE_SUFFIX_DIGITS));
        }
        (!key.is_empty()).then_some(Self { key, quoted })
    }

    /// The form that two spellings of the value share.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether a text is the value, or quotes it.
    fn is_in(&self, text: &str) -> bool {
        if self.quoted.len() >= RESPACED_CHARS_MIN {
            return names::squash(text).contains(&self.quoted);
        }
        format!(" {} ", strings::words(text).join(" ")).contains(&format!(" {} ", self.key))
    }

    /// Whether a sentence gives the start of the value: an address without its town, or a first name.
    fn begins_with(&self, mention: &Mention) -> bool {
        matches!(mention.kind, Kind::Address | Kind::Name | Kind::Person)
            && self.key.starts_with(&format!("{} ", strings::words(&mention.value).join(" ")))
    }

    /// Removes the facts that hold the value, and the words of other facts that quote it.
    fn remove_from_facts(&self, facts: &mut Vec<Fact>) {
        facts.retain(|fact| !self.is_in(&fact.value));
        for fact in facts {
            fact.label.take_if(|label| self.is_in(label));
            fact.purpose.take_if(|purpose| self.is_in(purpose));
            // A context is a few words cut from a sentence, so it may hold only a part of the value.
            if self.is_in(&fact.context)
                || self
                    .key
                    .split(' ')
                    .any(|word| word.len() > 3 && strings::words(&fact.context).iter().any(|own| own == word))
            {
                fact.context.clear();
            }
        }
    }
}

impl CallRecord {
    /// Every value and statement in the record that came from the call.
    pub(crate) fn values(&self) -> impl Iterator<Item = String> {
        let facts = self.facts.iter().map(|fact| &fact.value);
        let follow_ups = self.items().map(|item| &item.text);
        let ids = self.actions.iter().flat_map(|action| &action.ids);
        let texts = facts.chain(&self.phone).chain(&self.reason).chain(&self.decisions).chain(follow_ups).chain(ids);
        texts.chain(&self.notes).cloned().chain(self.fields.iter().map(StoredField::text))
    }

    /// Removes a value, and every statement that quotes it.
    pub(crate) fn delete_value(&mut self, value: &DeletedValue) {
        // A sentence writes a date, a time or an amount in its own way.
        let setting = self.setting(&TimeZone::UTC);
        let quotes = |text: &str| {
            let mut values = setting.iter().flat_map(|setting| Mentions::read(text, Speaker::Agent, setting).values);
            value.is_in(text) || values.any(|mention| value.is_in(&mention.value) || value.begins_with(&mention))
        };
        self.facts.retain(|fact| !fact.kind.is_statement() || !quotes(&fact.value));
        value.remove_from_facts(&mut self.facts);
        self.phone.take_if(|phone| value.is_in(phone));
        self.reason.take_if(|reason| quotes(reason));
        self.decisions.retain(|decision| !quotes(decision));
        self.notes.retain(|note| !quotes(note));
        for items in [&mut self.follow_ups, &mut self.appointments] {
            items.retain(|item| !quotes(&item.text) && !item.due.is_some_and(|due| value.is_in(&due.to_string())));
        }
        self.fields.retain(|field| !value.is_in(&field.text()));
        self.metadata.retain(|_, text| !value.is_in(text));
        for action in &mut self.actions {
            action.ids.retain(|id| !value.is_in(id));
        }
    }

    fn has_contact(&self, contact: &String) -> bool {
        let said = self.facts.iter().filter_map(Identity::mentioned_in);
        self.phone.as_ref() == Some(contact) || said.into_iter().any(|said| said.contacts().any(|one| one == contact))
    }
}

impl Profile {
    /// Every value in the profile, except its ids.
    pub(crate) fn values(&self) -> impl Iterator<Item = String> {
        let proposed = self.proposed_changes.iter().map(|change| &change.fact);
        let facts = self.facts.iter().chain(proposed).map(|fact| &fact.value);
        let texts = facts.chain(&self.name).chain(&self.phones).chain(&self.emails).chain(self.attributes.values());
        texts.cloned().chain(self.fields.iter().map(StoredField::text))
    }

    /// Removes a value, whoever wrote it. The ids stay, since they are what finds the person.
    pub(crate) fn delete_value(&mut self, value: &DeletedValue) {
        value.remove_from_facts(&mut self.facts);
        self.proposed_changes.retain(|change| !value.is_in(&change.fact.value) && !value.is_in(&change.replaces));
        self.name.take_if(|name| value.is_in(name));
        self.name_from_host &= self.name.is_some();
        self.fields.retain(|field| !value.is_in(&field.text()));
        self.attributes.retain(|_, text| !value.is_in(text));
        self.retain_contacts(|contact| !value.is_in(contact));
    }

    /// Removes what only the `deleted` call taught. What the CRM wrote, or a `remaining` call also says, stays.
    pub(crate) fn forget_call(&mut self, deleted: &CallRecord, remaining: &[CallRecord]) {
        let only_there = |holds: &dyn Fn(&CallRecord) -> bool| holds(deleted) && !remaining.iter().any(holds);
        // The CRM and the platform share the source `Host`, but only the platform's facts are also in a record.
        self.facts.retain(|fact| {
            let is_same = |other: &Fact| {
                (other.kind, &other.value) == (fact.kind, &fact.value)
                    && (fact.source != Source::Host || other.source == Source::Host)
            };
            !only_there(&|record| record.facts.iter().any(is_same))
        });
        self.fields.retain(|field| {
            let is_same = |other: &StoredField| (&other.path, &other.value) == (&field.path, &field.value);
            !only_there(&|record| record.fields.iter().any(is_same))
        });
        if !self.name_from_host
            && self.name.as_deref().is_some_and(|name| only_there(&|call| call.name() == Some(name)))
        {
            self.name = None;
        }
        self.proposed_changes.retain(|change| change.record_id != deleted.id);
        let is_given_up = |contact: &String, call: &CallRecord| {
            call.facts.iter().any(|fact| fact.owner == Owner::Former && fact.value == *contact)
        };
        let was_own = |contact: &String| remaining.iter().any(|call| call.phone.as_ref() == Some(contact));
        self.unconfirmed_contacts
            .retain(|contact| !was_own(contact) || !only_there(&|call| is_given_up(contact, call)));
        let from_crm = self.crm_contacts.clone();
        self.retain_contacts(|contact| from_crm.contains(contact) || !only_there(&|call| call.has_contact(contact)));
        self.call_count = self.call_count.saturating_sub(1);
        self.last_call_at = remaining.iter().map(|record| record.ended_at).max();
    }

    /// Whether nothing justifies the profile any more: it has no call, and no CRM knows it.
    pub(crate) fn is_orphan(&self) -> bool {
        self.is_provisional() && self.call_count == 0
    }

    pub(super) fn retain_contacts(&mut self, keep: impl Fn(&String) -> bool) {
        for list in [&mut self.phones, &mut self.emails, &mut self.unconfirmed_contacts, &mut self.crm_contacts] {
            list.retain(&keep);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn said(kind: Kind, value: &str) -> Fact {
        Fact::new(kind, value, Source::Caller)
    }

    #[test]
    fn a_value_is_found_however_it_is_written_and_not_inside_another_word() {
        for (value, text, expected) in [
            ("+33639981234", "rappeler le 06 39 98 12 34", true),
            ("HB00472916", "résilier le contrat hb 0047-2916", true),
            ("Léa", "prévenir LEA demain", true),
            ("Léa", "un aléa", false),
            ("75011", "dossier 9750112", false),
        ] {
            assert_eq!(DeletedValue::new(value).unwrap().is_in(text), expected, "{value} in {text}");
        }
        assert!(DeletedValue::new(" - ").is_none());
    }

    #[test]
    fn forgetting_a_call_keeps_what_the_crm_or_another_call_gave() {
        let (only_here, twice) = (said(Kind::Identifier, "A-1"), said(Kind::Postcode, "75011"));
        let from_crm = Fact::new(Kind::BirthDate, "1970-01-02", Source::Host);
        let facts =
            vec![only_here.clone(), twice.clone(), said(Kind::BirthDate, "1970-01-02"), said(Kind::Phone, "+2")];
        let deleted = CallRecord { phone: Some("+1".into()), facts, ..CallRecord::default() };
        let mut profile = Profile {
            facts: vec![only_here, twice.clone(), from_crm.clone()],
            phones: vec!["+1".into(), "+2".into()],
            crm_contacts: vec!["+1".into()],
            call_count: 2,
            ..Profile::default()
        };
        profile.forget_call(&deleted, &[CallRecord { facts: vec![twice.clone()], ..CallRecord::default() }]);
        assert_eq!((profile.facts, profile.phones, profile.call_count), (vec![twice, from_crm], vec!["+1".into()], 1));
    }
}
