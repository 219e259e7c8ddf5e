//! A copy of the money that moved at the gateway, in a temporary SQLite file.
//!
//! The gateway lists by time and our rows are in the order of their ids, so one side must be
//! indexed. On disk, that costs no memory.

use diesel::connection::SimpleConnection;
use diesel::prelude::*;
use tempfile::TempDir;
use uuid::Uuid;

use super::report::Report;
use crate::db::{Connection, Database, facts, text_enum};
use crate::gateway::{
    Dispute, Gateway, Intent, IntentStatus, Listed, Metadata, Refund, RefundStatus,
};
use crate::workflows::error::{Error, Result};

diesel::table! {
    moves (intent, id) {
        intent -> Text,
        id -> Text,
        kind -> Text,
        our_id -> Nullable<Text>,
        names_a_lease -> Bool,
        amount -> BigInt,
        currency -> Text,
        is_under_way -> Bool,
        created -> BigInt,
    }
}

const SETUP: &str = "
    CREATE TABLE moves (intent, id, kind, our_id, names_a_lease, amount, currency, is_under_way,
        created, PRIMARY KEY (intent, id) ON CONFLICT REPLACE) WITHOUT ROWID";

text_enum! {
    Kind {
        Debit = "debit",
        Refund = "refund",
        Return = "return",
    }
}

/// A debit or a refund that has not failed, or what a dispute has kept.
#[derive(Queryable, Insertable)]
#[diesel(table_name = moves, treat_none_as_default_value = false)]
pub struct Move {
    pub intent: String,
    pub id: String,
    pub kind: Kind,
    /// The payment's or the refund's id in its metadata.
    pub our_id: Option<String>,
    pub names_a_lease: bool,
    pub amount: i64,
    pub currency: String,
    pub is_under_way: bool,
    pub created: i64,
}

pub struct GatewayCopy {
    db: Database,
    _folder: TempDir,
}

impl GatewayCopy {
    pub async fn make(ours: &Database, gateway: &Gateway, report: &mut Report) -> Result<Self> {
        let no_file =
            |error: &dyn std::fmt::Display| Error::Internal(format!("no temporary file: {error}"));
        let folder = TempDir::new().map_err(|error| no_file(&error))?;
        let file = folder.path().join("gateway.db");
        let db = Database::bare(&file.to_string_lossy(), 1);
        let copy = Self { db: db.map_err(|error| no_file(&error))?, _folder: folder };
        copy.db.execute(|conn| conn.batch_execute(SETUP)).await?;

        let database_id = ours.read(|conn| facts::get(conn, "database_id")).await?;
        copy.add_all(gateway, report, |intent| debit(intent, database_id.as_deref())).await?;
        copy.add_all(gateway, report, refund).await?;
        copy.add_all(gateway, report, dispute).await?;
        Ok(copy)
    }

    async fn add_all<T: Listed>(
        &self,
        gateway: &Gateway,
        report: &mut Report,
        as_move: impl Fn(T) -> Option<Move>,
    ) -> Result<()> {
        let mut pages = gateway.pages(Vec::new());
        while let Some(page) = pages.next::<T>().await? {
            for bad in page.iter().filter_map(|object| object.as_ref().err()) {
                report.differences.add(format!(
                    "{:.100}: {}",
                    bad.id().escape_debug().to_string(),
                    bad.error
                ));
            }
            let rows: Vec<_> = page.into_iter().flatten().filter_map(&as_move).collect();
            let insert = |conn: &mut Connection, row: &Move| {
                diesel::insert_into(moves::table).values(row).execute(conn)
            };
            self.db
                .write(move |conn| rows.iter().try_for_each(|row| insert(conn, row).map(drop)))
                .await?;
        }
        Ok(())
    }

    /// Removes and returns all that hangs on these debits.
    pub async fn take(&self, intents: Vec<String>) -> QueryResult<Vec<Move>> {
        let theirs = moves::table.filter(moves::intent.eq_any(intents));
        self.db.write(move |conn| diesel::delete(theirs).load(conn)).await
    }

    /// A page of the debits that have not been taken.
    pub async fn debits_after(&self, intent: String) -> QueryResult<Vec<Move>> {
        let debits = moves::table.filter(moves::kind.eq(Kind::Debit).and(moves::intent.gt(intent)));
        self.db.read(move |conn| debits.order(moves::intent).limit(500).load(conn)).await
    }
}

impl Move {
    fn new(kind: Kind, intent: String, object: &impl Listed, amount: i64) -> Self {
        Self {
            intent,
            id: object.id().to_owned(),
            kind,
            our_id: None,
            names_a_lease: false,
            amount,
            currency: String::new(),
            is_under_way: false,
            created: object.created(),
        }
    }
}

/// A debit with no payment id, or with another database's id, is another system's.
fn debit(intent: Intent, database_id: Option<&str>) -> Option<Move> {
    let is_under_way = intent.status == IntentStatus::Processing;
    let payment_id: Uuid = intent.metadata.get(Metadata::PAYMENT_ID)?;
    let its_database = intent.metadata.get::<String>(Metadata::DATABASE_ID);
    let is_ours = its_database.is_none() || its_database.as_deref() == database_id;
    let found = Move::new(Kind::Debit, intent.id.clone(), &intent, intent.amount);
    (is_ours && (is_under_way || intent.status == IntentStatus::Succeeded)).then(|| Move {
        our_id: Some(payment_id.to_string()),
        names_a_lease: intent.metadata.get::<Uuid>(Metadata::LEASE_ID).is_some(),
        currency: intent.currency,
        is_under_way,
        ..found
    })
}

fn refund(mut refund: Refund) -> Option<Move> {
    let intent = refund.payment_intent.take().filter(|_| refund.status != RefundStatus::Failed)?;
    Some(Move {
        our_id: refund.metadata.get(Metadata::REFUND_ID),
        is_under_way: refund.status != RefundStatus::Succeeded,
        ..Move::new(Kind::Refund, intent, &refund, refund.amount)
    })
}

/// What left our balance and has not come back. In another currency, the sums say only whether
/// there were more withdrawals than reversals.
fn dispute(mut dispute: Dispute) -> Option<Move> {
    let intent = dispute.payment_intent.take()?;
    let changes = || dispute.balance_transactions.iter().filter(|one| !one.is_fee());
    let is_converted =
        changes().any(|one| dispute.currency.as_ref().is_some_and(|own| *own != one.currency));
    let kept = if is_converted {
        dispute.amount * changes().map(|one| -one.amount.signum()).sum::<i64>().min(1)
    } else {
        -changes().map(|one| one.amount).sum::<i64>()
    };
    (kept > 0).then(|| Move::new(Kind::Return, intent, &dispute, kept))
}
