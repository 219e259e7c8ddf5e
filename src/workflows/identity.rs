//! Which of the gateway's objects are this database's.

use chrono::{DateTime, Utc};
use diesel::QueryResult;
use uuid::Uuid;

use super::older_formats;
use crate::clock::Moment;
use crate::db::{Connection, facts};
use crate::gateway::Metadata;

const DATABASE_ID: &str = "database_id";
const UPGRADED_AT: &str = "upgraded_at";
const COPIED_AT: &str = "copied_at";

#[derive(Clone, Copy)]
pub struct Identity {
    /// It is written on every debit and refund.
    pub database_id: Uuid,
    /// When a database of format 1, which had no sweep and no id, was upgraded.
    pub upgraded_at: Option<Moment>,
    /// When it became a copy for staging. The money from before that is the original's.
    pub copied_at: Option<Moment>,
}

impl Identity {
    pub fn load(conn: &mut Connection) -> QueryResult<Option<Self>> {
        let database_id = facts::get(conn, DATABASE_ID)?.and_then(|id| id.parse().ok());
        let mut time = |name| -> QueryResult<Option<Moment>> {
            Ok(facts::get(conn, name)?
                .and_then(|text| text.parse::<DateTime<Utc>>().ok().map(Into::into)))
        };
        let (upgraded_at, copied_at) = (time(UPGRADED_AT)?, time(COPIED_AT)?);
        Ok(database_id.map(|database_id| Self { database_id, upgraded_at, copied_at }))
    }

    /// Gives a copy an id of its own, so that it and the original leave each other's money alone.
    pub(super) fn renew(conn: &mut Connection, now: Moment) -> QueryResult<()> {
        facts::set(conn, DATABASE_ID, &Uuid::new_v4().to_string())?;
        facts::set(conn, COPIED_AT, &now.utc().to_rfc3339())
    }

    /// Gives the database its identity, unless another process just has. Call it in a transaction.
    pub fn establish(conn: &mut Connection, now: Moment) -> QueryResult<Self> {
        let is_first = facts::add(conn, DATABASE_ID, &Uuid::new_v4().to_string())?;
        if is_first && let Some(id) = older_formats::database_id(conn)? {
            facts::set(conn, DATABASE_ID, &id.to_string())?;
            facts::set(conn, UPGRADED_AT, &now.utc().to_rfc3339())?;
        }
        Self::load(conn)?.ok_or(diesel::result::Error::NotFound)
    }

    /// Whether another deployment on the same gateway account made the object.
    pub fn is_anothers(&self, metadata: &Metadata) -> bool {
        // Format 1 wrote no id, and a copy has made nothing without one.
        let id = metadata.get::<String>(Metadata::DATABASE_ID);
        id.map_or(self.copied_at.is_some(), |id| id != self.database_id.to_string())
    }

    /// Whether the object is from the time when no sweep would have booked it.
    pub fn is_from_before_upgrade(&self, metadata: &Metadata, created: i64) -> bool {
        let has_our_id = metadata.get(Metadata::DATABASE_ID) == Some(self.database_id);
        !has_our_id && self.upgraded_at.is_some_and(|upgrade| created <= upgrade.unix())
    }
}
