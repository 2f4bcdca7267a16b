//! Reading, writing and removing profiles, and what a call may learn of them.

use jiff::Timestamp;

use super::session::Session;
use super::sql::args;
use super::{ChangeKind, Error, Page, PageRequest, Result, Store, document};
use crate::profile::{Candidates, History, Identity, Objection, Profile};

/// A number with more profiles is a switchboard: only those who called last are candidates.
const CANDIDATES_MAX: usize = 16;

impl Store {
    /// What is held under a caller's identifiers, for recognition.
    pub async fn candidates(&self, tenant: &str, caller: &Identity, now: Timestamp) -> Result<Candidates> {
        if caller.is_empty() {
            return Ok(Candidates::default());
        }
        let mut session = self.session(tenant, now).await?;
        let subjects = session.subjects(caller);
        let mut profiles = session.current_profiles(&subjects).await?;
        let own = profiles.iter().find(|profile| profile.has_id_of(caller));
        let objection = match own {
            Some(own) if own.restricted => Some(Objection::Restricted),
            _ => session.objection(&subjects, own.is_some()).await?,
        };
        let mut candidates = Candidates { objection, ..Candidates::default() };
        if objection.is_some() {
            return Ok(candidates);
        }
        profiles.retain(|profile| !profile.restricted);
        profiles.sort_by_key(|profile| std::cmp::Reverse((profile.has_id_of(caller), profile.last_call_at)));
        for profile in profiles.into_iter().take(CANDIDATES_MAX) {
            candidates.profiles.push(session.history(profile).await?);
        }
        candidates.unfiled = session.recent_unfiled_records(caller).await?;
        Ok(candidates)
    }

    /// The one profile that the most exact identifier leads to, with its recent past.
    pub async fn profile(&self, tenant: &str, caller: &Identity, now: Timestamp) -> Result<History> {
        let mut session = self.session(tenant, now).await?;
        let mut profiles = session.look_up(caller).await?;
        if profiles.len() > 1 {
            return Err(Error::Ambiguous(profiles.len()));
        }
        session.history(profiles.pop().ok_or(Error::NotFound("profile"))?.for_crm()).await
    }

    /// The profiles in which the caller's number or address was only overheard.
    pub(crate) async fn possible_matches(
        &self,
        tenant: &str,
        caller: &Identity,
        now: Timestamp,
    ) -> Result<Vec<Profile>> {
        let subjects: Vec<_> = caller.contacts().map(|contact| self.hasher.unconfirmed(tenant, contact)).collect();
        let mut profiles = self.session(tenant, now).await?.current_profiles(&subjects).await?;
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
        let mut session = self.session(tenant, now).await?;
        let profiles = match caller {
            Some(caller) => session.look_up(caller).await?.into_iter().filter(|profile| profile.id > after).collect(),
            None => {
                let sql = "SELECT document FROM profiles WHERE tenant = $1 AND profile_id > $2 AND expires_at > $3
                           ORDER BY profile_id LIMIT $4";
                decode_all(&session.texts(sql, args![tenant, after, now, page.limit()]).await?)?
            }
        };
        Ok(page.cut(profiles.into_iter().map(|profile| (profile.id.clone(), profile.for_crm())).collect()))
    }
}

impl Session<'_> {
    /// The profiles with any of the subjects, expired ones included, in the order of their ids.
    pub async fn profiles(&mut self, subjects: &[String]) -> Result<Vec<Profile>> {
        if subjects.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT document FROM profiles
                   WHERE profile_id IN (SELECT profile_id FROM profile_subjects WHERE subject = ANY($1))";
        let mut profiles = decode_all(&self.texts(sql, args![subjects]).await?)?;
        profiles.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(profiles)
    }

    /// The same without the expired ones.
    pub async fn current_profiles(&mut self, subjects: &[String]) -> Result<Vec<Profile>> {
        let now = self.now;
        Ok(self.profiles(subjects).await?.into_iter().filter(|profile| profile.expires_at > now).collect())
    }

    /// The same as `profiles`, with the subjects and the profiles locked.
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

    /// The same for a write: expired profiles are removed, so that nothing revives them.
    pub async fn writable_profiles(&mut self, subjects: &[String]) -> Result<Vec<Profile>> {
        let now = self.now;
        let profiles = self.locked_profiles(subjects).await?;
        let (current, expired): (Vec<_>, Vec<_>) = profiles.into_iter().partition(|profile| profile.expires_at > now);
        self.remove_profiles(&ids(&expired), ChangeKind::ProfileExpired).await?;
        Ok(current)
    }

    /// The current profiles that the most exact identifier of a request leads to.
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
            self.execute("DELETE FROM profile_subjects WHERE profile_id = $1 AND NOT subject = ANY($2)", args.clone())
                .await?;
        }
        let sql = "INSERT INTO profile_subjects (profile_id, subject)
                   SELECT $1, value FROM unnest($2) AS value WHERE true ON CONFLICT DO NOTHING";
        self.execute(sql, args).await?;
        self.note_change(ChangeKind::ProfileUpdated, Some(&profile.id), None, None).await
    }

    /// Moves `source` and its records into `target`, which is already stored and must be saved again.
    pub async fn absorb(&mut self, target: &mut Profile, source: Profile) -> Result<()> {
        self.execute("UPDATE records SET profile_id = $2 WHERE profile_id = $1", args![&source.id, &target.id]).await?;
        self.execute("DELETE FROM profiles WHERE profile_id = $1", args![&source.id]).await?;
        self.note_change(ChangeKind::ProfileMerged, Some(&source.id), None, Some(&target.id)).await?;
        target.absorb(source);
        Ok(())
    }

    /// Deletes locked profiles with their records, for erasure and expiry alike. Returns the number of records.
    pub async fn remove_profiles(&mut self, ids: &[String], why: ChangeKind) -> Result<usize> {
        if ids.is_empty() {
            return Ok(0);
        }
        let records =
            self.texts("DELETE FROM records WHERE profile_id = ANY($1) RETURNING record_id", args![ids]).await?;
        self.execute("DELETE FROM profiles WHERE profile_id = ANY($1)", args![ids]).await?;
        for id in ids {
            self.note_change(why, Some(id), None, None).await?;
        }
        self.scrub = true;
        Ok(records.len())
    }
}

pub(super) fn ids(profiles: &[Profile]) -> Vec<String> {
    profiles.iter().map(|profile| profile.id.clone()).collect()
}

pub(super) fn decode_all(documents: &[String]) -> Result<Vec<Profile>> {
    documents.iter().map(|text| document::decode(text)).collect()
}
