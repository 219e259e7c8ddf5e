-- Facts about the database itself, such as whether it is a sandbox's.
CREATE TABLE facts (
    name TEXT NOT NULL PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE accounts (
    id BLOB NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    created_at TIMESTAMP NOT NULL
);

CREATE TABLE users (
    id BLOB NOT NULL PRIMARY KEY,
    account_id BLOB NOT NULL REFERENCES accounts (id),
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    phone TEXT,
    gateway_customer TEXT,
    created_at TIMESTAMP NOT NULL,
    CONSTRAINT role_is_known CHECK (role IN ('manager', 'tenant'))
);

CREATE INDEX users_by_account ON users (account_id, id);

CREATE TABLE tokens (
    id BLOB NOT NULL PRIMARY KEY,
    user_id BLOB NOT NULL REFERENCES users (id),
    hash BLOB NOT NULL UNIQUE,
    created_at TIMESTAMP NOT NULL,
    revoked_at TIMESTAMP
);

CREATE INDEX tokens_by_user ON tokens (user_id, id);

CREATE TABLE leases (
    id BLOB NOT NULL PRIMARY KEY,
    account_id BLOB NOT NULL REFERENCES accounts (id),
    unit TEXT NOT NULL,
    rent BIGINT NOT NULL,
    currency TEXT NOT NULL,
    due_day INTEGER NOT NULL,
    time_zone TEXT NOT NULL,
    starts_on DATE NOT NULL,
    ends_on DATE,
    bill_from DATE NOT NULL,
    grace_days INTEGER,
    fee_flat BIGINT,
    fee_basis_points INTEGER,
    fee_cap BIGINT,
    -- Running sums, so that a payment never reads the lease's history.
    balance BIGINT NOT NULL,
    pending BIGINT NOT NULL,
    entry_count BIGINT NOT NULL,
    -- The first day that is not billed yet, and when billing next has work here.
    unbilled_from DATE NOT NULL,
    bill_at TIMESTAMP,
    created_at TIMESTAMP NOT NULL,
    CONSTRAINT rent_is_positive CHECK (rent > 0),
    CONSTRAINT pending_is_not_negative CHECK (pending >= 0),
    CONSTRAINT due_day_is_in_a_month CHECK (due_day BETWEEN 1 AND 31),
    CONSTRAINT lease_ends_after_it_starts CHECK (ends_on >= starts_on),
    CONSTRAINT fee_is_flat_or_a_share CHECK (fee_flat IS NULL OR fee_basis_points IS NULL)
);

CREATE INDEX leases_by_account ON leases (account_id, id);
CREATE INDEX leases_to_bill ON leases (bill_at, id) WHERE bill_at IS NOT NULL;

CREATE TABLE lease_tenants (
    lease_id BLOB NOT NULL REFERENCES leases (id),
    tenant_id BLOB NOT NULL REFERENCES users (id),
    position INTEGER NOT NULL,
    PRIMARY KEY (tenant_id, lease_id),
    UNIQUE (lease_id, position)
);

CREATE TABLE rent_changes (
    lease_id BLOB NOT NULL REFERENCES leases (id),
    effective_on DATE NOT NULL,
    rent BIGINT NOT NULL,
    PRIMARY KEY (lease_id, effective_on),
    CONSTRAINT new_rent_is_positive CHECK (rent > 0)
);

CREATE TABLE entries (
    id BLOB NOT NULL,
    lease_id BLOB NOT NULL REFERENCES leases (id),
    position BIGINT NOT NULL,
    -- What caused the entry, such as `rent:2027-01-01`. A cause has at most one entry.
    source TEXT NOT NULL,
    kind TEXT NOT NULL,
    amount BIGINT NOT NULL,
    description TEXT NOT NULL,
    effective_on DATE NOT NULL,
    -- The due date of the period, on rent, its move-out credit and its late fee.
    period_on DATE,
    payment_id BLOB,
    created_at TIMESTAMP NOT NULL,
    PRIMARY KEY (lease_id, position),
    CONSTRAINT one_entry_for_each_source UNIQUE (lease_id, source),
    CONSTRAINT sign_fits_kind CHECK (
        (kind IN ('rent', 'late_fee', 'charge') AND amount > 0)
        OR (kind IN ('credit', 'payment') AND amount < 0)
        OR (kind IN ('refund', 'return') AND amount <> 0)
    )
);

CREATE TRIGGER entries_are_never_updated BEFORE UPDATE ON entries
BEGIN SELECT RAISE(ABORT, 'entries_are_append_only'); END;

CREATE TRIGGER entries_are_never_deleted BEFORE DELETE ON entries
BEGIN SELECT RAISE(ABORT, 'entries_are_append_only'); END;

CREATE TABLE payments (
    id BLOB NOT NULL PRIMARY KEY,
    account_id BLOB NOT NULL,
    lease_id BLOB NOT NULL REFERENCES leases (id),
    user_id BLOB NOT NULL REFERENCES users (id),
    origin TEXT NOT NULL,
    amount BIGINT NOT NULL,
    currency TEXT NOT NULL,
    payment_method TEXT NOT NULL,
    gateway_customer TEXT,
    reference TEXT,
    idempotency_key TEXT,
    request_hash BLOB,
    paid_on DATE NOT NULL,
    created_at TIMESTAMP NOT NULL,
    status TEXT NOT NULL,
    gateway_intent TEXT,
    decline_code TEXT,
    -- The sum of the refunds that have not failed, and what the bank has taken back.
    refunded BIGINT NOT NULL,
    returned BIGINT NOT NULL,
    needs_review BOOLEAN NOT NULL,
    -- Set while the status rests on a manager's word and not on the gateway's.
    resolved_by BLOB,
    -- When the worker next asks the gateway, and how often it has asked.
    check_at TIMESTAMP,
    checks INTEGER NOT NULL,
    CONSTRAINT payment_is_positive CHECK (amount > 0),
    CONSTRAINT refunds_fit_the_payment CHECK (refunded BETWEEN 0 AND amount),
    CONSTRAINT returned_is_not_negative CHECK (returned >= 0),
    CONSTRAINT payment_status_is_known
        CHECK (status IN ('pending', 'processing', 'succeeded', 'returned', 'failed'))
);

CREATE INDEX payments_by_lease ON payments (lease_id, created_at, id);
CREATE INDEX payments_by_account ON payments (account_id, created_at, id);
CREATE INDEX payments_to_check ON payments (check_at) WHERE check_at IS NOT NULL;

CREATE TABLE refunds (
    id BLOB NOT NULL PRIMARY KEY,
    payment_id BLOB NOT NULL REFERENCES payments (id),
    lease_id BLOB NOT NULL,
    amount BIGINT NOT NULL,
    request_hash BLOB,
    created_at TIMESTAMP NOT NULL,
    status TEXT NOT NULL,
    gateway_refund TEXT,
    failure_code TEXT,
    needs_review BOOLEAN NOT NULL,
    resolved_by BLOB,
    check_at TIMESTAMP,
    checks INTEGER NOT NULL,
    CONSTRAINT refund_is_positive CHECK (amount > 0),
    CONSTRAINT refund_status_is_known CHECK (status IN ('pending', 'succeeded', 'failed'))
);

CREATE INDEX refunds_by_payment ON refunds (payment_id);
CREATE INDEX refunds_to_check ON refunds (check_at) WHERE check_at IS NOT NULL;

-- News from the gateway that has been applied. The id is the news's idempotency key.
CREATE TABLE gateway_events (
    id TEXT NOT NULL PRIMARY KEY,
    created_at TIMESTAMP NOT NULL
);

CREATE INDEX gateway_events_by_age ON gateway_events (created_at);

CREATE TABLE autopays (
    lease_id BLOB NOT NULL REFERENCES leases (id),
    tenant_id BLOB NOT NULL REFERENCES users (id),
    payment_method TEXT NOT NULL,
    max_amount BIGINT NOT NULL,
    next_on DATE NOT NULL,
    run_at TIMESTAMP NOT NULL,
    PRIMARY KEY (lease_id, tenant_id),
    CONSTRAINT autopay_cap_is_positive CHECK (max_amount > 0)
);

CREATE INDEX autopays_to_run ON autopays (run_at);

CREATE TABLE maintenance_requests (
    id BLOB NOT NULL PRIMARY KEY,
    account_id BLOB NOT NULL,
    lease_id BLOB NOT NULL REFERENCES leases (id),
    tenant_id BLOB NOT NULL REFERENCES users (id),
    description TEXT NOT NULL,
    status TEXT NOT NULL,
    created_at TIMESTAMP NOT NULL,
    closed_at TIMESTAMP
);

CREATE INDEX maintenance_requests_by_account ON maintenance_requests (account_id, id);

-- Text messages that wait to be sent. A row is deleted when the provider has taken it.
CREATE TABLE messages (
    id BLOB NOT NULL PRIMARY KEY,
    account_id BLOB NOT NULL,
    phone TEXT NOT NULL,
    body TEXT NOT NULL,
    send_at TIMESTAMP NOT NULL,
    tries INTEGER NOT NULL,
    created_at TIMESTAMP NOT NULL
);

CREATE INDEX messages_to_send ON messages (send_at);
