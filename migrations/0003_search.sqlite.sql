-- The search index. A term is a keyed hash of a word's stem, or of a value that a search can filter on.
CREATE TABLE record_terms (
    term BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    record_id TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    PRIMARY KEY (term, started_at, record_id)
) WITHOUT ROWID;
CREATE INDEX record_terms_by_record ON record_terms (record_id, term);

-- The open follow-ups. One without a due date has 9999-12-31.
CREATE TABLE open_follow_ups (
    tenant TEXT NOT NULL,
    due TEXT NOT NULL,
    follow_up_id TEXT NOT NULL,
    record_id TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    PRIMARY KEY (tenant, due, follow_up_id)
);
CREATE INDEX open_follow_ups_by_record ON open_follow_ups (record_id);

-- The records that the two tables above do not cover yet. They are indexed in the background, so that neither the end
-- of a call nor this migration waits for it.
CREATE TABLE unindexed_records (
    record_id TEXT PRIMARY KEY REFERENCES records ON DELETE CASCADE,
    tenant TEXT NOT NULL
);
CREATE INDEX unindexed_records_by_tenant ON unindexed_records (tenant);
INSERT INTO unindexed_records (record_id, tenant) SELECT record_id, tenant FROM records;
