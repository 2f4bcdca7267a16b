//! The released names of public items that have since been renamed or moved. New code must not use them.

pub mod call {
    use crate::call::{Call, Error, Guards, Ingested, SignalKind, Turn};
    use crate::prompt::ToolCall;

    #[doc(hidden)]
    pub type Heard = Ingested;

    impl Call {
        #[doc(hidden)]
        pub fn hear(&mut self, turn: Turn) -> Result<Ingested, Error> {
            self.ingest(turn)
        }
    }

    impl Guards {
        #[doc(hidden)]
        pub fn objections(&self, calls: &[ToolCall]) -> Vec<Option<SignalKind>> {
            self.violations(calls)
        }
    }
}

pub mod llm {
    #[doc(hidden)]
    pub use crate::llm::AttemptResult as Outcome;
}

pub mod text {
    #[doc(hidden)]
    pub use crate::strings::share_most_words as overlaps;
}

pub mod service {
    use std::sync::Arc;

    use crate::config::{Config, Tenant};
    use crate::profile::{CallRecord, FollowUp, History, Identity, Notice, Profile};
    #[doc(hidden)]
    pub use crate::service::{
        AnsweredTurn as Answered, CallReport as Report, CallStatus as Standing, CallerContext as Party,
        HistoryLoss as Loss, ReplyRequest as Response, ReplySource as Replying,
    };
    use crate::service::{PrivacyService, ProfileService, ProfileWrite, Result, Service};
    use crate::store::{
        Access, Changes, ConsentAction, ConsentOutcome, Counts, Erasure, Export, Matches, Page, PageRequest, Preview,
        RecordFilter, Store, Upserted,
    };

    #[doc(hidden)]
    #[derive(Clone)]
    pub struct Desk {
        profiles: ProfileService,
        privacy: PrivacyService,
    }

    impl Service {
        #[doc(hidden)]
        pub fn desk(&self, tenant: Arc<Tenant>, actor: &str) -> Desk {
            Desk { profiles: self.profiles(tenant.clone(), actor), privacy: self.privacy(tenant, actor) }
        }
    }

    /// Defines methods that forward to those of the same name on a field.
    macro_rules! forward {
        ($field:ident: $(fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)+) => {$(
            pub async fn $name(&self, $($argument: $type),*) -> Result<$output> {
                self.$field.$name($($argument),*).await
            }
        )+};
    }

    #[doc(hidden)]
    impl Desk {
        pub fn standalone(config: Config, store: Store, tenant: Arc<Tenant>, actor: &str) -> Self {
            let profiles = ProfileService::standalone(config.clone(), store.clone(), tenant.clone(), actor);
            Self { profiles, privacy: PrivacyService::standalone(config, store, tenant, actor) }
        }

        pub fn tenant(&self) -> &Tenant {
            self.profiles.tenant()
        }

        pub fn notice(&self, agent: &str, locale: &str) -> Result<Option<Notice>> {
            self.privacy.notice(agent, locale)
        }

        forward! { profiles:
            fn get_profile(caller: &Identity) -> History;
            fn list_profiles(caller: Option<&Identity>, page: PageRequest<'_>) -> Page<Profile>;
            fn list_records(filter: RecordFilter<'_>, page: PageRequest<'_>) -> Page<CallRecord>;
            fn list_changes(page: PageRequest<'_>) -> Changes;
            fn update_profile(write: &ProfileWrite) -> Upserted;
            fn update_follow_up(id: &str, closed: bool) -> FollowUp;
            fn merge_profiles(source_id: &str, target_id: &str) -> Profile;
        }

        forward! { privacy:
            fn erase_caller(caller: &Identity, matches: Matches) -> Erasure;
            fn preview_erasure(caller: &Identity, matches: Matches) -> Preview;
            fn export_caller(caller: &Identity, matches: Matches) -> Export;
            fn update_consent(caller: &Identity, action: ConsentAction, matches: Matches) -> ConsentOutcome;
            fn list_erasures(caller: Option<&Identity>, page: PageRequest<'_>) -> Page<Erasure>;
            fn replay_erasures(erasures: &[Erasure]) -> Counts;
            fn list_accesses(profile_id: Option<&str>, page: PageRequest<'_>) -> Page<Access>;
        }
    }
}
