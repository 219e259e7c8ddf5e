//! What an app gets when it sets nothing: a key is required, old keys go, and one clock counts.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use actix_web::http::StatusCode;
use actix_web::test::{TestRequest, call_service, init_service, try_call_service};
use actix_web::{App, HttpResponse, web};
use diesel::dsl::sql;
use diesel::prelude::*;
use diesel::sql_types::Text;
use rentonce_idempotency::{Idempotency, Table};

use crate::{keyed, on_postgres, on_sqlite};

#[actix_web::test]
async fn a_plain_handler_that_may_have_written_does_not_run_again() {
    // The status 0 stands for a panic.
    for (status, rerun, retry, runs) in [
        (500, false, 410, 1),
        (504, false, 410, 1),
        (0, false, 410, 1),
        (503, false, 503, 2),
        (500, true, 500, 2),
    ] {
        let (shop, _folder) = on_sqlite(&Table::default().sqlite_sql());
        let once = Idempotency::builder(shop.store(), async |_| Ok("user".into()));
        let once = if rerun { once.rerun_failed_handlers(true) } else { once }.build();
        let count = web::Data::new(AtomicU32::new(0));
        let fails = move |count: web::Data<AtomicU32>| async move {
            count.fetch_add(1, SeqCst);
            HttpResponse::new(StatusCode::from_u16(status).unwrap())
        };
        let app = init_service(
            App::new().app_data(count.clone()).route("/", web::post().to(fails).wrap(once)),
        )
        .await;
        assert_eq!(call_service(&app, TestRequest::post().to_request()).await.status(), 400);
        drop(try_call_service(&app, keyed().to_request()).await);
        let second = call_service(&app, keyed().to_request()).await;
        assert_eq!((second.status().as_u16(), count.load(SeqCst)), (retry, runs), "{status}");
    }
}

#[actix_web::test]
async fn expired_keys_go_by_themselves_and_those_of_another_route_stay() {
    let (shop, _folder) = on_sqlite(&Table::default().sqlite_sql());
    for (key, age) in [("expired", "-4 days"), ("of the other route", "-2 days")] {
        shop.execute(&format!(
            "INSERT INTO idempotency_keys (user_id, key, request_hash, claim_deadline, created_at) \
             VALUES ('user', '{key}', x'00', datetime('now', '{age}'), datetime('now', '{age}'))"
        ));
    }
    let builder = || Idempotency::builder(shop.store(), async |_| Ok("user".into()));
    let (_usual, brief) = (builder().build(), builder().retention(Duration::from_hours(1)).build());
    let app = init_service(App::new().route("/", web::post().to(async || "ran").wrap(brief))).await;
    call_service(&app, keyed().to_request()).await;

    let keys = || {
        let all = sql::<Text>(
            "(SELECT group_concat(key) FROM (SELECT key FROM idempotency_keys ORDER BY key))",
        );
        diesel::select(all).get_result::<String>(&mut *shop.0.get().unwrap()).unwrap()
    };
    let started = Instant::now();
    while keys().contains("expired") && started.elapsed() < Duration::from_mins(1) {
        actix_web::rt::time::sleep(Duration::from_millis(10)).await;
    }
    assert_eq!(keys(), "key-1,of the other route");
}

/// The test's schema hides PostgreSQL's clock behind one that is an hour off.
#[actix_web::test]
#[ignore = "needs PostgreSQL"]
async fn a_claim_lapses_by_the_databases_clock_whatever_this_machines_says() {
    for (offset, time_left, status) in
        [("-1 hour", "10 minutes", 409), ("1 hour", "-1 second", 200)]
    {
        let shop = on_postgres(&format!(
            "{} CREATE FUNCTION statement_timestamp() RETURNS timestamptz \
             RETURN pg_catalog.statement_timestamp() + interval '{offset}';",
            Table::default().postgres_sql()
        ));
        let once = Idempotency::builder(shop.store(), async |_| Ok("user".into())).build();
        let app =
            init_service(App::new().route("/", web::post().to(async || "ran").wrap(once))).await;
        call_service(&app, keyed().to_request()).await;
        shop.execute(&format!(
            "UPDATE idempotency_keys SET status = NULL, body = NULL, claim_token = gen_random_uuid(), \
             claim_deadline = statement_timestamp() AT TIME ZONE 'UTC' + interval '{time_left}'"
        ));
        assert_eq!(call_service(&app, keyed().to_request()).await.status(), status, "{offset}");
    }
}
