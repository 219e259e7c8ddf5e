//! Limits, CORS, logs and metrics.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

#[test]
fn the_rate_limit_is_for_each_user_and_comes_before_the_claim() {
    let world = World::with(&["--rate-limit=2"]);
    let s = world.scenario();
    let replies = at_once((0..20).map(|n| s.pay(100).key(&n.to_string())));
    let (paid, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 201);
    assert!(!refused.is_empty());
    assert!(
        refused.iter().all(|reply| reply.status == 429 && reply.header("retry-after") == Some("1"))
    );
    assert_eq!(world.db.count("idempotency_keys"), paid.len());
    s.roommate.read(&s.path(""));
}

#[test]
fn a_full_server_refuses_at_once_and_stays_alive() {
    let world = World::new();
    let full = Process::start(&mut world.command(&["sandbox", "--max-requests=1"]));
    let s = world.scenario();
    s.lose_webhooks();
    let running = s.hold("claimed", &s.pay(HALF).key("a").via(&full.url));
    let refused = s.pay(HALF).key("b").via(&full.url);
    assert_eq!(refused.gets_problem(503, "unavailable").header("retry-after"), Some("1"));
    world.api.request("GET", "/healthz").via(&full.url).gets(200);
    s.release();
    assert_eq!((running.join().unwrap().unwrap().status, refused.persist().status), (201, 201));
}

#[test]
fn a_slow_client_is_cut_off() {
    let world = World::new();
    let s = world.scenario();
    let token = s.tenant.token.unwrap();
    let head =
        format!("POST /api/payments HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token}\r\n");
    let slow = [head.clone(), format!("{head}idempotency-key: k\r\ncontent-length: 99\r\n\r\n{{")]
        .map(|start| {
            let mut socket = TcpStream::connect(&world.api.url()["http://".len()..]).unwrap();
            socket.set_read_timeout(Some(std::time::Duration::from_mins(1))).unwrap();
            socket.write_all(start.as_bytes()).unwrap();
            socket
        });
    for mut socket in slow {
        let mut answer = String::new();
        socket.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
    }
    assert_eq!(world.db.count("idempotency_keys"), 0);
}

fn serve(db: &Db, flag: &str) -> Process {
    let gateway = ["--gateway-url=http://127.0.0.1:1", "--gateway-key=sk_test_1"];
    Process::start(rentonce(&["serve", "--database-url", &db.url, flag]).args(gateway))
}

#[test]
fn cors_allows_localhost_in_the_sandbox_and_named_origins_in_serve() {
    let (world, db) = (World::new(), Db::new());
    let serve = serve(&db, "--cors-origin=https://App.example/");
    for (url, origin, allowed) in [
        (&world.process.url, "http://localhost:5173", true),
        (&world.process.url, "https://any.example", false),
        (&serve.url, "https://app.example", true),
        (&serve.url, "https://any.example", false),
    ] {
        let from =
            |method| Client::new(url).request(method, "/api/payments").header("origin", origin);
        let preflight = from("OPTIONS").header("access-control-request-method", "POST");
        let preflight = preflight
            .header("access-control-request-headers", "authorization,idempotency-key")
            .send();
        assert_eq!(preflight.header("access-control-allow-origin"), allowed.then_some(origin));
        if allowed {
            let answer = from("POST").gets(401);
            let exposed = answer.header("access-control-expose-headers").unwrap();
            assert!(
                ["idempotent-replayed", "retry-after", "location"]
                    .iter()
                    .all(|name| exposed.contains(name))
            );
        }
    }
}

#[test]
fn serve_logs_json_with_the_request_id_and_none_of_the_clients_text() {
    let db = Db::new();
    let serve = serve(&db, "--log-level=info");
    let stranger = Client::new(&serve.url).with_token("their-token");
    let answer = stranger.request("GET", "/api/payments/their-path?their-query").gets(401);
    let request_id = answer.header("x-request-id").unwrap();
    // Another thread writes the log, so the line can come after the answer.
    let log = eventually("the request is logged", || {
        Some(serve.log()).filter(|log| log.contains(request_id) && log.ends_with('\n'))
    });
    let lines = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let ours: Vec<_> = lines.filter(|line| line["span"]["request_id"] == request_id).collect();
    assert_eq!(json!([ours[0]["route"], ours[0]["status"]]), json!(["/api/payments/{id}", 401]));
    assert!(!log.contains("their-"));
}

#[test]
fn metrics_have_a_listener_of_their_own() {
    let mut world = World::with(&["--metrics-listen=127.0.0.1:0"]);
    let metrics = Client::new(&world.process.line_after("metrics at ")).request("GET", "");
    let s = world.scenario();
    s.fault(json!({ "at": "before_debit", "do": "fail", "status": 500 }));
    (0..3).for_each(|_| drop(s.pay(HALF).key("k").gets(202)));
    world.pass_hours(2);

    let text = metrics.gets(200).text;
    let value = |name: &str| -> f64 {
        let line = text.lines().find_map(|line| line.strip_prefix(&format!("rentonce_{name} ")));
        line.unwrap_or_else(|| panic!("no {name} in {text}")).parse().unwrap()
    };
    assert!(text.contains("rentonce_idempotency_total{outcome=\"replayed\"} 2\n"));
    assert!(value("gateway_calls_total{call=\"payment_intents\",result=\"error\"}") >= 1.0);
    assert!(value("pool_wait_seconds_count") > 0.0);
    assert!(value("oldest_unresolved_payment_seconds") >= 7199.0);
    world.api.request("GET", "/metrics").gets(404);
}
