//! Subjects: keyed hashes of a tenant and an identifier, under which people are indexed, locked and remembered as
//! erased. The hash needs a key, because a plain one could be reversed by trying every phone number.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{Error, Result};
use crate::profile::{DeletedValue, Identity, Profile};

const HASH_BYTES: usize = 16;

// A subject is one of these prefixes and a hash in hexadecimal.
const PROFILE: &str = "profile:";
const CUSTOMER: &str = "customer:";
const ANY_CASE_CUSTOMER: &str = "anycase:";
const PHONE: &str = "phone:";
const EMAIL: &str = "email:";
const UNCONFIRMED: &str = "unconfirmed:";
const CALL: &str = "call:";
const VALUE: &str = "value:";

#[derive(Clone)]
pub(super) struct Hasher(Hmac<Sha256>);

impl Hasher {
    pub fn new(key: &str) -> Result<Self> {
        Hmac::new_from_slice(key.as_bytes()).map(Self).map_err(|_| Error::Setup("the hash key is unusable".to_owned()))
    }

    /// A fingerprint of the key.
    pub fn key_id(&self) -> String {
        self.hash(&["key id"])
    }

    /// One hash of all of an identity, to tell a repeated start from another caller's.
    pub fn caller(&self, tenant: &str, identity: &Identity) -> String {
        self.hash(&[tenant, &self.identity(tenant, identity).concat()])
    }

    pub fn identity(&self, tenant: &str, identity: &Identity) -> Vec<String> {
        let Identity { phone, customer_id, email, profile_id } = identity;
        let parts = [(PROFILE, profile_id), (CUSTOMER, customer_id), (EMAIL, email), (PHONE, phone)];
        parts.into_iter().filter_map(|(kind, value)| Some(self.subject(tenant, kind, value.as_ref()?))).collect()
    }

    pub fn profile_id(&self, tenant: &str, id: &str) -> String {
        self.subject(tenant, PROFILE, id)
    }

    pub fn customer_id(&self, tenant: &str, id: &str) -> String {
        self.subject(tenant, CUSTOMER, id)
    }

    /// The case-insensitive subject of a customer id. It is used only to look up an id that a person typed.
    pub fn any_case_customer(&self, tenant: &str, id: &str) -> String {
        self.subject(tenant, ANY_CASE_CUSTOMER, &id.to_lowercase())
    }

    /// The subject of a number or address that was only overheard. It is used only to find possible matches.
    pub fn unconfirmed(&self, tenant: &str, contact: &str) -> String {
        self.subject(tenant, UNCONFIRMED, contact)
    }

    /// The subject by which the ledger names a call whose record was deleted.
    pub fn call(&self, tenant: &str, call_id: &str) -> String {
        self.subject(tenant, CALL, call_id)
    }

    /// The subject by which the ledger names a deleted value.
    pub fn value(&self, tenant: &str, value: &DeletedValue) -> String {
        self.subject(tenant, VALUE, value.key())
    }

    /// The number under which a search term is indexed.
    pub fn term(&self, tenant: &str, term: &str) -> i64 {
        self.digest(&[tenant, "term", term]).iter().take(8).fold(0, |number, byte| number << 8 | i64::from(*byte))
    }

    /// Every identifier that is known to be the person's.
    pub fn profile(&self, tenant: &str, profile: &Profile) -> Vec<String> {
        (profile.ids().map(|id| (PROFILE, id)))
            .chain(profile.customer_ids().map(|id| (CUSTOMER, id)))
            .chain(profile.phones.iter().filter(|phone| profile.has_contact(phone)).map(|phone| (PHONE, phone)))
            .chain(profile.emails.iter().filter(|email| profile.has_contact(email)).map(|email| (EMAIL, email)))
            .map(|(kind, value)| self.subject(tenant, kind, value))
            .collect()
    }

    /// Every subject under which a profile is indexed.
    pub fn profile_index(&self, tenant: &str, profile: &Profile) -> Vec<String> {
        let mut subjects = self.profile(tenant, profile);
        subjects.extend(profile.customer_ids().map(|id| self.any_case_customer(tenant, id)));
        subjects.extend(profile.unconfirmed_contacts.iter().map(|contact| self.unconfirmed(tenant, contact)));
        subjects
    }

    /// Makes a ledger entry's id: the nonce, and a signature that binds it to its tenant and subjects.
    pub fn signed_id(&self, tenant: &str, nonce: &str, subjects: &[String]) -> String {
        format!("{nonce}.{}", self.hash(&[tenant, nonce, &subjects.join(" ")]))
    }

    fn subject(&self, tenant: &str, kind: &str, value: &str) -> String {
        format!("{kind}{}", self.hash(&[tenant, kind, value]))
    }

    fn hash(&self, parts: &[&str]) -> String {
        hex::encode(&self.digest(parts)[..HASH_BYTES])
    }

    fn digest(&self, parts: &[&str]) -> [u8; 32] {
        let mut mac = self.0.clone();
        for part in parts {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part.as_bytes());
        }
        mac.finalize().into_bytes().into()
    }
}

pub(super) fn is_profile_id(subject: &str) -> bool {
    subject.starts_with(PROFILE)
}

pub(super) fn is_customer_id(subject: &str) -> bool {
    subject.starts_with(CUSTOMER)
}

/// Whether the subject belongs to one person, unlike a number or an address.
pub(super) fn is_id(subject: &str) -> bool {
    is_profile_id(subject) || is_customer_id(subject)
}

/// The subjects that pass a test.
pub(super) fn filter_subjects(subjects: &[String], test: impl Fn(&str) -> bool) -> Vec<String> {
    subjects.iter().filter(|subject| test(subject)).cloned().collect()
}
