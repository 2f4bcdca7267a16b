//! The erasure ledger: proof of each erasure without the person's identifiers, and its replay after a restore.
//!
//! It also lists each consent that lifted an erasure's marks, so that a replay in order does not bar the person again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::consent::Mark;
use super::session::{Session, transact};
use super::sql::{Row, args};
use super::subject::{is_customer_id, is_id, is_profile_id, those};
use super::{Counts, Deleted, Error, Page, PageRequest, Result, Store, document, new_id};
use crate::profile::Identity;

/// How the id of a consent starts. The id is sealed, so no copy of the ledger can turn a consent into an erasure.
const CONSENT_PREFIX: &str = "consent-";

/// One entry of the ledger.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Erasure {
    /// Its id, which also seals its tenant and subjects.
    pub id: String,
    /// When it was done.
    pub erased_at: Timestamp,
    /// The fingerprint of the key that made the hashes.
    pub hash_key_id: String,
    /// Keyed hashes of the person's identifiers.
    pub subjects: Vec<String>,
    /// Whether the person also refused to be remembered.
    pub refused: bool,
    /// What was deleted.
    pub counts: Counts,
}

impl Erasure {
    /// Whether the entry is no erasure, but the consent of a person who had been erased or had objected.
    pub fn is_consent(&self) -> bool {
        self.id.starts_with(CONSENT_PREFIX)
    }
}

impl Store {
    /// Lists the ledger, or one person's entries, in the order in which they were committed.
    pub async fn list_erasures(
        &self,
        tenant: &str,
        caller: Option<&Identity>,
        page: PageRequest<'_>,
    ) -> Result<Page<Erasure>> {
        let (condition, value) = match caller {
            Some(caller) => (
                "id IN (SELECT erasure FROM erased_subjects WHERE subject = ANY($1))",
                self.hasher.identity(tenant, caller).into(),
            ),
            None => ("tenant = $1", super::sql::Value::from(tenant)),
        };
        let sql = format!("SELECT id, document FROM erasures WHERE {condition} AND id > $2 ORDER BY id LIMIT $3");
        let rows = self.database.query(&sql, args![value, page.key::<u64>()?.unwrap_or(0), page.limit()]).await?;
        let entries =
            rows.into_iter().map(|mut row| Ok((row.take::<u64>()?, document::decode(&row.take::<String>()?)?)));
        Ok(page.cut(entries.collect::<Result<_>>()?))
    }

    /// Checks that an entry is this tenant's, under this hash key. The error is what is wrong with it.
    pub fn check_erasure(&self, tenant: &str, erasure: &Erasure) -> Result<(), &'static str> {
        if erasure.hash_key_id != self.hasher.key_id() {
            return Err("was made with another hash key than this database's");
        }
        // Subjects are not looked up by tenant, so the seal is what keeps one tenant from replaying another's.
        let nonce = erasure.id.split('.').next().unwrap_or_default();
        if erasure.id != self.hasher.seal(tenant, nonce, &erasure.subjects) {
            return Err("was altered, or is another tenant's");
        }
        Ok(())
    }

    /// Applies an entry again, and returns what had come back. What the person has left since then stays.
    pub async fn replay_erasure(&self, tenant: &str, erasure: &Erasure, now: Timestamp) -> Result<Deleted> {
        self.check_erasure(tenant, erasure).map_err(|cause| Error::invalid("the erasure", cause))?;
        let locks = [erasure.subjects.as_slice(), &[lock_name(tenant)]].concat();
        transact!(self, tenant, now, locks, |session| session.replay(erasure))
    }
}

impl Session<'_> {
    /// Adds an erasure and its marks. The calls that began by `erased_at`, on the store's clock, fall under it.
    pub async fn enter_erasure(&mut self, erasure: &Erasure, erased_at: Timestamp) -> Result<()> {
        let id = self.append_to_ledger(erasure).await?;
        let sql =
            "INSERT INTO erased_subjects (erasure, erased_at, subject) SELECT $1, $2, value FROM unnest($3) AS value";
        self.execute(sql, args![id, erased_at, erasure.subjects.as_slice()]).await?;
        self.mark_erased(erasure).await
    }

    /// Lifts the marks of an erasure or an objection, and enters that in the ledger if there were any.
    pub async fn enter_consent(&mut self, subjects: &[String]) -> Result<()> {
        let subjects = self.unmark(subjects, &[Mark::Refused, Mark::Erased]).await?;
        if subjects.is_empty() {
            return Ok(());
        }
        let consent = Erasure {
            id: self.hasher.seal(self.tenant, &format!("{CONSENT_PREFIX}{}", new_id()), &subjects),
            erased_at: self.now,
            hash_key_id: self.hasher.key_id(),
            subjects,
            refused: false,
            counts: Counts::default(),
        };
        self.append_to_ledger(&consent).await.map(drop)
    }

    /// Returns the entry's number.
    async fn append_to_ledger(&mut self, entry: &Erasure) -> Result<u64> {
        self.lock(&[lock_name(self.tenant)]).await?;
        let sql = "INSERT INTO erasures (tenant, erasure_id, document) VALUES ($1, $2, $3) RETURNING id";
        let inserted = self.query(sql, args![self.tenant, &entry.id, document::encode(entry)?]).await?;
        Row::firsts(inserted)?.pop().ok_or_else(|| Error::damaged("ledger"))
    }

    pub async fn customer_was_erased(&mut self, caller: &Identity) -> Result<bool> {
        let subjects = those(&self.subjects(caller), is_customer_id);
        let sql = "SELECT subject FROM erased_subjects WHERE subject = ANY($1)";
        Ok(!self.texts(sql, args![subjects]).await?.is_empty())
    }

    async fn replay(&mut self, erasure: &Erasure) -> Result<Deleted> {
        // The entry committed with its effects, so a store that has it has lost nothing of them.
        let sql = "SELECT erasure_id FROM erasures WHERE erasure_id = $1 AND tenant = $2";
        if !self.texts(sql, args![&erasure.id, self.tenant]).await?.is_empty() {
            return Ok(Deleted::default());
        }
        if erasure.is_consent() {
            self.unmark(&erasure.subjects, &[Mark::Refused, Mark::Erased]).await?;
            return self.append_to_ledger(erasure).await.map(|_| Deleted::default());
        }
        self.fulfil_requests(&erasure.subjects, erasure.erased_at).await?;
        // Profiles are matched by id alone, as others may share the number.
        let mut profiles = self.locked_profiles(&those(&erasure.subjects, is_id)).await?;
        profiles.retain(|profile| {
            let own_ids = those(&self.hasher.profile(self.tenant, profile), is_profile_id);
            profile.created_at < erasure.erased_at || own_ids.iter().any(|id| erasure.subjects.contains(id))
        });
        let deleted = self.delete_person(&profiles, &erasure.subjects, erasure.erased_at).await?;
        self.log_access(self.actor, "ReplayErasures", &deleted.profile_ids).await?;
        // A clock that ran ahead must not reach the calls that begin after this replay.
        let erased_at = erasure.erased_at.min(self.store_now().await?);
        self.enter_erasure(erasure, erased_at).await?;
        Ok(deleted)
    }
}

/// The lock that makes a tenant's entries commit in the order of their numbers.
pub(super) fn lock_name(tenant: &str) -> String {
    format!("ledger {tenant}")
}
