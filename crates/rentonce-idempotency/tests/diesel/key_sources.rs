//! Keys that travel in another header, in a form or in JSON.

use std::time::Duration;

use actix_web::http::header::HeaderName;
use actix_web::test::{TestRequest, call_service, init_service, read_body};
use actix_web::{App, HttpResponse, web};
use rentonce_idempotency::{Attempt, DieselStore, Idempotency, KeySource, Table};

use crate::on_sqlite;

const FORM: &str = "application/x-www-form-urlencoded; charset=UTF-8";
const MULTIPART: &str = "multipart/form-data; boundary=b";
const JSON: &str = "application/json";

fn post(media_type: &str, body: &'static str) -> TestRequest {
    TestRequest::post().insert_header(("content-type", media_type)).set_payload(body)
}

#[actix_web::test]
async fn the_key_is_found_where_it_travels_or_the_refusal_says_why_not() {
    let header = KeySource::Header(HeaderName::from_static("x-request-id"));
    let (field, member) = (KeySource::FormField("token"), KeySource::JsonMember("token"));
    let upload = "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"token\"\r\n\r\nx\r\n\
        --b\r\ncontent-disposition: form-data; name=\"token\"\r\n\r\nabc\r\n--b--\r\n";
    for (source, request, expected) in [
        (&header, TestRequest::post().insert_header(("X-Request-Id", "\"abc\"")), "key abc."),
        (&header, crate::keyed(), "in the header x-request-id"),
        (&field, post(FORM, "title=caf%C3%A9&token=a+b%2F"), "key a b/."),
        (&field, post(MULTIPART, upload), "key abc."),
        (&field, post(FORM, "token=a&token=b"), "must be sent once"),
        (&field, post(FORM, "token="), "1 to 255"),
        (&field, post(FORM, "Token=a"), "in the field token"),
        (&member, post(JSON, "\r\n{ \"a\": 1, \"token\": \"\\u0061bc\" }"), "key abc."),
        (&member, post(JSON, r#"{"token": 17}"#), "key 17."),
        (&member, post(JSON, r#"{"token": 99999999999999999999}"#), "must be a string"),
        (&member, post(JSON, r#"{"token": "#), "in the member token"),
        (&KeySource::JsonMember("/meta/id"), post(JSON, r#"{"meta": {"id": "abc"}}"#), "key abc."),
    ] {
        let (shop, _folder) = on_sqlite(&Table::default().sqlite_sql());
        let once = Idempotency::builder(shop.store(), async |_| Ok("user".into()))
            .key_source(source.clone());
        let echo = async |it: Attempt<DieselStore<diesel::SqliteConnection>>| {
            format!("key {}.", it.key().unwrap())
        };
        let app =
            init_service(App::new().route("/", web::post().to(echo).wrap(once.build()))).await;
        let body = read_body(call_service(&app, request.to_request()).await).await;
        assert!(str::from_utf8(&body).unwrap().contains(expected), "{expected}: {body:?}");
    }
}

#[actix_web::test]
async fn a_double_click_gets_the_first_redirect_twice_and_its_cookie_once() {
    let (shop, _folder) = on_sqlite(&Table::default().sqlite_sql());
    let once = Idempotency::builder(shop.store(), async |_| Ok("user".into()));
    let once = once.key_source(KeySource::FormField("token")).build();
    let publish = async |form: String| {
        actix_web::rt::time::sleep(Duration::from_millis(100)).await;
        let location = ("location", format!("/{}?{form}", uuid::Uuid::new_v4()));
        HttpResponse::SeeOther()
            .insert_header(location)
            .insert_header(("set-cookie", "flash=sent"))
            .finish()
    };
    let app = init_service(App::new().route("/", web::post().to(publish).wrap(once))).await;
    let click = || call_service(&app, post(FORM, "token=abc").to_request());
    let answers: [_; 2] = futures_util::future::join(click(), click()).await.into();

    let [one, other] =
        answers.each_ref().map(|it| (it.status(), it.headers().get("location").unwrap()));
    assert!(one == other && one.0 == 303 && one.1.as_bytes().ends_with(b"?token=abc"));
    assert_eq!(answers.iter().filter(|it| it.headers().contains_key("set-cookie")).count(), 1);
}
