//! `rentonce backup`, `restore`, `pause` and `resume`.

use std::path::Path;

use super::flags::StoreFlags;
use super::open::{IfNew, Store};
use super::output::{Failure, say};
use crate::db::{self, Connection};
use crate::models::pause::Cause;
use crate::models::unplaced;
use crate::workflows::error::Error;
use crate::workflows::pausing::{self, Waiting};

pub fn back_up(file: &Path, store: &StoreFlags) -> Result<(), Failure> {
    db::backup::back_up(store.url(), file).map_err(|why| why as Failure)?;
    say(format_args!("the books are backed up to {}", file.display()));
    Ok(())
}

pub async fn restore(file: &Path, store: &StoreFlags) -> Result<(), Failure> {
    let kept = db::backup::restore(store.url(), file).map_err(|why| why as Failure)?;
    say(format_args!("{} is restored", file.display()));
    if let Some(kept) = kept {
        say(format_args!("the database that it replaced is kept as {}", kept.display()));
    }
    pause(Cause::Restored, store).await
}

pub async fn pause(cause: Cause, store: &StoreFlags) -> Result<(), Failure> {
    let Store { db, clock, .. } = store.open(IfNew::Undecided).await?;
    let (same, now) = (db.clone(), clock.now());
    let pause = db.write(move |conn| pausing::arrive(conn, &same, Some(cause), now)).await?;
    say(pause.map_or(cause, |pause| pause.cause));
    tell_what_waits(&db.read(move |conn| Waiting::load(conn, now)).await?);
    Ok(())
}

pub async fn resume(as_copy: bool, store: &StoreFlags) -> Result<(), Failure> {
    let Store { db, clock, .. } = store.open(IfNew::Undecided).await?;
    let (same, now) = (db.clone(), clock.now());
    let work = move |conn: &mut Connection| {
        pausing::arrive(conn, &same, None, now)?;
        let Some(dropped) = pausing::resume(conn, now)? else { return Ok(None) };
        if as_copy {
            pausing::become_a_copy(conn, now)?;
        } else if unplaced::any_of_lost_records(conn)? {
            let detail = "a debit's lease or payer is lost, so its rent could be debited again. \
                First settle what `rentonce unplaced list` shows";
            return Err(Error::refused("unplaced", detail));
        }
        Ok(Some((dropped, Waiting::load(conn, now)?)))
    };
    match db.write(work).await? {
        None if as_copy => {
            return Err(
                "these books are not paused, so they may be the original, which --as-copy \
                would ruin. If they are a copy, run `rentonce pause` first"
                    .into(),
            );
        }
        None => say("the books are not paused"),
        Some(_) if as_copy => say(
            "the books are now a copy with an id of its own. Their autopays, webhook endpoints, \
             phone numbers and ties to the gateway are removed, and they refuse a live key",
        ),
        Some((dropped, waiting)) => {
            tell_what_waits(&waiting);
            say(format_args!("texts from before the pause that are dropped: {dropped}"));
            say("the books are resumed");
        }
    }
    Ok(())
}

fn tell_what_waits(Waiting { autopays, transfers, leases_to_judge }: &Waiting) {
    say("on resuming, the queued webhooks are sent, and these run:");
    say(format_args!(
        "  autopays that are due, and that debit only what is unpaid: {}",
        autopays.len()
    ));
    for (lease, tenant, most) in autopays {
        say(format_args!("    lease {lease}, tenant {tenant}: up to {most}"));
    }
    say(format_args!("  payments and refunds to follow up: {transfers}"));
    say(format_args!("  leases to check for a late fee: {leases_to_judge}"));
}
