-- What a payment or a credit pays first, and who paid an offline payment.
ALTER TABLE payments ADD COLUMN applies_to UUID;
ALTER TABLE payments ADD COLUMN category TEXT;
ALTER TABLE payments ADD COLUMN tenant_id UUID;
ALTER TABLE entries ADD COLUMN applies_to UUID;

-- The lease's unit at the time of posting, so that a closed month reads the same after a renaming.
ALTER TABLE entries ADD COLUMN unit TEXT;

-- The first due date that an autopay answers for, and the first that it must look at again.
ALTER TABLE autopays ADD COLUMN first_on DATE NOT NULL DEFAULT '2200-01-01';
UPDATE autopays SET first_on = next_on;
ALTER TABLE autopays RENAME COLUMN retry_of TO revisit_from;
