-- The planner's statistics would otherwise keep samples of people's data after an erasure.
ALTER TABLE erasure_requests ALTER COLUMN document SET STATISTICS 0;
