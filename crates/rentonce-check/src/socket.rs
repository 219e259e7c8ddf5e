//! Breaking a connection under Actix's feet, through a duplicate of its socket.

use std::any::Any;
use std::io::{ErrorKind, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Weak};

use actix_web::dev::Extensions;
use actix_web::{HttpRequest, HttpResponse};
use socket2::SockRef;

struct Duplicate(Arc<TcpStream>);

/// For `HttpServer::on_connect`.
pub fn keep(connection: &dyn Any, data: &mut Extensions) {
    let stream = connection.downcast_ref::<actix_web::rt::net::TcpStream>();
    if let Some(Ok(socket)) = stream.map(|stream| SockRef::from(stream).try_clone()) {
        data.insert(Duplicate(Arc::new(socket.into())));
    }
}

// Errors are ignored below: they mean that the connection is broken already, which is the aim.

/// Closes the connection with no answer.
pub fn close(request: &HttpRequest) {
    if let Some(Duplicate(socket)) = request.conn_data() {
        let _ = socket.shutdown(Shutdown::Both);
    }
}

/// Sends the head and half of the body, and closes.
pub fn truncate(request: &HttpRequest, answer: &HttpResponse, body: &[u8]) {
    if let Some(Duplicate(socket)) = request.conn_data() {
        let (status, length) = (answer.status(), body.len().max(1));
        let mut bytes = format!("HTTP/1.1 {status}\r\ncontent-length: {length}\r\n").into_bytes();
        for (name, value) in answer.headers().iter().filter(|(name, _)| *name != "content-length") {
            bytes.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        }
        let _ = (&**socket).write_all(&[&bytes[..], b"\r\n", &body[..body.len() / 2]].concat());
    }
    close(request);
}

/// Whether either side has closed, so that an answer would reach nobody.
pub fn is_closed(request: &HttpRequest) -> bool {
    request.conn_data().is_some_and(|Duplicate(socket)| has_ended(socket))
}

/// A view of a request's connection from any thread. It does not keep the connection open.
#[derive(Clone)]
pub struct Watch(Weak<TcpStream>);

impl Watch {
    pub fn of(request: &HttpRequest) -> Self {
        Self(request.conn_data().map_or(Weak::new(), |Duplicate(socket)| Arc::downgrade(socket)))
    }

    pub fn is_closed(&self) -> bool {
        self.0.upgrade().is_none_or(|socket| has_ended(&socket))
    }
}

fn has_ended(socket: &TcpStream) -> bool {
    // The duplicate does not block, because it shares that setting with Actix's socket.
    match socket.peek(&mut [0]) {
        Ok(waiting) => waiting == 0,
        Err(error) => error.kind() != ErrorKind::WouldBlock,
    }
}
