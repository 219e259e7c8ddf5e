//! The lock that every change of a lease's money takes.

use std::ops::{Deref, DerefMut};

use chrono::NaiveDate;
use diesel::prelude::*;

use super::row::{Lease, insert_tenants};
use crate::clock::Moment;
use crate::db::schema::{lease_tenants, leases, rent_changes};
use crate::db::{Connection, LeaseId, MessageId, UserId, lock_row, update};
use crate::models::event::NewEvent;
use crate::models::message::{self, Message};
use crate::rules::calendar::RentChange;

/// A lease whose row is locked until the transaction ends, with that transaction's connection.
///
/// Everything that changes a lease's money takes one of these, so such changes happen one at a
/// time. The lease's payments and refunds are written only under this lock, which gives every
/// transaction the same order of locks: lease, payment, refund, key.
pub struct LockedLease<'a> {
    pub conn: &'a mut Connection,
    /// The time of everything that is done under this lock.
    pub now: Moment,
    row: Lease,
    /// Nothing reads these under the lock, so they are written at its end, with the row.
    events: Vec<NewEvent>,
    texts: Vec<(Message, UserId)>,
}

/// Locks a lease, runs `work`, and saves what it changed. Call it inside a transaction.
pub fn with_lock<T, E: From<diesel::result::Error>>(
    conn: &mut Connection,
    id: LeaseId,
    now: Moment,
    work: impl FnOnce(&mut LockedLease<'_>) -> Result<T, E>,
) -> Result<T, E> {
    lock_if_found(conn, id, now, work)?.ok_or_else(|| diesel::NotFound.into())
}

/// The only way to a [`LockedLease`], so that no change of one goes unsaved. With no such lease, it
/// returns `None`.
pub fn lock_if_found<T, E: From<diesel::result::Error>>(
    conn: &mut Connection,
    id: LeaseId,
    now: Moment,
    work: impl FnOnce(&mut LockedLease<'_>) -> Result<T, E>,
) -> Result<Option<T>, E> {
    let Some(row) = lock_row(conn, id)? else { return Ok(None) };
    let before = row.clone();
    let mut lease = LockedLease { conn, now, row, events: Vec::new(), texts: Vec::new() };
    let result = work(&mut lease)?;
    lease.save(before)?;
    Ok(Some(result))
}

fn lock_row(conn: &mut Connection, id: LeaseId) -> QueryResult<Option<Lease>> {
    lock_row!(conn, leases::table.find(id)).optional()
}

impl LockedLease<'_> {
    fn save(self, before: Lease) -> QueryResult<()> {
        let Self { conn, row, events, texts, .. } = self;
        events.iter().try_for_each(|event| event.insert(conn))?;
        for (text, tenant) in &texts {
            text.queue_for(conn, *tenant)?;
        }
        // A payment changes only the sums, and writing the other columns would slow it.
        let Lease { id, balance, pending, entry_count, .. } = row;
        let sums_changed =
            (balance, pending, entry_count) != (before.balance, before.pending, before.entry_count);
        if row != (Lease { balance, pending, entry_count, ..before }) {
            update(leases::table, leases::id.eq(id), &row).execute(conn)?;
        } else if sums_changed {
            let sums = (
                leases::balance.eq(balance),
                leases::pending.eq(pending),
                leases::entry_count.eq(entry_count),
            );
            update(leases::table, leases::id.eq(id), sums).execute(conn)?;
        }
        Ok(())
    }

    pub fn today(&self) -> NaiveDate {
        self.date_at(self.now)
    }

    /// Tells other systems of a change, in the commit that makes it.
    pub fn add_event(&mut self, kind: &str, data: &serde_json::Value) {
        self.events.push(NewEvent::new(self.row.account_id, kind, data, self.now));
    }

    /// Queues a text to a tenant, if they have a phone and no text with its id is waiting.
    pub fn add_text(&mut self, text: Message, tenant: UserId) {
        if self.texts.iter().all(|(other, _)| other.id != text.id) {
            self.texts.push((text, tenant));
        }
    }

    /// Forgets the texts that were queued under this lock.
    pub fn drop_new_texts(&mut self) {
        self.texts.clear();
    }

    /// Takes back a text that has not been sent yet.
    pub fn withdraw_text(&mut self, id: MessageId) -> QueryResult<()> {
        self.texts.retain(|(text, _)| text.id != id);
        message::delete(self.conn, id)
    }

    /// The connection and the row, for a function that only reads and so needs no lock.
    pub fn parts(&mut self) -> (&mut Connection, &Lease) {
        (self.conn, &self.row)
    }

    pub fn set_unit(&mut self, unit: String) -> QueryResult<()> {
        diesel::update(leases::table.find(self.id))
            .set(leases::unit.eq(&unit))
            .execute(self.conn)?;
        self.row.unit = unit;
        Ok(())
    }

    pub fn replace_tenants(&mut self, tenants: &[UserId]) -> QueryResult<()> {
        let earlier = lease_tenants::table.filter(lease_tenants::lease_id.eq(self.id));
        diesel::delete(earlier).execute(self.conn)?;
        insert_tenants(self.conn, self.row.id, tenants)
    }

    /// Sets the rent from a day on, in place of any other change on that day.
    pub fn put_rent_change(&mut self, change: &RentChange) -> QueryResult<()> {
        let (id, day) = (self.id, change.effective_on);
        diesel::delete(rent_changes::table.find((id, day))).execute(self.conn)?;
        let row = (
            rent_changes::lease_id.eq(id),
            rent_changes::effective_on.eq(day),
            rent_changes::rent.eq(change.rent),
        );
        diesel::insert_into(rent_changes::table).values(row).execute(self.conn).map(drop)
    }
}

impl Deref for LockedLease<'_> {
    type Target = Lease;

    fn deref(&self) -> &Lease {
        &self.row
    }
}

impl DerefMut for LockedLease<'_> {
    fn deref_mut(&mut self) -> &mut Lease {
        &mut self.row
    }
}
