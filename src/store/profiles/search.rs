//! Finding records by their terms, and open follow-ups by their due dates.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::civil::Date;

use super::records::{page_of, position};
use crate::profile::{CallRecord, FollowUp, RecordSearch};
use crate::store::page::bad_token;
use crate::store::sql::{Row, Value, args, sql};
use crate::store::transaction::Transaction;
use crate::store::{Page, PageRequest, Result, Store};

/// How far a term's records are counted to find the rarest term of a search.
const COUNTED_MAX: usize = 5000;

/// A page of what was found in an index.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found<T> {
    /// The page.
    pub page: Page<T>,
    /// Whether many records are still waiting to be indexed, as after an upgrade, so that some may be missing.
    pub is_incomplete: bool,
}

/// An open follow-up, with the call in which it was promised.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DueFollowUp {
    /// The follow-up.
    pub follow_up: FollowUp,
    /// The record of that call.
    pub record: CallRecord,
}

impl Store {
    /// Finds records, newest first.
    pub(crate) async fn search_records(
        &self,
        tenant: &str,
        search: &RecordSearch,
        page: PageRequest<'_>,
        now: Timestamp,
    ) -> Result<Found<CallRecord>> {
        let alternatives = search.alternatives()?;
        let end = (search.started_before.map_or(i64::MAX, Timestamp::as_microsecond), "");
        let (from, before) =
            (search.started_from.map_or(i64::MIN, Timestamp::as_microsecond), position(page)?.min(end));
        let is_incomplete = !self.catch_up_index(tenant, now).await?;
        let mut tx = self.connect(tenant, now).await?;
        let mut ids = Vec::new();
        for terms in alternatives {
            let terms: Vec<_> = terms.iter().map(|term| [self.hasher.term(tenant, term)]).collect();
            ids.extend(tx.records_with_all(&terms, from, before, page.limit()).await?);
        }
        let mut records = tx.usable_records(ids).await?;
        records.sort_by_cached_key(|record| Reverse((record.started_at.as_microsecond(), record.id.clone())));
        Ok(Found { page: page_of(records, page), is_incomplete })
    }

    /// Lists the open follow-ups that fall due in a range, soonest first. One with no date counts as `Date::MAX`.
    pub(crate) async fn list_follow_ups(
        &self,
        tenant: &str,
        due: RangeInclusive<Date>,
        page: PageRequest<'_>,
        now: Timestamp,
    ) -> Result<Found<DueFollowUp>> {
        let after = match page.token.split_once('_') {
            Some((date, id)) => (date.parse::<Date>().map_err(|_| bad_token())?, id),
            None if page.token.is_empty() => (*due.start(), ""),
            None => return Err(bad_token()),
        };
        let is_incomplete = !self.catch_up_index(tenant, now).await?;
        let mut tx = self.connect(tenant, now).await?;
        let sql = "SELECT due, follow_up_id, record_id FROM open_follow_ups AS listed
                   WHERE tenant = $1 AND (due, follow_up_id) > ($2, $3) AND due <= $4
                     AND (SELECT count(*) FROM records
                          WHERE record_id = listed.record_id AND expires_at > $5 AND restricted = 0) >= 1
                   ORDER BY due, follow_up_id LIMIT $6";
        let rows = tx
            .query(sql, args![tenant, after.0.to_string(), after.1, due.end().to_string(), now, page.limit()])
            .await?;
        let read = |mut row: Row| {
            let (due, id): (String, String) = (row.take()?, row.take()?);
            Ok((format!("{due}_{id}"), (id, row.take::<String>()?)))
        };
        let Page { items, next_token } = page.build_page(rows.into_iter().map(read).collect::<Result<_>>()?);
        let records = tx.usable_records(items.iter().map(|(_, record_id)| record_id.clone()).collect()).await?;
        let find = |(id, record_id): &(String, String)| {
            let record = records.iter().find(|record| record.id == *record_id)?;
            let follow_up = record.open_follow_ups().find(|open| open.id == *id)?;
            Some(DueFollowUp { follow_up: follow_up.clone(), record: record.clone() })
        };
        Ok(Found { page: Page { items: items.iter().filter_map(find).collect(), next_token }, is_incomplete })
    }
}

impl Transaction<'_> {
    /// The ids of the newest usable records that have all the terms. It walks the records of the rarest term.
    async fn records_with_all(
        &mut self,
        terms: &[[i64; 1]],
        from: i64,
        (before, before_id): (i64, &str),
        limit: usize,
    ) -> Result<Vec<String>> {
        let Some(rarest) = self.rarest(terms).await? else { return Ok(Vec::new()) };
        // Counting subqueries, unlike joins, leave the planner no choice but to walk the index in order. With `=` in
        // place of `>=`, Postgres expects so few matches that it spends longer compiling the query than running it.
        let sql = sql!(
            self.dialect,
            "SELECT record_id FROM record_terms AS hit
             WHERE term = $2 AND started_at >= $3 AND (started_at, record_id) < ($4, $5)
               AND (SELECT count(*) FROM record_terms
                    WHERE term IN (SELECT CAST(value->>0 AS BIGINT) FROM {JSON_ROWS_1})
                      AND record_id = hit.record_id) >= $6
               AND (SELECT count(*) FROM records
                    WHERE record_id = hit.record_id AND tenant = $7 AND expires_at > $8 AND restricted = 0) >= 1
             ORDER BY started_at DESC, record_id DESC LIMIT $9"
        );
        let args =
            args![Value::rows(terms)?, rarest, from, before, before_id, terms.len(), self.tenant, self.now, limit];
        self.query_strings(&sql, args).await
    }

    /// The term with the fewest records, or `None` if one has none.
    async fn rarest(&mut self, terms: &[[i64; 1]]) -> Result<Option<i64>> {
        if let [[only]] = terms {
            return Ok(Some(*only));
        }
        let sql =
            "SELECT count(*) FROM (SELECT 1 FROM record_terms WHERE term = $1 ORDER BY started_at LIMIT $2) AS few";
        let (mut rarest, mut fewest) = (None, COUNTED_MAX as u64);
        for [term] in terms {
            let count = Row::first_column::<u64>(self.query(sql, args![*term, fewest]).await?)?.pop().unwrap_or(0);
            if count == 0 {
                return Ok(None);
            }
            if rarest.is_none() || count < fewest {
                (rarest, fewest) = (Some(*term), count);
            }
        }
        Ok(rarest)
    }
}
