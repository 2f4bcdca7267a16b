//! The erasure ledger, which proves each erasure without keeping the person's identifiers.
//!
//! It also lists each consent that lifted an erasure's marks, so that replaying it in order does not block the person
//! again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Counts;
use crate::profile::Identity;
use crate::store::profiles::Mark;
use crate::store::sql::{Row, Value, args, sql};
use crate::store::subject::{filter_subjects, is_customer_id};
use crate::store::transaction::Transaction;
use crate::store::{Error, Page, PageRequest, Result, Store, document, new_id};

/// The prefix of a consent's id. The id is signed, so editing a copy cannot turn a consent into an erasure.
const CONSENT_PREFIX: &str = "consent-";

/// The prefixes of the ids of entries that deleted only one record, or only one fact.
pub const RECORD_PREFIX: &str = "record-";
pub const FACT_PREFIX: &str = "fact-";

/// One entry of the ledger.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Erasure {
    /// Its id, which includes a signature of its tenant and subjects.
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
    /// The tenant's own reference for the request, such as a ticket number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
}

impl Erasure {
    /// Whether the entry records a consent, given after an erasure or an objection, instead of an erasure.
    pub fn is_consent(&self) -> bool {
        self.id.starts_with(CONSENT_PREFIX)
    }

    /// Whether the entry deleted one call's record, and not a whole person.
    pub fn is_of_record(&self) -> bool {
        self.id.starts_with(RECORD_PREFIX)
    }

    /// Whether the entry deleted one fact, and not a whole person.
    pub fn is_of_fact(&self) -> bool {
        self.id.starts_with(FACT_PREFIX)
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
                sql!(self.database.dialect(), "id IN (SELECT erasure FROM erased_subjects WHERE subject {IN_LIST_1})"),
                self.hasher.identity(tenant, caller).into(),
            ),
            None => ("tenant = $1".to_owned(), Value::from(tenant)),
        };
        let sql = format!("SELECT id, document FROM erasures WHERE {condition} AND id > $2 ORDER BY id LIMIT $3");
        let rows = self.database.query(&sql, args![value, page.key::<u64>()?.unwrap_or(0), page.limit()]).await?;
        let entries =
            rows.into_iter().map(|mut row| Ok((row.take::<u64>()?, document::decode(&row.take::<String>()?)?)));
        Ok(page.build_page(entries.collect::<Result<_>>()?))
    }

    /// Checks that an entry was made for this tenant with this hash key. The error says what is wrong with it.
    pub fn check_erasure(&self, tenant: &str, erasure: &Erasure) -> Result<(), &'static str> {
        if erasure.hash_key_id != self.hasher.key_id() {
            return Err("was made with another hash key than this database's");
        }
        // Subjects are looked up across tenants, so only the signature stops one tenant from replaying another's entry.
        let nonce = erasure.id.split('.').next().unwrap_or_default();
        if erasure.id != self.hasher.signed_id(tenant, nonce, &erasure.subjects) {
            return Err("was altered, or is another tenant's");
        }
        Ok(())
    }
}

impl Transaction<'_> {
    /// Adds an erasure and its marks. It applies to the calls that began by `erased_at`, on the database's clock.
    pub async fn record_erasure(&mut self, erasure: &Erasure, erased_at: Timestamp) -> Result<()> {
        let id = self.append_to_ledger(erasure).await?;
        let sql = sql!(
            self.dialect,
            "INSERT INTO erased_subjects (erasure, erased_at, subject)
             SELECT $1, $2, value FROM {LIST_ROWS}($3) AS value"
        );
        self.execute(&sql, args![id, erased_at, erasure.subjects.as_slice()]).await?;
        self.mark_erased(erasure).await
    }

    /// Removes the marks of an erasure or an objection, and records that in the ledger if there were any.
    pub async fn record_consent(&mut self, subjects: &[String]) -> Result<()> {
        let subjects = self.unmark(subjects, &[Mark::Refused, Mark::Erased]).await?;
        if subjects.is_empty() {
            return Ok(());
        }
        self.append_new_entry(CONSENT_PREFIX, subjects, Counts::default()).await.map(drop)
    }

    /// Signs and appends an entry that leaves no marks. The `prefix` of its id says what kind of entry it is.
    pub async fn append_new_entry(&mut self, prefix: &str, subjects: Vec<String>, counts: Counts) -> Result<Erasure> {
        let entry = Erasure {
            id: self.hasher.signed_id(self.tenant, &format!("{prefix}{}", new_id()), &subjects),
            erased_at: self.now,
            hash_key_id: self.hasher.key_id(),
            subjects,
            refused: false,
            counts,
            reference: self.reference.map(str::to_owned),
        };
        self.append_to_ledger(&entry).await?;
        Ok(entry)
    }

    /// Appends an entry, and returns its row id.
    pub async fn append_to_ledger(&mut self, entry: &Erasure) -> Result<u64> {
        self.lock(&[lock_name(self.tenant)]).await?;
        let sql = "INSERT INTO erasures (tenant, erasure_id, document) VALUES ($1, $2, $3) RETURNING id";
        let inserted = self.query(sql, args![self.tenant, &entry.id, document::encode(entry)?]).await?;
        Row::first_column(inserted)?.pop().ok_or_else(|| Error::damaged("ledger"))
    }

    /// Writes the marks that remain after an erasure.
    async fn mark_erased(&mut self, erasure: &Erasure) -> Result<()> {
        // A customer is blocked by their id alone, so that their number stays usable by whoever shares or inherits it.
        let customer_ids = filter_subjects(&erasure.subjects, is_customer_id);
        self.mark(if customer_ids.is_empty() { &erasure.subjects } else { &customer_ids }, Mark::Erased).await?;
        self.unmark(&erasure.subjects, &[Mark::Restricted, Mark::LegalHold]).await?;
        if erasure.refused {
            self.mark(&erasure.subjects, Mark::Refused).await?;
        }
        Ok(())
    }
}

/// The name of the lock that makes a tenant's entries commit in the order of their row ids.
pub fn lock_name(tenant: &str) -> String {
    format!("ledger {tenant}")
}
