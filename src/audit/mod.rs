//! Checks the books by a route of its own. It uses the rows and none of the code that wrote them.

mod books;
mod gateway;

use diesel::prelude::*;
use uuid::Uuid;

use self::books::Books;
use self::gateway::Theirs;
use crate::db::schema::leases;
use crate::db::{Database, LeaseId};
use crate::gateway::Gateway;
use crate::http::Problem;

#[derive(Default)]
pub struct Report {
    pub leases: usize,
    pub payments: usize,
    pub refunds: usize,
    /// Payments and refunds whose outcome is not known yet. They are not differences.
    pub pending: usize,
    pub differences: Vec<String>,
}

/// Audits every lease, and with a gateway compares the two.
pub async fn audit(db: &Database, gateway: Option<&Gateway>) -> Result<Report, Problem> {
    let first = pass(db, gateway).await?;
    if first.differences.is_empty() || gateway.is_none() {
        return Ok(first);
    }
    // The two sides cannot be read at one instant, so money that moves meanwhile looks like a
    // difference. A real one is there on a second look too.
    let first: std::collections::HashSet<_> = first.differences.into_iter().collect();
    let mut second = pass(db, gateway).await?;
    second.differences.retain(|difference| first.contains(difference));
    Ok(second)
}

async fn pass(db: &Database, gateway: Option<&Gateway>) -> Result<Report, Problem> {
    let mut theirs = match gateway {
        Some(gateway) => Some(Theirs::fetch(gateway).await?),
        None => None,
    };
    let (mut report, mut after) = (Report::default(), LeaseId(Uuid::nil()));
    loop {
        let page = leases::table.filter(leases::id.gt(after)).order(leases::id).limit(500);
        let ids: Vec<LeaseId> = db.read(move |conn| page.select(leases::id).load(conn)).await?;
        let Some(&last) = ids.last() else { break };
        for id in ids {
            let books = db.write(move |conn| Books::load(conn, id)).await?;
            books.check(&mut report);
            if let Some(theirs) = &mut theirs {
                theirs.compare(&books, &mut report.differences);
            }
        }
        after = last;
    }
    report.differences.extend(theirs.map(Theirs::unmatched).unwrap_or_default());
    Ok(report)
}
