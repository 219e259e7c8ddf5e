//! The middleware as a library, around handlers that have nothing to do with rent.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc;
use std::time::Duration;

use actix_web::dev::ServiceRequest;
use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Path};
use actix_web::{App, HttpResponse, HttpServer, rt};
use diesel::connection::SimpleConnection;
use rentonce::{Connection, Database, Problem};
use rentonce_idempotency::{Answer, DieselStore, Idempotency};
use tokio::sync::{Semaphore, oneshot};

use crate::support::*;

type Attempt = rentonce_idempotency::Attempt<DieselStore<Connection>>;
type IdempotencyBuilder = rentonce_idempotency::IdempotencyBuilder<DieselStore<Connection>>;

/// Counts the handlers' runs, and keeps the first one waiting until a test lets it go.
struct Runs {
    count: AtomicUsize,
    gate: Semaphore,
}

impl Runs {
    fn is_first(&self) -> bool {
        self.count.fetch_add(1, SeqCst) == 0
    }
}

/// The row's id is random, so only the fence stands between a zombie and a second row.
fn insert(conn: &mut Connection) -> Result<Answer, Problem> {
    let id = uuid::Uuid::new_v4();
    conn.batch_execute(&format!("INSERT INTO things VALUES ('{id}')"))?;
    Ok(Answer::json(StatusCode::CREATED, &id))
}

async fn gated(runs: Data<Runs>, attempt: Attempt) -> Result<Answer, Problem> {
    if runs.is_first() {
        drop(runs.gate.acquire().await);
    }
    attempt.finish(insert).await
}

async fn gated_plain(runs: Data<Runs>) -> &'static str {
    if runs.is_first() {
        drop(runs.gate.acquire().await);
        return "first";
    }
    "second"
}

/// Stalls inside its transaction, holding a lock that the retry needs.
async fn frozen(runs: Data<Runs>, attempt: Attempt) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        conn.batch_execute("LOCK things")?;
        if runs.is_first() {
            until("the gate opens", || runs.gate.available_permits() > 0);
        }
        insert(conn)
    };
    attempt.finish(work).await
}

async fn panics(runs: Data<Runs>, attempt: Attempt) -> Result<Answer, Problem> {
    let work = move |conn: &mut Connection| {
        let answer = insert(conn);
        assert!(!runs.is_first(), "the first run panics on purpose");
        answer
    };
    attempt.finish(work).await
}

async fn fails_after_commit(runs: Data<Runs>, attempt: Attempt) -> Result<Answer, Problem> {
    runs.is_first();
    attempt.finish(insert).await?;
    Err(Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "late", "It failed after its commit."))
}

async fn too_large(attempt: Attempt) -> Result<Answer, Problem> {
    let body = "x".repeat(1024 * 1024);
    attempt.finish(move |conn| insert(conn).map(|_| Answer::json(StatusCode::OK, &body))).await
}

async fn too_large_plain(runs: Data<Runs>) -> String {
    runs.is_first();
    "x".repeat(1024 * 1024 + 1)
}

async fn echo(runs: Data<Runs>, status: Path<u16>, body: web::Bytes) -> HttpResponse {
    runs.is_first();
    let mut response = HttpResponse::build(StatusCode::from_u16(*status).unwrap());
    response.content_type("text/x-echo").insert_header(("location", "/there")).body(body)
}

async fn find_user(request: &mut ServiceRequest) -> actix_web::Result<String> {
    let user = request.headers().get("authorization").map(|it| it.to_str().unwrap().to_owned());
    Ok(user.ok_or(Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", "Sign in."))?)
}

struct Shop {
    client: Client,
    runs: Data<Runs>,
    _stop: oneshot::Sender<()>,
    db: Db,
}

impl Shop {
    fn open(settings: fn(IdempotencyBuilder) -> IdempotencyBuilder) -> Self {
        let (db, (stop, stopped), (tell, told)) = (Db::new(), oneshot::channel(), mpsc::channel());
        let runs = Data::new(Runs { count: AtomicUsize::new(0), gate: Semaphore::new(0) });
        let (url, shared) = (db.url.clone(), runs.clone());
        let serve = async move || {
            let store = DieselStore::from_pool(Database::open(&url, 8).await.unwrap());
            let once =
                settings(Idempotency::builder(store, find_user).transaction_timeout(None)).build();
            let app = move || {
                App::new()
                    .app_data(shared.clone())
                    .route("/gated", web::post().to(gated).wrap(once.clone()))
                    .route("/gated-plain", web::post().to(gated_plain).wrap(once.clone()))
                    .route("/frozen", web::post().to(frozen).wrap(once.clone()))
                    .route("/panics", web::post().to(panics).wrap(once.clone()))
                    .route("/fails", web::post().to(fails_after_commit).wrap(once.clone()))
                    .route("/too-large", web::post().to(too_large).wrap(once.clone()))
                    .route("/too-large-plain", web::post().to(too_large_plain).wrap(once.clone()))
                    .route("/echo/{status}", web::post().to(echo).wrap(once.clone()))
                    .route("/unwrapped", web::post().to(gated))
            };
            // This makes Actix drop a request as soon as its client leaves.
            let server = HttpServer::new(app).h1_allow_half_closed(false);
            let server = server.workers(1).disable_signals().bind("127.0.0.1:0").unwrap();
            tell.send(server.addrs()[0]).unwrap();
            let server = server.run();
            let handle = server.handle();
            rt::spawn(server);
            let _ = stopped.await;
            handle.stop(false).await;
        };
        std::thread::spawn(move || rt::System::new().block_on(serve()));
        let client = Client::new(&format!("http://{}", told.recv().unwrap())).with_token("user");
        db.execute("CREATE TABLE things (id TEXT PRIMARY KEY)").unwrap();
        Self { client, runs, _stop: stop, db }
    }

    /// Claims lapse quickly and are never renewed, as if their process had frozen.
    fn forgetful() -> Self {
        Self::open(|it| it.claim_timeout(Duration::from_millis(200)).longest_run(Duration::ZERO))
    }

    fn post(&self, path: &str) -> Request {
        self.client.request("POST", path).key("k")
    }

    fn runs(&self) -> usize {
        self.runs.count.load(SeqCst)
    }

    fn stall(&self, request: &Request) -> std::thread::JoinHandle<Option<Reply>> {
        let running = request.in_background();
        until("the handler runs", || self.runs() == 1);
        running
    }

    fn wake(&self, stalled: std::thread::JoinHandle<Option<Reply>>) -> Reply {
        self.runs.gate.add_permits(1);
        stalled.join().unwrap().unwrap()
    }
}

#[test]
fn final_answers_are_replayed_and_the_others_run_again() {
    let shop = Shop::open(|defaults| defaults.rerun_failed_handlers(true));
    let stored = [200, 201, 202, 400, 402, 404, 422].map(|status| (status, 1));
    let released = [408, 409, 425, 429, 500, 503].map(|status| (status, 2));
    for (status, runs) in stored.into_iter().chain(released) {
        let request = shop.client.request("POST", &format!("/echo/{status}"));
        let request = request.key(&status.to_string()).body("text/plain", "héllo\0");
        let before = shop.runs();
        assert!(!request.gets(status).is_replay());
        let second = request.gets(status);
        assert_eq!((shop.runs() - before, second.is_replay()), (runs, runs == 1), "{status}");
        assert_eq!(second.text, "héllo\0");
        assert_eq!(
            (second.header("content-type"), second.location()),
            (Some("text/x-echo"), "/there")
        );
    }
}

#[test]
fn a_released_key_keeps_its_fingerprint() {
    let shop = Shop::open(|defaults| defaults);
    shop.post("/echo/500").gets(500);
    shop.post("/echo/200").gets_problem(422, "idempotency_key_reused");
}

#[test]
fn an_original_that_wakes_after_a_takeover_commits_nothing() {
    let shop = Shop::forgetful();
    let original = shop.stall(&shop.post("/gated"));
    let retry = shop.post("/gated").persist();
    assert_eq!((retry.status, retry.is_replay()), (201, false));

    assert_eq!(shop.wake(original).status, 409);
    assert_eq!(shop.db.count("things"), 1);
    assert_eq!(shop.post("/gated").gets(201).text, retry.text);
}

#[test]
fn a_plain_handler_that_wakes_after_a_takeover_overwrites_nothing() {
    let shop = Shop::forgetful();
    let original = shop.stall(&shop.post("/gated-plain"));
    assert_eq!(shop.post("/gated-plain").persist().text, "second");
    assert_eq!(shop.wake(original).status, 409);
    assert_eq!(shop.post("/gated-plain").gets(200).text, "second");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_transaction_that_freezes_loses_its_locks() {
    let shop = Shop::forgetful();
    assert!(shop.db.is_postgres());
    let original = shop.stall(&shop.post("/frozen"));
    assert_eq!(shop.post("/frozen").persist().status, 201);
    assert_eq!(shop.wake(original).status, 409);
    assert_eq!(shop.db.count("things"), 1);
}

#[test]
fn a_slow_request_that_is_alive_keeps_its_claim() {
    let shop = Shop::open(|it| it.claim_timeout(Duration::from_secs(2)));
    let original = shop.stall(&shop.post("/gated"));
    // Five deadlines are four renewals, which take longer than the first claim lasts.
    let mut deadlines = std::collections::HashSet::new();
    until("the claim has outlived its first deadline", || {
        shop.post("/gated").gets_problem(409, "idempotency_key_in_use");
        deadlines.extend(
            shop.db.texts("SELECT CAST(claim_deadline AS TEXT) AS text FROM idempotency_keys"),
        );
        deadlines.len() >= 5
    });
    assert_eq!((shop.wake(original).status, shop.runs()), (201, 1));
}

#[test]
fn a_running_key_is_not_expired_however_old() {
    let shop = Shop::open(|it| it.retention(Duration::ZERO));
    let original = shop.stall(&shop.post("/gated"));
    shop.post("/gated").gets_problem(409, "idempotency_key_in_use");
    let prune = ["keys", "prune", "--key-retention=1ms", "--database-url", &shop.db.url];
    assert_eq!(run(&mut rentonce(&prune)).stdout, "expired keys deleted: 0\n");

    assert_eq!(shop.wake(original).status, 201);
    assert!(!shop.post("/echo/200").gets(200).is_replay());
    assert_eq!(run(&mut rentonce(&prune)).stdout, "expired keys deleted: 1\n");
}

#[test]
fn a_panic_rolls_back_and_frees_the_key_at_once() {
    let shop = Shop::open(|defaults| defaults);
    shop.post("/panics").gets_problem(500, "internal_error");
    shop.post("/panics").gets(201);
    assert_eq!(shop.db.count("things"), 1);
}

#[test]
fn the_answer_commits_with_the_effect() {
    let shop = Shop::open(|defaults| defaults);
    shop.post("/fails").gets(500);
    assert!(shop.post("/fails").gets(201).is_replay());
    assert_eq!((shop.runs(), shop.db.count("things")), (1, 1));
}

#[test]
fn an_answer_too_large_to_store_rolls_its_effect_back() {
    let shop = Shop::open(|it| it);
    shop.post("/too-large").gets_problem(500, "internal_error");
    assert_eq!(shop.db.count("things"), 0);
}

#[test]
fn a_plain_answer_too_large_to_store_is_sent_and_its_effect_is_not_repeated() {
    let shop = Shop::open(|it| it);
    assert_eq!(shop.post("/too-large-plain").gets(200).text.len(), 1024 * 1024 + 1);
    shop.post("/too-large-plain").gets_problem(410, "idempotency_answer_not_stored");
    assert_eq!(shop.runs(), 1);
}

#[test]
fn a_client_that_leaves_does_not_cancel_the_handler() {
    let shop = Shop::open(|defaults| defaults);
    let mut socket = std::net::TcpStream::connect(&shop.client.url()["http://".len()..]).unwrap();
    let head = "POST /gated HTTP/1.1\r\nhost: x\r\nauthorization: Bearer user\r\n\
                idempotency-key: k\r\ncontent-length: 0\r\n\r\n";
    socket.write_all(head.as_bytes()).unwrap();
    until("the handler runs", || shop.runs() == 1);
    drop(socket);
    shop.post("/gated").gets(409);

    shop.runs.gate.add_permits(1);
    assert!(shop.post("/gated").persist().is_replay());
    assert_eq!(shop.runs(), 1);
}

#[test]
fn what_cannot_be_protected_is_refused_and_does_not_run() {
    let shop = Shop::open(|it| it.max_body_bytes(4));
    let stranger = Client::new(&shop.client.url()).request("POST", "/echo/200");
    stranger.gets_problem(401, "unauthorized");
    stranger.key("k").gets_problem(401, "unauthorized");
    shop.post("/echo/200").body("text/plain", "12345").gets_problem(413, "body_too_large");
    shop.post("/unwrapped").gets_problem(500, "internal_error");
    shop.db.execute("DROP TABLE idempotency_keys").unwrap();
    shop.post("/echo/200").gets_problem(503, "unavailable");
    assert_eq!(shop.runs(), 0);
}
