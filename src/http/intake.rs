//! Taking a request's body in, so that a slow or a large one costs nobody else anything.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use actix_web::body::{BodySize, BoxBody, MessageBody};
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::header::CONTENT_ENCODING;
use actix_web::http::{ConnectionType, Method, StatusCode};
use actix_web::middleware::Next;
use actix_web::web::{Bytes, BytesMut, Data};
use actix_web::{Error, HttpMessage};
use futures_util::{FutureExt, StreamExt};
use tokio::sync::Semaphore;

use super::limits::{Admission, Permit};
use super::problem::Problem;

pub const MAX_BODY_BYTES: usize = 256 * 1024;

/// Enough for the largest body on a poor mobile link.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// A body up to this size is always taken, and that is every payment. Larger ones share 32 places.
const SMALL_BODY_BYTES: usize = 16 * 1024;
static LARGE_BODIES: Semaphore = Semaphore::const_new(32);

/// The body's stream, until [`take_in`] reads it.
#[derive(Clone)]
struct Unread(Rc<Cell<Option<Payload>>>);

/// The outermost layer. It keeps the body's stream until the answer is written, because Actix
/// closes the connection if a stream that is still held has not ended. One that is dropped, it
/// would go on draining for as long as the client likes.
///
/// It also has `HEAD` handled as `GET`. Actix remembers what was asked, and sends no body.
pub async fn hold(
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    if request.method() == Method::HEAD {
        request.head_mut().method = Method::GET;
    }
    let unread = Unread(Rc::new(Cell::new(Some(request.take_payload()))));
    request.extensions_mut().insert(unread.clone());
    let offers_upgrade = request.head().connection_type() == ConnectionType::Upgrade;
    let mut response = next.call(request).await?;
    // Java's `HttpClient` offers to switch protocols, and Actix then closes the connection. Unless
    // the answer says so, the client sends its next request into a closed socket.
    if offers_upgrade {
        response.response_mut().head_mut().set_connection_type(ConnectionType::Close);
    }
    Ok(response.map_body(|_, body| BoxBody::new(Holding { body, _unread: unread })))
}

/// An answer's body, with the request's stream kept beside it.
struct Holding {
    body: BoxBody,
    _unread: Unread,
}

impl MessageBody for Holding {
    type Error = <BoxBody as MessageBody>::Error;

    fn size(&self) -> BodySize {
        self.body.size()
    }

    fn poll_next(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Self::Error>>> {
        Pin::new(&mut self.body).poll_next(context)
    }
}

/// A layer that reads the whole body, and leaves it in the request for the handler.
pub async fn take_in(
    admission: Data<Admission>,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    match read_into(&mut request, &admission).await {
        Ok(()) => next.call(request).await,
        Err(refusal) => Ok(request.error_response(refusal)),
    }
}

/// While it waits for the client, the request gives up its place among the running ones.
async fn read_into(request: &mut ServiceRequest, admission: &Admission) -> Result<(), Problem> {
    let encoding = request.headers().get(CONTENT_ENCODING);
    if encoding.is_some_and(|encoding| !encoding.as_bytes().eq_ignore_ascii_case(b"identity")) {
        let detail = "Send the body as it is, with no Content-Encoding.";
        return Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "unsupported_media_type",
            detail,
        ));
    }
    let Some(Unread(unread)) = request.extensions().get().cloned() else { return Ok(()) };
    let Some(mut stream) = unread.take() else { return Ok(()) };
    let mut large = None;
    let note_size = |size| {
        if size > SMALL_BODY_BYTES && large.is_none() {
            large = Some(LARGE_BODIES.try_acquire().map_err(|_| Problem::full())?);
        }
        Ok(())
    };
    let body = {
        let mut reading = std::pin::pin!(read(&mut stream, MAX_BODY_BYTES, note_size));
        if let Some(body) = reading.as_mut().now_or_never() {
            body
        } else {
            let permit = request.extensions_mut().remove::<Permit>().map(drop);
            let body = reading.await;
            body.and_then(|body| permit.map_or(Ok(()), |()| admission.seat(request)).map(|()| body))
        }
    };
    unread.set(Some(stream));
    request.extensions_mut().insert(large);
    request.set_payload(Payload::from(body?));
    Ok(())
}

/// Reads a whole body, within a size and a time.
pub async fn read_body(mut stream: Payload, limit: usize) -> Result<Bytes, Problem> {
    read(&mut stream, limit, |_| Ok(())).await
}

/// Reads a request's body and puts it back: it is a stream, and the handler needs it too.
pub async fn restore_body(request: &mut ServiceRequest, limit: usize) -> Result<Bytes, Problem> {
    let body = read_body(request.take_payload(), limit).await?;
    request.set_payload(Payload::from(body.clone()));
    Ok(body)
}

/// `note_size` is told how large the body is about to be, and can refuse it.
async fn read(
    stream: &mut Payload,
    limit: usize,
    mut note_size: impl FnMut(usize) -> Result<(), Problem>,
) -> Result<Bytes, Problem> {
    let reading = async {
        let mut body = BytesMut::new();
        while let Some(chunk) = stream.next().await {
            let unreadable =
                |error| Problem::malformed(format!("The body could not be read: {error}."));
            let chunk = chunk.map_err(unreadable)?;
            if body.len() + chunk.len() > limit {
                let detail = format!("The body is over the limit of {limit} bytes.");
                return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "body_too_large", detail));
            }
            note_size(body.len() + chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        Ok(body.freeze())
    };
    tokio::time::timeout(BODY_TIMEOUT, reading).await.unwrap_or_else(|_| {
        let detail = format!("The body did not arrive within {BODY_TIMEOUT:?}.");
        Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", detail))
    })
}
