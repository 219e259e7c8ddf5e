-- Each keyed request that made a record, kept after its key has expired. `id` is derived from the
-- user and the key, and is the record's id too.
CREATE TABLE done_requests (
    id UUID NOT NULL PRIMARY KEY,
    request_hash BYTEA NOT NULL
);

-- A derived id says nothing of when its row was made, so the lists go by `created_at`.
DROP INDEX users_by_role;
CREATE INDEX users_by_role ON users (account_id, role, created_at, id);
DROP INDEX leases_by_unit;
CREATE INDEX leases_by_unit ON leases (account_id, lower(unit), created_at, id);
DROP INDEX leases_by_account;
CREATE INDEX leases_by_account ON leases (account_id, created_at, id);
DROP INDEX maintenance_requests_by_account;
CREATE INDEX maintenance_requests_by_account ON maintenance_requests (account_id, created_at, id);
DROP INDEX maintenance_requests_by_lease;
CREATE INDEX maintenance_requests_by_lease ON maintenance_requests (lease_id, created_at, id);
DROP INDEX maintenance_requests_by_status;
CREATE INDEX maintenance_requests_by_status ON maintenance_requests (account_id, status, created_at, id);

-- The account that each of the gateway's customers belongs to, for good.
CREATE TABLE gateway_customers (
    id TEXT NOT NULL PRIMARY KEY,
    account_id UUID NOT NULL REFERENCES accounts (id)
);
INSERT INTO gateway_customers (id, account_id)
SELECT gateway_customer, account_id FROM (
    SELECT gateway_customer, account_id,
        row_number() OVER (PARTITION BY gateway_customer ORDER BY is_unproven, created_at) AS rank
    FROM (
        SELECT gateway_customer, account_id, created_at, 0 AS is_unproven FROM payments
        UNION ALL SELECT gateway_customer, account_id, created_at,
            CASE WHEN id IN (SELECT tenant_id FROM method_setups) THEN 0 ELSE 1 END FROM users
    ) AS uses WHERE gateway_customer IS NOT NULL
) AS ranked WHERE rank = 1;
