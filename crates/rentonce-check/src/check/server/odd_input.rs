//! The cases in which a request's body or key is not as it should be.

use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::intents::{Intent, judge, retry_all, retry_and_judge};
use super::probe::{Call, Probe};
use super::reply::Reply;
use super::scope::{Second, send_pair};
use crate::check::report::Case;
use crate::serving::CannotRun;

pub async fn cut_off(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    let (before, call) = (probe.count().await?, probe.new_call());
    send_half(&probe.request(&call).ok_or("the request cannot be sent")?).await?;
    case.timeline.push("Sent the head and half of the body, and closed the connection".into());
    let mut intent = [Intent::new(call, [])];
    retry_all(probe, &mut intent, probe.target.patience).await;
    let fix = "Read the whole body before claiming the key, and store nothing if it breaks off";
    if intent[0].has_succeeded() {
        return judge(probe, case, before, &intent, fix).await;
    }
    case.timeline.push(format!("The whole request then got {}", intent[0].last_answer()));
    case.fail("key_spoiled", format!("Half of a request used up its key. {fix}."));
    Ok(())
}

/// An HTTP client will not do this, so the request is written by hand.
async fn send_half(request: &reqwest::Request) -> Result<(), CannotRun> {
    let (url, body) =
        (request.url(), request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
    let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
    let (method, path, host, length) = (request.method(), url.path(), url.authority(), body.len());
    let head =
        format!("{method} {path}{query} HTTP/1.1\r\nhost: {host}\r\ncontent-length: {length}\r\n");
    let mut bytes = head.into_bytes();
    for (name, value) in request.headers() {
        bytes.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    bytes.extend([b"\r\n", &body[..length / 2]].concat());

    let mut socket = TcpStream::connect(&*url.socket_addrs(|| None)?).await?;
    socket.write_all(&bytes).await?;
    socket.shutdown().await?;
    // The service may answer, close, or go on waiting.
    let _ = tokio::time::timeout(Duration::from_secs(1), socket.read(&mut [0])).await;
    Ok(())
}

pub async fn malformed_keys(probe: &Probe, case: &mut Case) -> Result<(), CannotRun> {
    let fix = "Refuse a key that you cannot store with 400, and never ignore it";
    let with_key = |start: &str| {
        let call = probe.new_call();
        Call { key: format!("{start}{}", call.key), ..call }
    };
    let odd_keys = [("with 1,000 characters", "k".repeat(964)), ("with an accent", "é".into())];
    // In a body, a quote would break the body and not the key.
    let quoted = probe.target.has_key_in_its_header().then(|| ("with an open quote", "\"".into()));
    for (kind, start) in odd_keys.into_iter().chain(quoted) {
        let (before, call) = (probe.count().await?, with_key(&start));
        match probe.ask(&call).await {
            Some(reply) if reply.status.is_client_error() => {}
            Some(first) if first.is_success() => {
                case.timeline.push(format!("A key {kind} was accepted"));
                retry_and_judge(probe, case, before, vec![Intent::new(call, [first])], fix).await?;
            }
            _ => {
                case.note(format!("A key {kind} made the service fail. The usual answer is 400."));
                probe.ask(&call).await;
                if probe.effects_since(before, 0).await?.is_some_and(|effects| effects > 1) {
                    case.fail("ran_twice", format!("A key {kind} had two effects. {fix}."));
                }
            }
        }
        if !case.passed {
            return Ok(());
        }
    }

    // A column that cuts long keys short makes two keys one.
    let (start, before) = (|| with_key("").key.repeat(20), probe.count().await?);
    if probe.ask(&with_key(&start())).await.as_ref().is_some_and(Reply::is_success) {
        probe.effects_since(before, 1).await?;
        let start = start();
        let pair = send_pair(probe, case, with_key(&start), &with_key(&start)).await?;
        if let Second::Replayed = pair.second {
            let wrong = "Two long keys that differ only at the end were taken for one";
            case.fail("keys_collide", format!("{wrong}. {fix}."));
        }
    }

    let (before, empty) = (probe.count().await?, Call { key: String::new(), ..probe.new_call() });
    if probe.ask(&empty).await.as_ref().is_some_and(Reply::is_success) {
        probe.effects_since(before, 1).await?;
        case.note("An empty key was accepted. A 400 would tell a client that its key is missing.");
    }
    Ok(())
}
