//! Checks the books by a route of its own. It reads the rows, and shares no rule with the code
//! that wrote them. It takes no lock, and its memory does not grow with the books.

mod books;
mod compare;
mod copy;
mod report;
mod unswept;

pub use report::Report;

use crate::clock::Moment;
use crate::db::{Database, Whereabouts};
use crate::gateway::Gateway;
use crate::models::pause::{self, Cause};
use crate::workflows::error::Result;

/// Audits every lease, and with a gateway compares the two.
pub async fn audit(db: &Database, gateway: Option<&Gateway>, now: Moment) -> Result<Report> {
    let mut report = Report::default();
    let same = db.clone();
    let pause = db.read(move |conn| {
        let has_moved = same.whereabouts(conn)? == Whereabouts::Moved;
        Result::<_>::Ok(
            pause::current(conn)?.map(|it| it.cause).or(has_moved.then_some(Cause::Moved)),
        )
    });
    if let Some(cause) = pause.await? {
        report.differences.add(cause.to_string());
    }
    books::check(db, &mut report).await?;
    if let Some(gateway) = gateway {
        // Read first, so that whatever happens during the audit counts as not swept yet.
        let cursor = db.read(crate::models::sweep_cursor::SweepCursor::load).await?;
        let copy = copy::GatewayCopy::make(db, gateway, &mut report).await?;
        let doubts = compare::compare(db, &copy, now, &mut report).await?;
        unswept::judge(gateway, cursor.as_ref(), doubts, now, &mut report).await?;
    }
    Ok(report)
}
