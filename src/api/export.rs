//! A list that is served twice: as pages of JSON, and whole as a stream of CSV.

use std::time::Instant;

use actix_web::http::Method;
use actix_web::web::{Bytes, Data};
use actix_web::{HttpRequest, HttpResponse};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::{IntoParams, ToSchema};

use super::auth::Caller;
use super::csv::{self, Row};
use crate::clock::Moment;
use crate::db::Connection;
use crate::http::{Access, Endpoint, Page, Problem, Query, ok};
use crate::models::user::User;
use crate::workflows::context::Context;
use rentonce_idempotency::Answer;

/// The query of such a list. It has a `cursor`, and knows how to load the page after it.
pub trait Export: DeserializeOwned + IntoParams + Send + 'static {
    type Row: Row + Serialize + ToSchema + Send + 'static;
    /// The path of the pages, and that of the file.
    const PATHS: [&'static str; 2];

    fn page(
        &self,
        conn: &mut Connection,
        caller: &User,
        now: Moment,
    ) -> Result<Page<Self::Row>, Problem>;
}

pub fn endpoints<E: Export>(access: Access, summary: &'static str) -> Vec<Endpoint> {
    let [pages, file] = E::PATHS;
    vec![
        Endpoint::new(Method::GET, pages, access, as_json::<E>)
            .summary(summary)
            .query::<E>()
            .lists::<E::Row>(),
        Endpoint::new(Method::GET, file, access, as_csv::<E>)
            .summary("Download every page of the list as one CSV file, with amounts in major units")
            .query::<E>()
            .answers_with(200, csv::content()),
    ]
}

async fn as_json<E: Export>(
    cx: Data<Context>,
    caller: Caller,
    Query(query): Query<E>,
) -> Result<Answer, Problem> {
    let now = cx.clock.now();
    Ok(ok(&cx.db.read(move |conn| query.page(conn, &caller, now)).await?))
}

/// The first page is loaded before the head is sent, so that a bad query gets its problem. If a
/// later page fails, the connection is cut, and no client takes part of the file for the whole.
async fn as_csv<E: Export>(
    cx: Data<Context>,
    caller: Caller,
    request: HttpRequest,
    Query(query): Query<E>,
) -> Result<HttpResponse, Problem> {
    let (now, user) = (cx.clock.now(), caller.into_inner());
    let reader = Reader { cx, user, now, query_string: request.query_string().to_owned() };
    let first = reader.load(query).await?;
    let start = csv::start(&first.data)?;
    let rest = stream::try_unfold((reader, first.next_cursor), |(reader, cursor)| async move {
        let Some(cursor) = cursor else { return Ok(None) };
        let (rows, cursor) = reader.rows_after::<E>(&cursor).await?;
        Ok::<_, Problem>(Some((rows, (reader, cursor))))
    });
    let rest = rest.inspect_err(|error| tracing::error!(%error, "an export was cut short"));
    let file_name = E::PATHS[1].rsplit('/').next().unwrap_or_default();
    Ok(csv::download(file_name).streaming(stream::iter([Ok(start)]).chain(rest)))
}

/// Loads one page at a time, and holds no connection in between.
struct Reader {
    cx: Data<Context>,
    user: User,
    now: Moment,
    query_string: String,
}

impl Reader {
    async fn load<E: Export>(&self, query: E) -> Result<Page<E::Row>, Problem> {
        let (user, now) = (self.user.clone(), self.now);
        self.cx.db.read(move |conn| query.page(conn, &user, now)).await
    }

    /// Asks for the next page as a client would, and returns its rows and its `next_cursor`.
    async fn rows_after<E: Export>(
        &self,
        cursor: &str,
    ) -> Result<(Bytes, Option<String>), Problem> {
        let filters = form_urlencoded::parse(self.query_string.as_bytes());
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(filters.filter(|(name, _)| name != "cursor"))
            .append_pair("cursor", cursor)
            .finish();
        let query: E = serde_urlencoded::from_str(&query).map_err(Problem::internal)?;
        let started = Instant::now();
        let page = self.load(query).await?;
        let rows = csv::more(&page.data)?;
        // Resting for as long as the page took leaves the processor to payments half of the time.
        tokio::time::sleep(started.elapsed()).await;
        Ok((rows, page.next_cursor))
    }
}
