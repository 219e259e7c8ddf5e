//! Twilio's Messages route. It sends nothing, and keeps each text with those of `/fake/sms`.

use actix_web::http::StatusCode;
use actix_web::http::header::AUTHORIZATION;
use actix_web::web::{self, Bytes, Data, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use base64::prelude::{BASE64_STANDARD, Engine};
use diesel::prelude::*;
use serde_json::{Value, json};

use super::fake::FakeGateway;
use super::form::Form;
use super::store::texts;

const MAX_BODY_CHARS: usize = 1600;
const MAX_LISTED: i64 = 1000;

/// A text to this number is kept, and then answered with a 500.
const SENDS_THEN_FAILS: &str = "+12025550195";

/// An HTTP status, Twilio's code, and a message.
#[derive(Clone, Copy)]
struct Refusal(u16, u32, &'static str);

const NOT_A_NUMBER: Refusal = Refusal(400, 21211, "To is not a valid phone number.");
const BROKEN: Refusal = Refusal(500, 20500, "Something failed, and the text may have gone out.");

const MAGIC_NUMBERS: [(&str, Refusal); 6] = [
    ("+15005550001", NOT_A_NUMBER),
    ("+15005550002", Refusal(400, 21612, "There is no route to this number.")),
    ("+15005550003", Refusal(400, 21408, "This region is not enabled for the account.")),
    ("+15005550004", Refusal(400, 21610, "The recipient has opted out.")),
    ("+15005550009", Refusal(400, 21614, "To is not a mobile number.")),
    ("+12025550194", Refusal(429, 20429, "There are too many requests.")),
];

pub fn configure(config: &mut ServiceConfig) {
    config.service(
        web::resource("/2010-04-01/Accounts/{account}/Messages.json")
            .post(async |fake, request, body| answer(201, create(fake, request, body).await))
            .get(async |fake, request| answer(200, list(fake, request).await)),
    );
}

fn answer(success: u16, result: Result<Value, Refusal>) -> HttpResponse {
    let (status, body) = match result {
        Ok(body) => (success, body),
        Err(Refusal(status, code, message)) => {
            (status, json!({ "status": status, "code": code, "message": message }))
        }
    };
    HttpResponse::build(StatusCode::from_u16(status).unwrap_or_default()).json(body)
}

/// Any name and password pass, except the password `wrong`.
fn authenticate(request: &HttpRequest) -> Result<(), Refusal> {
    let passes = || {
        let (scheme, encoded) =
            request.headers().get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let credentials = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
        let (name, password) = credentials.split_once(':')?;
        let is_basic = scheme.eq_ignore_ascii_case("basic");
        (is_basic && !name.is_empty() && !["", "wrong"].contains(&password)).then_some(())
    };
    passes().ok_or(Refusal(401, 20003, "Send an account SID and its token by Basic auth."))
}

async fn create(
    fake: Data<FakeGateway>,
    request: HttpRequest,
    body: Bytes,
) -> Result<Value, Refusal> {
    authenticate(&request)?;
    let form = Form::of_body(&request, &body);
    let form = form.map_err(|_| Refusal(400, 20001, "Send the parameters as a form."))?;
    let (to, body) = read_form(&form)?;
    let account = request.headers().get("rentonce-account").and_then(|value| value.to_str().ok());
    let row = (
        texts::account.eq(account.map(String::from)),
        texts::phone.eq(to.to_owned()),
        texts::body.eq(body.to_owned()),
    );
    let seq = fake.db.write(move |conn| {
        diesel::insert_into(texts::table).values(row).returning(texts::seq).get_result(conn)
    });
    let seq = seq.await.map_err(|_| BROKEN)?;
    if to == SENDS_THEN_FAILS { Err(BROKEN) } else { Ok(message(seq, to, body)) }
}

/// The recipient and the text.
fn read_form(form: &Form) -> Result<(&str, &str), Refusal> {
    let given = |name| form.get(name).filter(|value| !value.is_empty());
    let to = given("To").ok_or(Refusal(400, 21604, "To is required."))?;
    let body = given("Body").ok_or(Refusal(400, 21602, "Body is required."))?;
    let sender = given("From").or(given("MessagingServiceSid"));
    let sender = sender.ok_or(Refusal(400, 21603, "From or MessagingServiceSid is required."))?;
    if sender == "+15005550007" {
        return Err(Refusal(400, 21606, "From is not one of this account's numbers."));
    }
    let digits = to.strip_prefix('+').unwrap_or_default();
    if !(7..=15).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(NOT_A_NUMBER);
    } else if body.chars().count() > MAX_BODY_CHARS {
        return Err(Refusal(400, 21617, "Body has over 1600 characters."));
    }
    let magic = MAGIC_NUMBERS.iter().find(|(number, _)| *number == to);
    magic.map_or(Ok((to, body)), |(_, refusal)| Err(*refusal))
}

/// The latest texts, newest first, to everyone or to the number in `To`.
async fn list(fake: Data<FakeGateway>, request: HttpRequest) -> Result<Value, Refusal> {
    authenticate(&request)?;
    let query = Form::of_query(&request);
    let rows = fake.db.read(move |conn| {
        let mut rows = texts::table.order(texts::seq.desc()).limit(MAX_LISTED).into_boxed();
        if let Some(to) = query.get("To") {
            rows = rows.filter(texts::phone.eq(to));
        }
        rows.select((texts::seq, texts::phone, texts::body)).load::<(i64, String, String)>(conn)
    });
    let rows = rows.await.map_err(|_| BROKEN)?;
    let messages: Value = rows.iter().map(|(seq, to, body)| message(*seq, to, body)).collect();
    Ok(json!({ "messages": messages, "next_page_uri": null }))
}

fn message(seq: i64, to: &str, body: &str) -> Value {
    json!({ "sid": format!("SM{seq:032x}"), "status": "queued", "to": to, "body": body })
}
