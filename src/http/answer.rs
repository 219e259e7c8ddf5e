//! The usual answers, and reading one back.

use actix_web::ResponseError;
use actix_web::body::{BoxBody, to_bytes_limited};
use actix_web::dev::ServiceResponse;
use actix_web::http::StatusCode;
use actix_web::http::header::{CONTENT_TYPE, LOCATION};
use actix_web::web::Bytes;
use rentonce_idempotency::Answer;
use serde::Serialize;

use super::problem::Problem;

/// The largest response that is copied into memory.
const MAX_ANSWER_BYTES: usize = 1024 * 1024;

pub fn ok(body: &impl Serialize) -> Answer {
    Answer::json(StatusCode::OK, body)
}

pub fn created(location: &str, body: &impl Serialize) -> Answer {
    Answer::json(StatusCode::CREATED, body).with_header((LOCATION, location))
}

/// A refusal that is committed with the work, as a declined payment is.
impl From<Problem> for Answer {
    fn from(problem: Problem) -> Self {
        let problem = problem.linked();
        Self::new(problem.status_code(), problem.body())
            .with_header((CONTENT_TYPE, Problem::MEDIA_TYPE))
    }
}

/// Reads a response's body into memory, and returns the response with a copy of the body.
pub async fn copy_body(response: ServiceResponse) -> Result<(ServiceResponse, Bytes), Problem> {
    let (request, response) = response.into_parts();
    let (head, body) = response.into_parts();
    let body = to_bytes_limited(body, MAX_ANSWER_BYTES).await;
    let body = body.map_err(Problem::internal)?.map_err(Problem::internal)?;
    Ok((ServiceResponse::new(request, head.set_body(BoxBody::new(body.clone()))), body))
}
