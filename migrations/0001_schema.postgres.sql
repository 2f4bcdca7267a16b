-- Room in each page for the next versions of a call's row, which every turn updates.
ALTER TABLE calls SET (fillfactor = 50);

-- Deleted transcripts stay on disk until they are vacuumed, so these tables do not wait for a fifth to be dead.
ALTER TABLE journal SET (autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE profiles SET (autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE records SET (autovacuum_vacuum_scale_factor = 0.02);

-- The planner's statistics would otherwise keep samples of people's data after an erasure.
ALTER TABLE journal ALTER COLUMN entry SET STATISTICS 0;
ALTER TABLE profiles ALTER COLUMN document SET STATISTICS 0;
ALTER TABLE records ALTER COLUMN document SET STATISTICS 0;

-- Compressing an entry would cost a turn more than writing it does.
ALTER TABLE journal SET (toast_tuple_target = 8160);

-- Appends to many journals in one commit, and tells which entries it wrote. It never waits for a call's row, so it
-- cannot deadlock, and one busy call holds up no other. It is a function because Postgres then keeps its plans, even
-- behind a pooler; those plans must not scan a table just because it was empty when they were made.
CREATE FUNCTION append_entries(tenants TEXT[], call_ids TEXT[], heads BIGINT[], deadlines BIGINT[], entries BYTEA[])
RETURNS BOOLEAN[] LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    written BOOLEAN[] := '{}';
    place TID;
    body BYTEA;
    i INTEGER := 0;
BEGIN
    FOREACH body IN ARRAY entries LOOP
        i := i + 1;
        SELECT ctid INTO place FROM calls
        WHERE tenant = tenants[i] AND call_id = call_ids[i] AND head = heads[i] AND state = 'live'
        FOR NO KEY UPDATE SKIP LOCKED;
        IF FOUND THEN
            UPDATE calls SET head = head + 1, idle_at = deadlines[i], check_at = LEAST(check_at, deadlines[i])
            WHERE ctid = place;
        END IF;
        IF FOUND THEN
            INSERT INTO journal (tenant, call_id, seq, entry) VALUES (tenants[i], call_ids[i], heads[i] + 1, body);
        END IF;
        written[i] := FOUND;
    END LOOP;
    RETURN written;
END
$$;
