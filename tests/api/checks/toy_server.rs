//! An order service in memory, which has one house style, and one flaw or habit.

use std::collections::HashMap;
use std::net::TcpListener;
use std::sync::Mutex;
use std::time::Duration;

use actix_web::web::{self, Data, Payload};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use serde_json::{Value, json};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    /// Correct. A copy waits for the first request, and never gets a 409.
    Waits,
    /// Correct. It refuses another body with 409, and any key that is not a UUID with 400.
    Strict,
    IgnoresKeys,
    ForgetsLocation,
    IgnoresBody,
    IgnoresPath,
    KeysOnBodyToo,
    KeysOnHost,
    KeysOnToken,
    SharesKeys,
    ReplaysToAnyone,
    StoresHalfABody,
    CutsLongKeys,
    IgnoresOddKeys,
    ChecksThenInserts,
    /// It makes its sixth order, and answers 409 to that key for ever.
    LeavesKeyLocked,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Usual,
    OwnHeader,
    KeyInBody,
    KeyInUrl,
    UniqueOrderNumber,
    RequestId,
    ReplaysAs200,
    Redirects,
    ConstantAnswer,
}

#[derive(Default)]
struct Shop {
    /// The request and its order's number, for each user and key.
    keys: HashMap<String, (String, usize)>,
    orders: Vec<Value>,
}

fn answer(style: Style, number: usize, is_replay: bool) -> HttpResponse {
    let location = ("location", format!("/{number}"));
    match style {
        Style::ReplaysAs200 if is_replay => HttpResponse::Ok().json(number),
        Style::Redirects => HttpResponse::Found().insert_header(location).finish(),
        Style::ConstantAnswer => HttpResponse::Ok().body("ok"),
        Style::RequestId => {
            HttpResponse::Created().json(json!({ "id": number, "request_id": Uuid::new_v4() }))
        }
        _ => HttpResponse::Created().insert_header(location).json(number),
    }
}

async fn order(
    habits: Data<(Style, Quirk)>,
    shop: Data<Mutex<Shop>>,
    request: HttpRequest,
    body: Payload,
) -> HttpResponse {
    let header =
        |name| request.headers().get(name).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let (style, quirk) = **habits;
    let body = match body.to_bytes().await {
        Ok(body) => String::from_utf8_lossy(&body).into_owned(),
        Err(_) if quirk == Quirk::StoresHalfABody => "half".into(),
        Err(_) => return HttpResponse::BadRequest().finish(),
    };
    let fields: Value = serde_json::from_str(&body).unwrap_or_default();
    let key = match style {
        Style::OwnHeader => header("x-request-id"),
        Style::KeyInBody => fields["token"].as_str().unwrap_or_default(),
        Style::KeyInUrl => request.match_info().get("key").unwrap_or_default(),
        _ => header("idempotency-key"),
    };
    // A token is its user's name, a dash, and anything.
    let (token, is_uuid) = (header("authorization"), key.parse::<Uuid>().is_ok());
    let user = match token.split_once('-') {
        Some((user, _)) => user,
        None if quirk == Quirk::ReplaysToAnyone => "ann",
        None => return HttpResponse::Unauthorized().finish(),
    };
    let name = match quirk {
        Quirk::Strict if !is_uuid => return HttpResponse::BadRequest().finish(),
        Quirk::IgnoresOddKeys if !is_uuid => Uuid::new_v4().to_string(),
        Quirk::IgnoresKeys => Uuid::new_v4().to_string(),
        Quirk::KeysOnBodyToo => format!("{user} {key} {body}"),
        Quirk::KeysOnHost => format!("{user} {key} {}", header("host")),
        Quirk::KeysOnToken => format!("{token} {key}"),
        Quirk::SharesKeys => key.to_owned(),
        Quirk::CutsLongKeys => format!("{user} {key:.255}"),
        _ => format!("{user} {key}"),
    };
    let fingerprint = match quirk {
        Quirk::IgnoresBody => request.path().into(),
        Quirk::IgnoresPath => body,
        _ => format!("{} {body}", request.path()),
    };
    let stored = shop.lock().unwrap().keys.get(&name).cloned();
    let (number, is_replay) = match stored {
        Some((first, number)) if first == fingerprint => (number, true),
        Some(_) if quirk == Quirk::Strict => return HttpResponse::Conflict().finish(),
        Some(_) => return HttpResponse::UnprocessableEntity().finish(),
        None => {
            if quirk == Quirk::ChecksThenInserts {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            let mut shop = shop.lock().unwrap();
            if style == Style::UniqueOrderNumber
                && quirk == Quirk::Waits
                && shop.orders.contains(&fields)
            {
                return HttpResponse::UnprocessableEntity().body("That order number is taken.");
            }
            shop.orders.push(fields);
            let number = shop.orders.len();
            shop.keys.insert(name, (fingerprint, number));
            (number, false)
        }
    };
    match quirk {
        Quirk::LeavesKeyLocked if number == 6 => HttpResponse::Conflict().finish(),
        Quirk::ForgetsLocation if is_replay => HttpResponse::Created().json(number),
        _ => answer(style, number, is_replay),
    }
}

/// Serves `/orders`, `/gifts` and `/count` from one thread until the tests end. It returns two URLs,
/// which stand for two instances.
pub fn start(style: Style, quirk: Quirk) -> [String; 2] {
    let [one, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let urls = [&one, &other].map(|it| format!("http://{}", it.local_addr().unwrap()));
    let shop = Data::new(Mutex::new(Shop::default()));
    let app = move || {
        let count = async |shop: Data<Mutex<Shop>>| {
            web::Json(json!({ "orders": shop.lock().unwrap().orders }))
        };
        App::new()
            .app_data(Data::new((style, quirk)))
            .app_data(shop.clone())
            .service(web::resource(["/orders", "/gifts"]).post(order))
            .route("/orders/{key}", web::put().to(order))
            .route("/count", web::get().to(count))
    };
    std::thread::spawn(move || {
        let server = HttpServer::new(app).workers(1).disable_signals();
        let server = server.listen(one).unwrap().listen(other).unwrap();
        actix_web::rt::System::new().block_on(async { server.run().await })
    });
    urls
}
