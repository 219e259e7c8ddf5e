//! The gateway account that the books belong to. Another account's key would find none of the
//! tenants' methods, and a test key would book play money as rent.

use diesel::dsl::exists;
use diesel::prelude::*;
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::error::{Error, Result};
use crate::db::schema::{autopays, gateway_customers, method_setups, payments};
use crate::db::{Connection, facts};

const FACT: &str = "gateway_account";

#[derive(Serialize, Deserialize)]
struct Remembered {
    /// Of the last key that was accepted, which needs no proof again.
    key_digest: String,
    is_live: bool,
    /// A restricted key may not be allowed to read it.
    account_id: Option<String>,
}

/// Fails with [`Error::WrongGateway`] unless the key is of the books' own account and mode.
pub async fn check(cx: &Context) -> Result<()> {
    let (key_digest, is_live) = (cx.gateway.key_digest(), cx.gateway.is_live());
    let known: Option<Remembered> = cx.db.read(|conn| facts::read(conn, FACT)).await?;
    if known.as_ref().is_some_and(|known| known.key_digest == key_digest) {
        return Ok(());
    } else if is_live && cx.identity().copied_at.is_some() {
        return Err(Error::WrongGateway("it is a live key, and these books are a copy"));
    }
    // Books that have never used the gateway can still change their mind.
    let is_tied = cx.db.read(is_tied).await?;
    let known = known.filter(|_| is_tied);
    match known.as_ref().map(|known| (known.is_live, is_live)) {
        Some((true, false)) => {
            return Err(Error::WrongGateway("it is a test key, and the books are live"));
        }
        Some((false, true)) => {
            return Err(Error::WrongGateway("it is a live key, and the books hold play money"));
        }
        _ => {}
    }
    let (ours, theirs) = (known.and_then(|known| known.account_id), cx.gateway.account_id().await?);
    let is_ours = match (&ours, &theirs) {
        (Some(ours), Some(theirs)) => ours == theirs,
        _ => sees_our_objects(cx).await?,
    };
    if !is_ours {
        return Err(Error::WrongGateway("it is of another account or mode than the books' own"));
    }
    accept(cx, theirs.or(ours)).await
}

/// Takes the key as the books' own from now on.
pub async fn accept(cx: &Context, account_id: Option<String>) -> Result<()> {
    let (key_digest, is_live) = (cx.gateway.key_digest(), cx.gateway.is_live());
    let accepted = Some(Remembered { key_digest, is_live, account_id });
    Ok(cx.db.write(|conn| facts::change(conn, FACT, |known| *known = accepted)).await?)
}

pub(super) fn forget(conn: &mut Connection) -> QueryResult<()> {
    facts::remove(conn, FACT)
}

fn is_tied(conn: &mut Connection) -> QueryResult<bool> {
    let debits =
        payments::table.filter(payments::gateway_intent.is_not_null()).select(payments::id);
    let customers = gateway_customers::table.select(gateway_customers::id);
    let autopays = autopays::table.select(autopays::lease_id);
    diesel::select(exists(customers).or(exists(autopays)).or(exists(debits))).get_result(conn)
}

/// Whether the key finds an object that we know to exist. With none to ask for, it passes.
async fn sees_our_objects(cx: &Context) -> Result<bool> {
    let (intent, session) = cx.db.read(newest_objects).await?;
    let fetched = match (intent, session) {
        (Some(intent), _) => cx.gateway.intent(&intent).await.map(drop),
        (None, Some(session)) => cx.gateway.session(&session).await.map(drop),
        (None, None) => Ok(()),
    };
    match fetched {
        Err(error) if error.status() == Some(404) => Ok(false),
        result => Ok(result.map(|()| true)?),
    }
}

fn newest_objects(conn: &mut Connection) -> QueryResult<(Option<String>, Option<String>)> {
    let debits = payments::table.filter(payments::gateway_intent.is_not_null());
    let debits = debits.order(payments::created_at.desc()).select(payments::gateway_intent);
    let setups = method_setups::table.order(method_setups::created_at.desc());
    Ok((
        debits.first(conn).optional()?.flatten(),
        setups.select(method_setups::gateway_session).first(conn).optional()?,
    ))
}
