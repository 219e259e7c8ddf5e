-- A filter on one lease's payments or refunds finds its few rows without reading the usual ones.
CREATE INDEX payments_unusual_by_lease ON payments (lease_id, created_at, id)
    WHERE status <> 'succeeded' OR needs_review OR origin = 'offline';
CREATE INDEX refunds_to_review_by_lease ON refunds (lease_id, id) WHERE needs_review;
