-- When the call began by the store's clock, which orders it against erasures. Null means started_at.
ALTER TABLE calls ADD COLUMN store_started_at BIGINT;
-- The call that it continues, which an erasure follows if that one was anonymous.
ALTER TABLE calls ADD COLUMN previous_call_id TEXT;

ALTER TABLE changes ADD COLUMN erasure_request_id TEXT;

CREATE TABLE erasure_requests (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    request_id TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    call_id TEXT NOT NULL,
    call_started_at BIGINT NOT NULL,
    state TEXT NOT NULL,
    decided_at BIGINT,
    document TEXT NOT NULL,
    -- A call that times out and resumes ends twice, and asks once.
    UNIQUE (tenant, call_id, call_started_at)
);
CREATE INDEX erasure_requests_by_state ON erasure_requests (tenant, state, id);
CREATE INDEX erasure_requests_by_age ON erasure_requests (decided_at) WHERE decided_at IS NOT NULL;

-- Who each pending request is about.
CREATE TABLE erasure_request_subjects (
    subject TEXT NOT NULL,
    request_id TEXT NOT NULL,
    PRIMARY KEY (subject, request_id)
);
CREATE INDEX erasure_request_subjects_by_request ON erasure_request_subjects (request_id);
