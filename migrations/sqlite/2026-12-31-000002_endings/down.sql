ALTER TABLE webhook_endpoints DROP COLUMN quiet_until;
DROP TABLE ended_methods;
ALTER TABLE refunds ADD COLUMN delivery TEXT NOT NULL DEFAULT 'unknown';
ALTER TABLE refunds DROP COLUMN open_sends;
ALTER TABLE payments ADD COLUMN delivery TEXT NOT NULL DEFAULT 'unknown';
ALTER TABLE payments DROP COLUMN open_sends;
