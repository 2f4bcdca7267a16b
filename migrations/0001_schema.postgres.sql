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
