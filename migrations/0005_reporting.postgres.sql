-- Views for reporting, described in docs/reporting.md. They hide what has expired or is restricted.
-- Each joins a subquery, which also makes it read-only. jsonb refuses the escape of a NUL, so that is replaced.

CREATE VIEW report_profiles WITH (security_barrier) AS
SELECT tenant, profile_id, data->>'customer_id' AS customer_id, data->>'name' AS name, data->>'locale' AS locale,
       data->'phones' AS phones, data->'emails' AS emails, data->'attributes' AS attributes,
       data->'consent'->>'state' AS consent, (data->>'call_count')::bigint AS call_count,
       (data->>'last_call_at')::timestamptz AS last_call_at, (data->>'created_at')::timestamptz AS created_at,
       to_timestamp(expires_at / 1e6) AS expires_at
FROM profiles, LATERAL (SELECT replace(document, E'\\u0000', E'\\ufffd')::jsonb->'data' AS data OFFSET 0) AS parsed
WHERE expires_at > extract(epoch FROM now()) * 1e6 AND NOT (data->>'restricted')::boolean;

CREATE VIEW report_calls WITH (security_barrier) AS
SELECT tenant, record_id, call_id, profile_id, data->>'agent' AS agent, data->>'locale' AS locale,
       to_timestamp(started_at / 1e6) AS started_at, (data->>'ended_at')::timestamptz AS ended_at,
       to_timestamp(expires_at / 1e6) AS expires_at, data->>'reason' AS reason, data->>'satisfaction' AS satisfaction,
       data->'decisions' AS decisions, data->'actions' AS actions, data->'metadata' AS metadata,
       (SELECT coalesce(jsonb_object_agg(field->>'path', field->'value'), '{}')
        FROM jsonb_array_elements(data->'fields') AS field) AS fields
FROM records, LATERAL (SELECT replace(document, E'\\u0000', E'\\ufffd')::jsonb->'data' AS data OFFSET 0) AS parsed
WHERE expires_at > extract(epoch FROM now()) * 1e6 AND restricted = 0;

CREATE VIEW report_facts WITH (security_barrier) AS
SELECT tenant, record_id, profile_id, fact->>'kind' AS kind, fact->>'value' AS value, fact->>'label' AS label,
       fact->>'purpose' AS purpose, fact->>'source' AS source, fact->>'status' AS status, fact->>'owner' AS owner
FROM records, LATERAL (SELECT replace(document, E'\\u0000', E'\\ufffd')::jsonb->'data' AS data OFFSET 0) AS parsed,
     jsonb_array_elements(data->'facts') AS fact
WHERE expires_at > extract(epoch FROM now()) * 1e6 AND restricted = 0;

CREATE VIEW report_follow_ups WITH (security_barrier) AS
SELECT tenant, record_id, profile_id, follow_up->>'id' AS follow_up_id, follow_up->>'text' AS text,
       follow_up->>'source' AS source, (follow_up->>'due')::date AS due,
       (follow_up->>'closed_at')::timestamptz AS closed_at
FROM records, LATERAL (SELECT replace(document, E'\\u0000', E'\\ufffd')::jsonb->'data' AS data OFFSET 0) AS parsed,
     jsonb_array_elements(data->'follow_ups') AS follow_up
WHERE expires_at > extract(epoch FROM now()) * 1e6 AND restricted = 0;
