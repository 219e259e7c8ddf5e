//! What a command that listens needs: its socket, its first line of output, and its end.

use std::io::Write;
use std::net::TcpListener;

use actix_web::Error;
use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::ConnectionType;
use actix_web::middleware::Next;

/// Why a command could not run. It says nothing about the code under test.
pub type CannotRun = Box<dyn std::error::Error>;

/// Prints a line. `println!` would panic once the reader has closed the pipe.
pub fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

pub fn bind(listen: &str) -> Result<TcpListener, CannotRun> {
    let listener = TcpListener::bind(listen).map_err(|error| {
        format!("cannot listen on {listen}: {error}. Give --listen a free HOST:PORT")
    })?;
    socket2::SockRef::from(&listener).listen(2048)?;
    Ok(listener)
}

/// Actix closes the connection after a request that offers another protocol, as Java's client does
/// by default. The answer must say so, or the client would send again into a closed socket.
pub async fn close_after_upgrade_offer(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let offered = request.head().connection_type();
    let mut response = next.call(request).await?;
    if offered == ConnectionType::Upgrade {
        response.response_mut().head_mut().set_connection_type(ConnectionType::Close);
    }
    Ok(response)
}

/// Ends on Ctrl-C, on SIGTERM or when the terminal closes. It listens from the call, and not from
/// the first poll.
#[cfg(unix)]
pub fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut signals = kinds.into_iter().map(signal).collect::<Result<Vec<_>, _>>()?;
    Ok(async move {
        futures_util::future::select_all(signals.iter_mut().map(|it| Box::pin(it.recv()))).await;
    })
}

#[cfg(windows)]
pub fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
