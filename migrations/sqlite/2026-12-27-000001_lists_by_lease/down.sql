DROP INDEX refunds_to_review_by_lease;
DROP INDEX payments_unusual_by_lease;
