//! Work that is due. There is no queue: a row has a time on it, and any process can do it.

use crate::clock::Moment;

/// A row that is due, with the time that it fell due.
pub type Due<Id> = (Moment, Id);

/// Which due rows to load next. Each batch starts after the last row of the one before, so a row
/// that fails and stays due cannot hold up those behind it.
#[derive(Clone, Copy)]
pub struct Batch<Id> {
    pub now: Moment,
    pub after: Option<Due<Id>>,
}

/// Rows loaded at a time, which keeps memory flat however many are due.
pub const BATCH_SIZE: i64 = 200;

/// Loads a [`Batch`] of `$rows`, whose time is in the column `$at`.
macro_rules! load_due {
    ($conn:expr, $batch:expr, $rows:expr, $at:expr, $id:expr) => {{
        let mut rows = $rows.filter($at.le($batch.now)).into_boxed();
        if let Some((at, id)) = $batch.after {
            rows = rows.filter($at.ge(at)).filter($at.gt(at).or($id.gt(id)));
        }
        let rows = rows.order(($at, $id)).limit($crate::models::due::BATCH_SIZE);
        rows.select(($at.nullable().assume_not_null(), $id)).load($conn)
    }};
}
pub(super) use load_due;
