-- The schema of the SQLite store, which mirrors 0001_schema.sql. Times are microseconds since 1970.
-- A "subject" is a keyed hash of a tenant and one identifier. No identifier is indexed in clear.

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE calls (
    tenant TEXT NOT NULL,
    call_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    locale TEXT NOT NULL,
    caller_hash TEXT NOT NULL,
    state TEXT NOT NULL,
    -- The journal holds the entries from first_seq to head.
    first_seq BIGINT NOT NULL,
    head BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    -- Every turn moves idle_at, so it has no index, and Postgres updates the row within its page.
    idle_at BIGINT NOT NULL,
    -- When the sweeper next looks at a live call. Null in every other state.
    check_at BIGINT,
    -- When the row is deleted. Null while the call is live.
    expires_at BIGINT,
    record_id TEXT,
    PRIMARY KEY (tenant, call_id)
);
CREATE INDEX calls_to_check ON calls (check_at) WHERE check_at IS NOT NULL;
CREATE INDEX calls_live ON calls (tenant, call_id) WHERE check_at IS NOT NULL;
CREATE INDEX calls_by_expiry ON calls (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE journal (
    tenant TEXT NOT NULL,
    call_id TEXT NOT NULL,
    seq BIGINT NOT NULL,
    entry BYTEA NOT NULL,
    PRIMARY KEY (tenant, call_id, seq)
);

-- Who is on each call that may still write, so that erasure finds it.
CREATE TABLE call_subjects (
    tenant TEXT NOT NULL,
    call_id TEXT NOT NULL,
    subject TEXT NOT NULL,
    PRIMARY KEY (tenant, call_id, subject)
);
CREATE INDEX call_subjects_by_subject ON call_subjects (subject);

CREATE TABLE profiles (
    profile_id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    document TEXT NOT NULL
);
CREATE INDEX profiles_by_tenant ON profiles (tenant, profile_id);
CREATE INDEX profiles_by_expiry ON profiles (expires_at);

CREATE TABLE profile_subjects (
    subject TEXT NOT NULL,
    profile_id TEXT NOT NULL REFERENCES profiles ON DELETE CASCADE,
    PRIMARY KEY (subject, profile_id)
);
CREATE INDEX profile_subjects_by_profile ON profile_subjects (profile_id);

CREATE TABLE records (
    record_id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL,
    call_id TEXT NOT NULL,
    profile_id TEXT REFERENCES profiles,
    started_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    open_follow_ups BIGINT NOT NULL,
    restricted BIGINT NOT NULL DEFAULT 0,
    document TEXT NOT NULL
);
CREATE INDEX records_by_tenant ON records (tenant, started_at, record_id);
CREATE INDEX records_by_call ON records (call_id, tenant);
CREATE INDEX records_by_profile ON records (profile_id, started_at, record_id) WHERE profile_id IS NOT NULL;
CREATE INDEX records_by_expiry ON records (expires_at);

-- The numbers and addresses of the records that have no profile.
CREATE TABLE record_subjects (
    subject TEXT NOT NULL,
    record_id TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
    PRIMARY KEY (subject, record_id)
);
CREATE INDEX record_subjects_by_record ON record_subjects (record_id);

-- What outlives a person's data: 'refused', 'restricted', or 'erased', which keeps a CRM from writing them again.
CREATE TABLE marks (
    subject TEXT NOT NULL,
    mark TEXT NOT NULL,
    PRIMARY KEY (subject, mark)
);

CREATE TABLE erasures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant TEXT NOT NULL,
    erasure_id TEXT NOT NULL,
    document TEXT NOT NULL,
    UNIQUE (erasure_id, tenant)
);
CREATE INDEX erasures_by_tenant ON erasures (tenant, id);

CREATE TABLE erased_subjects (
    subject TEXT NOT NULL,
    erasure BIGINT NOT NULL,
    erased_at BIGINT NOT NULL,
    PRIMARY KEY (subject, erasure)
);

-- A change gets its seq from the first reader that sees it committed, so a slow commit cannot fall behind a cursor.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant TEXT NOT NULL,
    seq BIGINT,
    kind TEXT NOT NULL,
    profile_id TEXT,
    record_id TEXT,
    merged_into TEXT,
    changed_at BIGINT NOT NULL
);
CREATE INDEX changes_numbered ON changes (tenant, seq) WHERE seq IS NOT NULL;
CREATE INDEX changes_unnumbered ON changes (tenant, id) WHERE seq IS NULL;
CREATE INDEX changes_by_age ON changes (changed_at);

CREATE TABLE feeds (
    tenant TEXT PRIMARY KEY,
    last_seq BIGINT NOT NULL,
    pruned_seq BIGINT NOT NULL
);

CREATE TABLE api_keys (
    key_id TEXT PRIMARY KEY,
    secret_hash TEXT NOT NULL UNIQUE,
    tenant TEXT NOT NULL,
    name TEXT NOT NULL,
    scopes TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    revoked_at BIGINT
);

CREATE TABLE accesses (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    tenant TEXT NOT NULL,
    accessed_at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    profile_id TEXT NOT NULL
);
CREATE INDEX accesses_by_tenant ON accesses (tenant, id);
CREATE INDEX accesses_by_profile ON accesses (tenant, profile_id, id);
CREATE INDEX accesses_by_age ON accesses (accessed_at);

-- The circuit breakers that are open, shared by all replicas.
CREATE TABLE breakers (
    provider TEXT PRIMARY KEY,
    open_until BIGINT NOT NULL,
    probe_until BIGINT NOT NULL
);
