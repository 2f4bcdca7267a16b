//! The labels that a lexicon file can give to a fact. They are stored and shown, and are the same in every language.
//!
//! Add a new label to its list here, so that a misspelt one is caught. Those that the rules depend on have a constant.

pub const FIRST_NAME: &str = "first";
pub const LAST_NAME: &str = "last";
pub const SIREN: &str = "siren";
pub const SIRET: &str = "siret";
pub const IMEI: &str = "imei";
pub const LAST_DIGITS: &str = "last digits";
pub const NATIONAL_ID: &str = "social security";
pub const ROOM: &str = "room";
pub const CONTRACT: &str = "contract";
pub const POLICY: &str = "policy";
pub const ACCOUNT: &str = "account";
pub const HOLDER: &str = "holder";
pub const PET: &str = "pet";

/// Whether a topic has a holder, who may not be the caller.
pub fn is_held(topic: &str) -> bool {
    matches!(topic, CONTRACT | POLICY | ACCOUNT | "claim" | "subscription")
}

/// Whether a person serves the caller, so that what is said of them is the caller's opinion of the service.
pub fn is_staff(role: &str) -> bool {
    matches!(role, "adviser" | "driver" | "expert" | "manager" | "technician")
}

/// What follows the kind in the `field` and `asks` sections, as in `phone:mobile`.
pub(super) const FIELDS: &[&str] = &[
    "door code",
    "fax",
    FIRST_NAME,
    IMEI,
    "landline",
    LAST_NAME,
    LAST_DIGITS,
    "mobile",
    "plate",
    "routing",
    SIREN,
    SIRET,
    NATIONAL_ID,
    "sort code",
    "user",
    "work",
];

/// What a value is about, in the `topic` section.
#[rustfmt::skip]
pub(super) const TOPICS: &[&str] = &[
    ACCOUNT, "appointment", "arrival", "booking", "case", "check-in", "check-out", "claim", "confirmation", CONTRACT,
    "customer", "debit", "deductible", "delivery", "departure", "employee", "error", "fee", "flight", HOLDER, "invoice",
    "licence", "limit", "loan", "loyalty", "member", "meter", "order", "passport", "patient", "payment", "pickup",
    POLICY, "product", "quote", "refund", "rent", "return", ROOM, "serial", "subscription", "tax", "tenant", "ticket",
    "tracking",
];

/// Who a person is, in the `role`, `title` and `party` sections.
#[rustfmt::skip]
pub(super) const PEOPLE: &[&str] = &[
    "adviser", "brother", "carer", "caretaker", "child", "colleague", "daughter", "doctor", "driver", "expert",
    "father", "friend", "grandchild", "grandparent", "guest", HOLDER, "host", "husband", "landlord", "lawyer",
    "manager", "mother", "neighbour", "partner", "patient", PET, "policyholder", "recipient", "relative", "sister",
    "son", "technician", "tenant", "victim", "wife", "witness",
];
