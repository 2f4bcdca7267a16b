-- How far each webhook has got in its tenant's change feed. The target is a hash of its URL.
CREATE TABLE webhook_cursors (
    tenant TEXT NOT NULL,
    target TEXT NOT NULL,
    -- Changes from before the webhook was configured are skipped.
    created_at BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    -- No replica may deliver before this time, because one is delivering or the last attempt failed.
    next_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, target)
);
