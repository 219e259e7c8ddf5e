ALTER TABLE autopays RENAME COLUMN revisit_from TO retry_of;
ALTER TABLE autopays DROP COLUMN first_on;
ALTER TABLE entries DROP COLUMN unit;
ALTER TABLE entries DROP COLUMN applies_to;
ALTER TABLE payments DROP COLUMN tenant_id;
ALTER TABLE payments DROP COLUMN category;
ALTER TABLE payments DROP COLUMN applies_to;
