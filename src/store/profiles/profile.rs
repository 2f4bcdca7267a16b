//! Reading, writing and removing profiles.

use jiff::Timestamp;

use super::changes::ChangeKind;
use super::records::RECENT_MAX;
use crate::profile::{Candidates, History, Identity, Objection, Profile};
use crate::store::sql::{args, sql};
use crate::store::transaction::Transaction;
use crate::store::{Error, Page, PageRequest, Result, Store, document};

/// A number with more profiles than this is a switchboard, and only its most recent callers are candidates.
const CANDIDATES_MAX: usize = 16;

/// How many of a caller's records a call can recall. Past the size of a household, only the recent ones are read.
const RECALLABLE_MAX: usize = 30;
const HOUSEHOLD_MAX: usize = 4;

impl Store {
    /// Loads the profiles and records stored under a caller's identifiers, for recognition.
    pub async fn candidates(&self, tenant: &str, caller: &Identity, now: Timestamp) -> Result<Candidates> {
        if caller.is_empty() {
            return Ok(Candidates::default());
        }
        let mut tx = self.connect(tenant, now).await?;
        let subjects = tx.subjects(caller);
        let mut profiles = tx.current_profiles(&subjects).await?;
        let own = profiles.iter().find(|profile| profile.has_id_of(caller));
        let objection = match own {
            Some(own) if own.restricted => Some(Objection::Restricted),
            _ => tx.objection(&subjects, own.is_some()).await?,
        };
        let mut candidates = Candidates { objection, ..Candidates::default() };
        if objection.is_some() {
            return Ok(candidates);
        }
        profiles.retain(|profile| !profile.restricted);
        profiles.sort_by_key(|profile| std::cmp::Reverse((profile.has_id_of(caller), profile.last_call_at)));
        for (place, profile) in profiles.into_iter().take(CANDIDATES_MAX).enumerate() {
            let records_max = if place < HOUSEHOLD_MAX { RECALLABLE_MAX } else { RECENT_MAX };
            candidates.profiles.push(tx.history(profile, records_max).await?);
        }
        candidates.unfiled = tx.recent_unfiled_records(caller).await?;
        Ok(candidates)
    }

    /// The one profile that the most specific identifier matches, with its recent calls.
    pub async fn profile(&self, tenant: &str, caller: &Identity, now: Timestamp) -> Result<History> {
        let mut tx = self.connect(tenant, now).await?;
        let mut profiles = tx.look_up(caller).await?;
        if profiles.len() > 1 {
            return Err(Error::Ambiguous(profiles.len()));
        }
        tx.history(profiles.pop().ok_or(Error::NotFound("profile"))?.for_crm(), RECENT_MAX).await
    }

    /// The profiles in which the caller's number or address was only overheard.
    pub(crate) async fn possible_matches(
        &self,
        tenant: &str,
        caller: &Identity,
        now: Timestamp,
    ) -> Result<Vec<Profile>> {
        let subjects: Vec<_> = caller.contacts().map(|contact| self.hasher.unconfirmed(tenant, contact)).collect();
        let mut profiles = self.connect(tenant, now).await?.current_profiles(&subjects).await?;
        profiles.retain(|profile| !profile.has_id_of(caller) && !profile.has_contact_of(caller));
        Ok(profiles)
    }

    /// Lists a tenant's profiles, or those that an identifier leads to, in the order of their ids.
    pub async fn list_profiles(
        &self,
        tenant: &str,
        caller: Option<&Identity>,
        page: PageRequest<'_>,
        now: Timestamp,
    ) -> Result<Page<Profile>> {
        let after = page.key::<uuid::Uuid>()?.map(|id| id.to_string()).unwrap_or_default();
        let mut tx = self.connect(tenant, now).await?;
        let profiles = match caller {
            Some(caller) => tx.look_up(caller).await?.into_iter().filter(|profile| profile.id > after).collect(),
            None => {
                let sql = "SELECT document FROM profiles WHERE tenant = $1 AND profile_id > $2 AND expires_at > $3
                           ORDER BY profile_id LIMIT $4";
                document::decode_all(&tx.query_strings(sql, args![tenant, after, now, page.limit()]).await?)?
            }
        };
        Ok(page.build_page(profiles.into_iter().map(|profile| (profile.id.clone(), profile.for_crm())).collect()))
    }
}

impl Transaction<'_> {
    /// The profiles with any of the subjects, expired ones included, in the order of their ids.
    pub async fn profiles(&mut self, subjects: &[String]) -> Result<Vec<Profile>> {
        if subjects.is_empty() {
            return Ok(Vec::new());
        }
        let sql = sql!(
            self.dialect,
            "SELECT document FROM profiles
             WHERE profile_id IN (SELECT profile_id FROM profile_subjects WHERE subject {IN_LIST_1})"
        );
        let mut profiles: Vec<Profile> = document::decode_all(&self.query_strings(&sql, args![subjects]).await?)?;
        profiles.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(profiles)
    }

    /// Like `profiles`, without the expired ones.
    pub async fn current_profiles(&mut self, subjects: &[String]) -> Result<Vec<Profile>> {
        let now = self.now;
        Ok(self.profiles(subjects).await?.into_iter().filter(|profile| profile.expires_at > now).collect())
    }

    /// Like `profiles`, and also locks the subjects and the profiles.
    pub async fn locked_profiles(&mut self, subjects: &[String]) -> Result<Vec<Profile>> {
        self.lock(subjects).await?;
        loop {
            let profiles = self.profiles(subjects).await?;
            let ids: Vec<_> = profiles.iter().map(|profile| self.hasher.profile_id(self.tenant, &profile.id)).collect();
            if !self.lock(&ids).await? {
                return Ok(profiles);
            }
        }
    }

    /// Like `locked_profiles`, but deletes the expired profiles so that a write cannot revive them. An expired profile
    /// under a legal hold cannot be deleted, so it is returned with the others.
    pub async fn writable_profiles(&mut self, subjects: &[String]) -> Result<Vec<Profile>> {
        let (mut writable, mut expired) = (Vec::new(), Vec::new());
        for profile in self.locked_profiles(subjects).await? {
            if profile.expires_at > self.now || self.is_on_hold(&self.hasher.profile(self.tenant, &profile)).await? {
                writable.push(profile);
            } else {
                expired.push(profile.id);
            }
        }
        self.remove_profiles(&expired, ChangeKind::ProfileExpired).await?;
        Ok(writable)
    }

    /// The unexpired profiles that the most specific identifier of a request matches.
    pub async fn look_up(&mut self, caller: &Identity) -> Result<Vec<Profile>> {
        let caller = self.with_stored_case(caller).await?;
        let mut subjects = self.subjects(&caller);
        subjects.truncate(1);
        self.current_profiles(&subjects).await
    }

    /// Corrects the case of a typed customer id, unless somebody has or had exactly that id.
    pub async fn with_stored_case(&mut self, caller: &Identity) -> Result<Identity> {
        if caller.is_empty() {
            return Err(Error::invalid("caller", "needs a phone, customer id, e-mail or profile id"));
        }
        let Some(typed) = &caller.customer_id else { return Ok(caller.clone()) };
        let profiles = self.profiles(&[self.hasher.any_case_customer(self.tenant, typed)]).await?;
        let stored = profiles.iter().flat_map(Profile::customer_ids);
        let stored: Vec<_> = stored.filter(|id| id.to_lowercase() == typed.to_lowercase()).collect();
        match stored[..] {
            _ if stored.is_empty() || stored.contains(&typed) || self.customer_was_erased(caller).await? => {
                Ok(caller.clone())
            }
            [id] => Ok(Identity { customer_id: Some(id.clone()), ..caller.clone() }),
            _ => Err(Error::Ambiguous(stored.len())),
        }
    }

    /// Writes a profile and its subjects.
    pub async fn save_profile(&mut self, profile: &mut Profile) -> Result<()> {
        self.lock(&self.hasher.profile(self.tenant, profile)).await?;
        let subjects = self.hasher.profile_index(self.tenant, profile);
        profile.revision += 1;
        profile.updated_at = self.now;
        let sql = "INSERT INTO profiles (profile_id, tenant, expires_at, document) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (profile_id) DO UPDATE SET expires_at = $3, document = $4";
        self.execute(sql, args![&profile.id, self.tenant, profile.expires_at, document::encode(profile)?]).await?;
        let args = args![&profile.id, subjects];
        if profile.revision > 1 {
            let sql =
                sql!(self.dialect, "DELETE FROM profile_subjects WHERE profile_id = $1 AND NOT subject {IN_LIST_2}");
            self.execute(&sql, args.clone()).await?;
        }
        let sql = sql!(
            self.dialect,
            "INSERT INTO profile_subjects (profile_id, subject)
             SELECT $1, value FROM {LIST_ROWS}($2) AS value WHERE true ON CONFLICT DO NOTHING"
        );
        self.execute(&sql, args).await?;
        self.record_change(ChangeKind::ProfileUpdated, Some(&profile.id), None, None).await
    }

    /// Deletes a profile that another has absorbed, and moves its records to that one, which must already be stored.
    pub async fn remove_absorbed(&mut self, source_id: &str, target_id: &str) -> Result<()> {
        self.execute("UPDATE records SET profile_id = $2 WHERE profile_id = $1", args![source_id, target_id]).await?;
        self.execute("DELETE FROM profiles WHERE profile_id = $1", args![source_id]).await?;
        self.record_change(ChangeKind::ProfileMerged, Some(source_id), None, Some(target_id)).await
    }

    /// Deletes locked profiles with their records, for erasure and expiry alike. Returns the number of records.
    pub async fn remove_profiles(&mut self, ids: &[String], why: ChangeKind) -> Result<usize> {
        if ids.is_empty() {
            return Ok(0);
        }
        let sql = sql!(self.dialect, "DELETE FROM records WHERE profile_id {IN_LIST_1} RETURNING record_id");
        let records = self.query_strings(&sql, args![ids]).await?;
        let sql = sql!(self.dialect, "DELETE FROM profiles WHERE profile_id {IN_LIST_1}");
        self.execute(&sql, args![ids]).await?;
        for id in ids {
            self.record_change(why, Some(id), None, None).await?;
        }
        self.scrub = true;
        Ok(records.len())
    }
}
