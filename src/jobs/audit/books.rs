//! Our rows, checked against each other.
//!
//! Each rule is one SQL statement, so it sees the rows of one instant even on a live system.

use diesel::prelude::*;
use diesel::sql_types::BigInt;
use uuid::Uuid;

use super::report::Report;
use crate::db::schema::{leases, payments, refunds};
use crate::db::{Connection, Database, LeaseId, sql_types};
use crate::models::unplaced;
use crate::rules::status::{PaymentStatus, RefundStatus};

/// Leases checked at a time.
const PAGE: i64 = 100;

/// For each id, the values that `found` selects must add up to those that `expected` selects.
/// Both select `id` and `value` from the views in [`VIEWS`].
struct Rule {
    subject: &'static str,
    what: &'static str,
    found: &'static str,
    expected: &'static str,
}

/// The rows of one page of leases.
const VIEWS: &str = "
    l AS NOT MATERIALIZED (SELECT * FROM leases WHERE id > $1 AND id <= $2),
    e AS NOT MATERIALIZED (SELECT * FROM entries WHERE lease_id > $1 AND lease_id <= $2),
    p AS NOT MATERIALIZED (SELECT * FROM payments WHERE lease_id > $1 AND lease_id <= $2),
    r AS NOT MATERIALIZED (SELECT refunds.* FROM p JOIN refunds ON refunds.payment_id = p.id)";

const RULES: &[Rule] = &[
    Rule {
        subject: "lease",
        what: "the balance",
        found: "id, balance FROM l",
        expected: "lease_id, amount FROM e",
    },
    Rule {
        subject: "lease",
        what: "the count of entries",
        found: "id, entry_count FROM l",
        expected: "lease_id, 1 FROM e",
    },
    Rule {
        subject: "lease",
        what: "the pending sum",
        found: "id, pending FROM l",
        expected: "lease_id, amount FROM p WHERE status IN ('pending', 'processing')",
    },
    Rule::none(
        "the count of entries that lack their payment's id",
        "lease_id, 1 FROM e WHERE kind IN ('payment', 'refund', 'return') AND payment_id IS NULL",
    ),
    Rule {
        subject: "lease",
        what: "the deposit",
        found: "id, deposit FROM l",
        expected: "lease_id, amount FROM e WHERE category = 'deposit'",
    },
    Rule::none("what was given up beyond the deposit", "id, -deposit FROM l WHERE deposit < 0"),
    Rule::none(
        "the count of entries in another account",
        "l.id, 1 FROM l JOIN entries one ON one.lease_id = l.id WHERE one.account_id <> l.account_id",
    ),
    Rule::none(
        "the count of charges and credits that are dated after their posting",
        "lease_id, 1 FROM e WHERE kind IN ('charge', 'credit') AND effective_on > posted_on",
    ),
    Rule::none(
        "the rent billed after its last day",
        "l.id, one.amount FROM l JOIN entries one ON one.lease_id = l.id
            WHERE one.kind IN ('rent', 'credit') AND one.period_on > l.ends_on AND l.voided_at IS NULL",
    ),
    Rule::none(
        "what is billed though it is void",
        "l.id, one.amount FROM l JOIN entries one ON one.lease_id = l.id
            WHERE l.voided_at IS NOT NULL AND one.payment_id IS NULL",
    ),
    Rule::none(
        "the count of autopays that should have stopped",
        "l.id, 1 FROM l JOIN autopays a ON a.lease_id = l.id JOIN users u ON u.id = a.tenant_id
            WHERE l.voided_at IS NOT NULL OR NOT u.active OR NOT EXISTS
                (SELECT 1 FROM lease_tenants t WHERE t.lease_id = l.id AND t.tenant_id = u.id)",
    ),
    Rule::none(
        "the count of offline refunds that are unsettled or at the gateway",
        "lease_id, 1 FROM r
            WHERE method IS NOT NULL AND (status <> 'succeeded' OR gateway_refund IS NOT NULL)",
    ),
    Rule {
        subject: "payment",
        what: "the amount posted",
        found: "payment_id, -amount FROM e WHERE kind = 'payment'",
        expected: "id, amount FROM p WHERE status IN ('succeeded', 'returned')",
    },
    Rule {
        subject: "payment",
        what: "the returns posted",
        found: "payment_id, amount FROM e WHERE kind = 'return'",
        expected: "id, returned FROM p WHERE returned <> 0",
    },
    Rule {
        subject: "payment",
        what: "being returned",
        found: "id, 1 FROM p WHERE status = 'returned'",
        expected: "id, 1 FROM p WHERE returned > 0",
    },
    Rule {
        subject: "payment",
        what: "the refunds posted",
        found: "payment_id, amount FROM e WHERE kind = 'refund'",
        expected: "payment_id, amount FROM r WHERE status = 'succeeded'",
    },
    Rule {
        subject: "payment",
        what: "the refunded sum",
        found: "id, refunded FROM p WHERE refunded <> 0",
        expected:
            "p.id, CASE WHEN SUM(one.amount) > p.amount THEN p.amount ELSE SUM(one.amount) END
            FROM p JOIN refunds one ON one.payment_id = p.id
            WHERE one.status <> 'failed' GROUP BY p.id, p.amount",
    },
];

#[derive(QueryableByName)]
struct Broken {
    #[diesel(sql_type = sql_types::Uuid)]
    id: Uuid,
    #[diesel(sql_type = BigInt)]
    found: i64,
    #[diesel(sql_type = BigInt)]
    expected: i64,
}

impl Rule {
    /// A rule that, for each lease, the values that `found` selects add up to nothing.
    const fn none(what: &'static str, found: &'static str) -> Self {
        Self { subject: "lease", what, found, expected: "id, 0 FROM l" }
    }

    fn broken(
        &self,
        conn: &mut Connection,
        after: LeaseId,
        last: LeaseId,
    ) -> QueryResult<Vec<Broken>> {
        let Self { found, expected, .. } = self;
        let query = format!(
            "WITH {VIEWS}, found_rows (id, value) AS (SELECT {found}),
                expected_rows (id, value) AS (SELECT {expected})
            SELECT id, CAST(SUM(f) AS BIGINT) AS found, CAST(SUM(x) AS BIGINT) AS expected
            FROM (SELECT id, value AS f, 0 AS x FROM found_rows
                UNION ALL SELECT id, 0, value FROM expected_rows) AS both_sides
            WHERE id IS NOT NULL GROUP BY id HAVING SUM(f) <> SUM(x) ORDER BY id LIMIT 10000"
        );
        let query = diesel::sql_query(query).bind::<sql_types::Uuid, _>(after);
        query.bind::<sql_types::Uuid, _>(last).load(conn)
    }
}

pub async fn check(db: &Database, report: &mut Report) -> QueryResult<()> {
    let mut after = LeaseId(Uuid::nil());
    loop {
        let page = leases::table.filter(leases::id.gt(after)).order(leases::id).limit(PAGE);
        let ids: Vec<LeaseId> = db.read(move |conn| page.select(leases::id).load(conn)).await?;
        let Some(&last) = ids.last() else { break };
        for rule in RULES {
            let Rule { subject, what, .. } = rule;
            for Broken { id, found, expected } in
                db.read(move |conn| rule.broken(conn, after, last)).await?
            {
                report
                    .differences
                    .add(format!("{subject} {id}: {what} is {found}, and should be {expected}"));
            }
        }
        after = last;
    }
    list_unplaced(db, report).await?;
    [report.leases, report.payments, report.refunds, report.unknown_outcomes] =
        db.read(counts).await?;
    Ok(())
}

async fn list_unplaced(db: &Database, report: &mut Report) -> QueryResult<()> {
    let mut after = String::new();
    loop {
        let page = db.read(move |conn| unplaced::open_after(conn, &after)).await?;
        let Some(last) = page.last() else { return Ok(()) };
        after = String::from(&last.id);
        for one in page {
            let (id, reason) = (one.id, one.reason.as_str());
            report
                .differences
                .add(format!("{id} is unplaced ({reason}). See `rentonce unplaced list`"));
        }
    }
}

fn counts(conn: &mut Connection) -> QueryResult<[i64; 4]> {
    let payments = payments::table.filter(payments::status.eq(PaymentStatus::Pending));
    let refunds = refunds::table.filter(refunds::status.eq(RefundStatus::Pending));
    Ok([
        leases::table.count().get_result(conn)?,
        payments::table.count().get_result(conn)?,
        refunds::table.count().get_result(conn)?,
        payments.count().get_result::<i64>(conn)? + refunds.count().get_result::<i64>(conn)?,
    ])
}
