use super::*;
use crate::profile::{Remember, SpokenErasure};
use crate::speech::{Fact, Kind, Source};

const PHONE: &str = "+33612345678";

/// Owns what a [`CallEnd`] borrows.
#[derive(Default)]
struct Call {
    caller: Identity,
    vouched: bool,
    recognised: Recognised,
    policy: Policy,
    consent: Consent,
}

impl Call {
    fn from_number(state: ConsentState) -> Self {
        let caller = Identity { phone: Some(PHONE.into()), ..Identity::default() };
        Self { caller, consent: Consent { state, ..Consent::default() }, ..Self::default() }
    }

    fn from_customer(state: ConsentState) -> Self {
        let mut call = Self { vouched: true, ..Self::from_number(state) };
        call.caller.customer_id = Some("C-1".into());
        call
    }

    fn end(&self) -> CallEnd<'_> {
        let Self { caller, vouched, recognised, policy, consent } = self;
        CallEnd { caller, vouched: *vouched, recognised, policy, consent }
    }

    fn merge(&self, profiles: &[Profile], earlier_profile_id: Option<&str>) -> Option<Merge> {
        let filing = self.end().filing(None, profiles, earlier_profile_id);
        self.end().merge(&CallRecord::default(), &filing, profiles, earlier_profile_id, Profile::default())
    }
}

fn profile(id: &str, customer_id: Option<&str>, name: &str) -> Profile {
    Profile {
        id: id.into(),
        customer_id: customer_id.map(Into::into),
        name: Some(name.into()),
        phones: vec![PHONE.into()],
        call_count: 2,
        ..Profile::default()
    }
}

#[test]
fn a_platform_refusal_erases_a_recognised_caller_or_a_number_with_no_data() {
    use ErasureDecision::{Erase, Review};
    let (number, customer) = (Call::from_number(ConsentState::Refused), Call::from_customer(ConsentState::Refused));
    let claimed = Call { vouched: false, ..Call::from_customer(ConsentState::Refused) };
    for (call, is_restricted, is_empty, expected) in [
        (&customer, false, false, Erase),
        (&customer, true, false, Review(ReviewReason::Restricted)),
        (&number, false, true, Erase),
        (&number, true, true, Review(ReviewReason::Restricted)),
        (&number, false, false, Review(ReviewReason::NotRecognised)),
        (&claimed, false, true, Review(ReviewReason::NotRecognised)),
    ] {
        let asked = call.end().platform_refusal().unwrap();
        assert_eq!(
            call.end().decide_erasure(&asked, StoredData { is_restricted, is_on_hold: false, is_empty }),
            expected
        );
    }
    assert!(Call::from_customer(ConsentState::Unknown).end().platform_refusal().is_none());
}

#[test]
fn spoken_words_erase_only_as_a_plain_order_from_a_recognised_caller() {
    use ErasureCause::{LikelyRequest, SpokenOrder};
    use ErasureDecision::{Erase, Review};
    for (cause, is_recognised, spoken_erasure, expected) in [
        (SpokenOrder, true, SpokenErasure::Erase, Erase),
        (SpokenOrder, true, SpokenErasure::Review, Review(ReviewReason::Policy)),
        (SpokenOrder, false, SpokenErasure::Erase, Review(ReviewReason::NotRecognised)),
        (LikelyRequest, true, SpokenErasure::Erase, Review(ReviewReason::UnclearWords)),
    ] {
        let mut call = Call::from_number(ConsentState::Refused);
        call.policy.spoken_erasure = spoken_erasure;
        let asked = AskedErasure { cause, is_recognised, is_discarded: false, request: ErasureRequest::default() };
        assert_eq!(
            call.end().decide_erasure(&asked, StoredData { is_restricted: false, is_on_hold: false, is_empty: true }),
            expected
        );
        assert_eq!(call.end().objects_after_erasure(Some(&asked)), expected == Erase);
    }
}

#[test]
fn only_the_consent_of_a_vouched_caller_lifts_an_objection() {
    let mut call = Call::from_customer(ConsentState::Granted);
    assert!(call.end().lifts_objection(None));
    assert!(!call.end().lifts_objection(Some(&Profile { restricted: true, ..Profile::default() })));
    assert!(!Call::from_number(ConsentState::Granted).end().lifts_objection(None));
    assert!(!Call::from_customer(ConsentState::Unknown).end().lifts_objection(None));
    call.policy.remember = Remember::Never;
    assert!(!call.end().lifts_objection(None));
}

#[test]
fn a_refusal_on_the_number_yields_to_a_consent_and_a_restriction_does_not() {
    let keeps = |state, objection| Call::from_number(state).end().keeps_record(None, Some(objection));
    assert!(keeps(ConsentState::Granted, Objection::Refused));
    assert!(!keeps(ConsentState::Unknown, Objection::Refused));
    assert!(!keeps(ConsentState::Granted, Objection::Restricted));
}

#[test]
fn a_customer_absorbs_their_provisional_profile_and_not_a_relative_s() {
    let mut profiles = [
        profile("customer", Some("C-1"), "Marie Dupont"),
        profile("provisional", None, "Marie Dupont"),
        profile("relative", None, "Paul Dupont"),
    ];
    let mut call = Call::from_customer(ConsentState::Unknown);
    for (earlier_profile_id, call_count) in [(None, 5), (Some("provisional"), 4), (Some("customer"), 4)] {
        let merge = call.merge(&profiles, earlier_profile_id).unwrap();
        assert_eq!(merge.steps, [MergeStep::Absorb("provisional".into())]);
        assert_eq!((merge.target.id.as_str(), merge.target.call_count), ("customer", call_count));
    }

    call.vouched = false;
    assert_eq!(call.merge(&profiles, None).unwrap().steps, []);
    (call.vouched, profiles[1].restricted) = (true, true);
    assert_eq!(call.merge(&profiles, None).unwrap().steps, []);
}

#[test]
fn a_resumed_call_takes_its_count_to_the_profile_that_it_ends_in() {
    let profiles = [profile("customer", Some("C-1"), "Marie Dupont"), profile("relative", None, "Paul Dupont")];
    let merge = Call::from_customer(ConsentState::Unknown).merge(&profiles, Some("relative")).unwrap();
    assert_eq!(merge.target.call_count, 3);
    assert_eq!(merge.steps, [MergeStep::Recount(Box::new(Profile { call_count: 1, ..profiles[1].clone() }))]);
}

#[test]
fn a_resumed_call_that_names_nobody_stays_in_its_earlier_profile() {
    let profiles = [profile("earlier", None, "Paul Dupont")];
    let call = Call::from_number(ConsentState::Unknown);
    assert!(call.merge(&profiles, None).is_none());
    let filing = call.end().filing(None, &profiles, Some("earlier"));
    assert_eq!(filing, Filing::Into { profile: &profiles[0], trusted: false });
    assert_eq!(call.merge(&profiles, Some("earlier")).unwrap().target.call_count, 2);
}

#[test]
fn the_stored_record_follows_the_policy_and_continues_the_earlier_one() {
    let facts = vec![Fact::new(Kind::Iban, "FR7630006000011234567890189", Source::Caller)];
    let draft = CallRecord { id: "new".into(), facts, ..CallRecord::default() };
    let earlier = CallRecord { id: "earlier".into(), decisions: vec!["refund".into()], ..CallRecord::default() };
    let now = Timestamp::UNIX_EPOCH;
    let record = Call::from_number(ConsentState::Granted).end().record(draft, Some(earlier), now);
    assert_eq!((record.id.as_str(), record.phone.as_deref()), ("earlier", Some(PHONE)));
    assert_eq!((record.facts, record.decisions, record.consent.updated_at), (vec![], vec!["refund".into()], Some(now)));
}
