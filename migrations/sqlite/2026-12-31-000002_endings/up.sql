-- How many sends may have begun work at the gateway. With none, no money has moved.
ALTER TABLE payments ADD COLUMN open_sends INTEGER NOT NULL DEFAULT 1;
UPDATE payments SET open_sends = 0 WHERE status = 'pending' AND delivery IN ('unsent', 'turned_away');
ALTER TABLE payments DROP COLUMN delivery;
ALTER TABLE refunds ADD COLUMN open_sends INTEGER NOT NULL DEFAULT 1;
UPDATE refunds SET open_sends = 0 WHERE status = 'pending' AND delivery IN ('unsent', 'turned_away');
ALTER TABLE refunds DROP COLUMN delivery;

-- Saved payment methods that autopay may no longer debit.
CREATE TABLE ended_methods (
    gateway_customer TEXT NOT NULL,
    payment_method TEXT NOT NULL,
    PRIMARY KEY (gateway_customer, payment_method)
);

-- A receiver has asked for no deliveries until then.
ALTER TABLE webhook_endpoints ADD COLUMN quiet_until TIMESTAMP;
