//! The proxy before APIs that are not ours: it changes nothing, and blames no house style.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use crate::support::*;

/// The lines of its head, and its body.
type Message = (Vec<String>, Vec<u8>);

/// Reads one HTTP message, with the names of its headers in lower case and in order.
fn read_message(socket: &TcpStream, has_body: bool) -> Message {
    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let lower = |line: String| match line.split_once(": ") {
        Some((name, value)) => format!("{}: {value}", name.to_lowercase()),
        None => line,
    };
    let mut head: Vec<_> = lines.map(lower).collect();
    head[1..].sort();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.filter(|_| has_body).map_or(0, |it| it.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    (head, body)
}

/// An API that gives every request this answer, and reports what it was sent.
fn upstream(answer: &'static [u8]) -> (String, Receiver<Message>) {
    let (listener, (report, seen)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().map(Result::unwrap) {
            let _ = report.send(read_message(&socket, true));
            socket.write_all(answer).unwrap();
        }
    });
    (url, seen)
}

fn proxy(upstream: &str, flags: &[&str]) -> (Process, Client) {
    let process =
        Process::start(&mut rentonce(&[&["proxy", "--upstream", upstream], flags].concat()));
    let client = Client::new(&process.url);
    (process, client)
}

const OK: &[u8] = b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}";

#[test]
fn with_no_fault_each_side_sees_what_it_would_without_the_proxy() {
    let (url, seen) = upstream(
        b"HTTP/1.1 302 Found\r\nconnection: close\r\ncontent-length: 3\r\ncontent-encoding: gzip\r\n\
          date: Fri, 01 Jan 2027 00:00:00 GMT\r\nlocation: /next?a=%2F\r\nset-cookie: a=1\r\n\
          set-cookie: b=2\r\n\r\n\x1f\x8b\xff",
    );
    let (process, _) = proxy(&url, &[]);
    for (method, body) in [("POST", &b"\x1f\x8b\x00"[..]), ("HEAD", b"")] {
        let exchange = |url: &str| {
            let host = &url["http://".len()..];
            let mut socket = TcpStream::connect(host).unwrap();
            let length = if body.is_empty() { "" } else { "content-length: 3\r\n" };
            let head = format!(
                "{method} /a//b%2Fc?x=%20&x=+ HTTP/1.1\r\nhost: {host}\r\naccept: */*\r\n\
                 origin: https://app.example\r\ncontent-encoding: gzip\r\n{length}\r\n"
            );
            socket.write_all(&[head.as_bytes(), body].concat()).unwrap();
            let mut answer = read_message(&socket, method != "HEAD");
            answer.0.retain(|line| !line.starts_with("connection:"));
            (seen.recv().unwrap(), answer)
        };
        assert_eq!(exchange(&process.url), exchange(&url), "{method}");
    }
}

#[test]
fn a_slow_upload_is_passed_on_whole() {
    let (url, seen) = upstream(OK);
    let (process, _) = proxy(&url, &[]);
    let mut socket = TcpStream::connect(&process.url["http://".len()..]).unwrap();
    socket.write_all(b"POST /files HTTP/1.1\r\nhost: x\r\ncontent-length: 4\r\n\r\nab").unwrap();
    // Longer than our own API waits for a body.
    std::thread::sleep(std::time::Duration::from_secs(11));
    socket.write_all(b"cd").unwrap();
    assert_eq!(read_message(&socket, true).0[0], "HTTP/1.1 200 OK");
    assert_eq!(seen.recv().unwrap().1, b"abcd");
}

#[test]
fn a_key_in_another_header_or_in_the_body_is_followed() {
    for flag in ["--key-header=PayPal-Request-Id", "--key-pointer=/clientToken"] {
        let (url, _seen) = upstream(OK);
        let (_process, client) = proxy(&url, &[flag]);
        let send = |key| {
            if flag.contains("header") {
                client.post("/orders", json!({})).header("paypal-request-id", key).try_send()
            } else {
                client.post("/orders", json!({ "clientToken": key })).try_send()
            }
        };
        for (retry_key, findings) in [("k", json!([])), ("new", json!(["key_changed_on_retry"]))] {
            client.request("DELETE", "/_rentonce/journal").send();
            let faults = json!({ "faults": [{ "at": "committed", "do": "drop" }] });
            client.post("/_rentonce/faults", faults).gets(200);
            assert!(send("k").is_none() && send(retry_key).is_some());
            let journal = client.read("/_rentonce/journal");
            assert_eq!(column(&journal["requests"], "key"), json!(["k", retry_key]));
            assert_eq!(column(&journal["findings"], "code"), findings, "{flag}");
        }
    }
}

#[test]
fn a_search_by_post_a_business_conflict_and_a_lookup_are_not_blamed() {
    let conflict = b"HTTP/1.1 409 Conflict\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{}";
    let lose = json!({ "faults": [{ "at": "committed", "do": "drop" }] });
    let findings = |client: &Client| client.read("/_rentonce/journal")["findings"].clone();

    let (_process, client) = proxy(&upstream(OK).0, &[]);
    client.post("/_rentonce/faults", lose.clone()).gets(200);
    let search = client.post("/search", json!({ "for": "tea" }));
    assert!(search.try_send().is_none() && search.try_send().is_some());
    client.post("/_rentonce/faults", lose).gets(200);
    assert!(client.post("/orders", json!({ "number": "A-1042" })).key("k").try_send().is_none());
    client.read("/orders/by-number/A-1042");
    assert_eq!(findings(&client), json!([]));

    let (_process, client) = proxy(&upstream(conflict).0, &[]);
    client.post("/bookings", json!({ "seat": "12A" })).key("k").gets(409);
    assert_eq!(findings(&client), json!([]));
}

#[test]
fn a_failure_can_look_like_the_apis_own() {
    let (_process, client) = proxy(&upstream(OK).0, &[]);
    let (error, headers) = (json!({ "error": "busy" }), json!({ "Stripe-Should-Retry": "true" }));
    let fault = json!({ "at": "arrived", "do": "fail", "json": error, "headers": headers });
    client.post("/_rentonce/faults", json!({ "faults": [fault] })).gets(200);
    let reply = client.post("/orders", json!({})).key("k").gets(500);
    assert_eq!((&reply.json, reply.header("stripe-should-retry")), (&error, Some("true")));
}
