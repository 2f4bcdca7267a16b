//! Erasure requests that wait for a person to approve or reject them.

use jiff::Timestamp;

use super::ledger::Erasure;
use super::{Deleted, Matches};
use crate::profile::{ErasureRequest, ErasureRequestState, Identity};
use crate::store::calls::CallRow;
use crate::store::profiles::ChangeKind;
use crate::store::sql::{args, sql};
use crate::store::subject::is_id;
use crate::store::transaction::{Transaction, transact};
use crate::store::{Error, Page, PageRequest, Result, Store, document, new_id};

impl Store {
    /// Lists the requests in one state, oldest first.
    pub(crate) async fn list_erasure_requests(
        &self,
        tenant: &str,
        state: ErasureRequestState,
        page: PageRequest<'_>,
    ) -> Result<Page<ErasureRequest>> {
        let sql = "SELECT id, document FROM erasure_requests WHERE tenant = $1 AND state = $2 AND id > $3
                   ORDER BY id LIMIT $4";
        let args = args![tenant, <&str>::from(state), page.key::<u64>()?.unwrap_or(0), page.limit()];
        let rows = self.database.query(sql, args).await?.into_iter();
        let requests = rows.map(|mut row| Ok((row.take::<u64>()?, document::decode(&row.take::<String>()?)?)));
        Ok(page.build_page(requests.collect::<Result<_>>()?))
    }

    /// Erases the request's caller, or `caller` if given, and records their objection. A repeat erases nothing more.
    pub(crate) async fn approve_erasure_request(
        &self,
        tenant: &str,
        id: &str,
        caller: Option<&Identity>,
        matches: Matches,
        now: Timestamp,
    ) -> Result<(ErasureRequest, Option<(Erasure, Deleted)>)> {
        transact!(self, tenant, now, [lock_name(id)], |tx| async {
            let request = tx.request_to_decide(id, ErasureRequestState::Approved).await?;
            if request.state != ErasureRequestState::Pending {
                return Ok((request, None));
            }
            let person = tx.find_person(caller.unwrap_or(&request.caller), matches).await?;
            let request = tx.decide(request, ErasureRequestState::Approved).await?;
            Ok((request, Some(tx.erase(person, true, tx.actor, "ApproveErasureRequest").await?)))
        })
    }

    /// Closes a request, and erases nobody.
    pub(crate) async fn reject_erasure_request(
        &self,
        tenant: &str,
        id: &str,
        now: Timestamp,
    ) -> Result<ErasureRequest> {
        transact!(self, tenant, now, [lock_name(id)], |tx| async {
            let request = tx.request_to_decide(id, ErasureRequestState::Rejected).await?;
            if request.state != ErasureRequestState::Pending {
                return Ok(request);
            }
            tx.log_access(tx.actor, "RejectErasureRequest", request.caller.profile_id.as_slice()).await?;
            tx.decide(request, ErasureRequestState::Rejected).await
        })
    }
}

impl Transaction<'_> {
    /// Files a call's request, unless it already has one.
    pub async fn file_request(&mut self, call: &CallRow, request: ErasureRequest) -> Result<()> {
        let request = ErasureRequest { id: new_id(), call_id: call.call_id.clone(), requested_at: self.now, ..request };
        let subjects = self.subjects(&request.caller);
        self.lock(&subjects).await?;
        let sql = "INSERT INTO erasure_requests (request_id, tenant, call_id, call_started_at, state, document)
                   VALUES ($1, $2, $3, $4, 'pending', $5) ON CONFLICT DO NOTHING RETURNING request_id";
        let args = args![&request.id, self.tenant, &call.call_id, call.started_at, document::encode(&request)?];
        if self.query_strings(sql, args).await?.is_empty() {
            return Ok(());
        }
        let sql = sql!(
            self.dialect,
            "INSERT INTO erasure_request_subjects (request_id, subject) SELECT $1, value FROM {LIST_ROWS}($2) AS value"
        );
        self.execute(&sql, args![&request.id, subjects]).await?;
        self.record_request_change(ChangeKind::ErasureRequested, &request).await
    }

    /// The pending requests about any of the subjects.
    pub async fn pending_requests(&mut self, subjects: &[String]) -> Result<Vec<ErasureRequest>> {
        let sql = sql!(
            self.dialect,
            "SELECT document FROM erasure_requests
             WHERE request_id IN (SELECT request_id FROM erasure_request_subjects WHERE subject {IN_LIST_1})
             ORDER BY id"
        );
        self.query_strings(&sql, args![subjects]).await?.iter().map(|text| document::decode(text)).collect()
    }

    /// Approves an erased person's requests made up to `until`, because a pending request holds personal data.
    pub async fn fulfil_requests(&mut self, subjects: &[String], until: Timestamp) -> Result<()> {
        for request in self.pending_requests(subjects).await? {
            let named = self.subjects(&request.caller);
            let is_theirs = !request.caller.has_id() || named.iter().any(|each| is_id(each) && subjects.contains(each));
            if is_theirs && request.requested_at <= until {
                self.lock(&[lock_name(&request.id)]).await?;
                self.decide(request, ErasureRequestState::Approved).await?;
            }
        }
        Ok(())
    }

    /// Reads a request, and fails if it was already decided the other way.
    async fn request_to_decide(&mut self, id: &str, decision: ErasureRequestState) -> Result<ErasureRequest> {
        let sql = "SELECT document FROM erasure_requests WHERE request_id = $1 AND tenant = $2";
        let text =
            self.query_strings(sql, args![id, self.tenant]).await?.pop().ok_or(Error::NotFound("erasure request"))?;
        let request: ErasureRequest = document::decode(&text)?;
        match request.state {
            state if state == decision || state == ErasureRequestState::Pending => Ok(request),
            state => Err(Error::Decided(state)),
        }
    }

    async fn decide(&mut self, request: ErasureRequest, state: ErasureRequestState) -> Result<ErasureRequest> {
        self.record_request_change(ChangeKind::ErasureRequestDecided, &request).await?;
        let request = request.decided(state, self.now);
        let sql = "UPDATE erasure_requests SET state = $2, decided_at = $3, document = $4 WHERE request_id = $1";
        self.execute(sql, args![&request.id, <&str>::from(state), self.now, document::encode(&request)?]).await?;
        self.execute("DELETE FROM erasure_request_subjects WHERE request_id = $1", args![&request.id]).await?;
        self.scrub = true;
        Ok(request)
    }
}

fn lock_name(id: &str) -> String {
    format!("erasure request {id}")
}
