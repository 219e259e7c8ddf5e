//! Where a lease stands: what is unpaid, item by item, and what has paid nothing yet.

use diesel::QueryResult;

use super::entry::Entry;
use super::history::History;
use super::lease::Lease;
use crate::db::Connection;
use crate::rules::allocation::allocate;

/// Payments that are on their way do not count, so the items less `unapplied` are the balance.
pub struct Standing {
    /// In the order of posting.
    pub items: Vec<OpenItem>,
    pub unapplied: i64,
}

pub struct OpenItem {
    /// A debt, or the return or refund that took more than its payment had brought.
    pub entry: Entry,
    pub open: i64,
}

impl Standing {
    pub fn load(conn: &mut Connection, lease: &Lease) -> QueryResult<Self> {
        let mut history = History::of_ledger((conn, lease))?;
        let allocation = allocate(&history.events);
        let overdrawn = allocation.overdrawn.into_iter();
        let overdrawn =
            overdrawn.filter_map(|(money, open)| Some((history.last_taking.remove(&money)?, open)));
        let items = history.debts.into_iter().zip(allocation.open).chain(overdrawn);
        let items = items.filter(|(_, open)| *open > 0);
        let mut items: Vec<_> = items.map(|(entry, open)| OpenItem { entry, open }).collect();
        items.sort_by_key(|item| item.entry.position);
        Ok(Self { items, unapplied: allocation.unapplied })
    }
}

/// The deposit that has been paid, and has not been applied or paid back.
pub fn deposit_held(conn: &mut Connection, lease: &Lease) -> QueryResult<i64> {
    if lease.deposit == 0 {
        return Ok(0);
    }
    let items = Standing::load(conn, lease)?.items;
    let unpaid = items.iter().filter(|item| item.entry.is_deposit()).map(|item| item.open);
    Ok((lease.deposit - unpaid.sum::<i64>()).max(0))
}
