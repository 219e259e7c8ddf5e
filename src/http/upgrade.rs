//! Declining a client's offer to switch protocols, which Java's `HttpClient` makes by default.

use actix_web::Error;
use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::ConnectionType;
use actix_web::middleware::Next;

/// Actix closes the connection after such a request, so the answer must say so. Otherwise the client
/// sends its next request into a closed socket.
pub async fn decline(
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> Result<ServiceResponse, Error> {
    let is_an_offer = request.head().connection_type() == ConnectionType::Upgrade;
    let mut response = next.call(request).await?;
    if is_an_offer {
        response.response_mut().head_mut().set_connection_type(ConnectionType::Close);
    }
    Ok(response)
}
