//! How the `/fake` routes answer. Stripe has no such routes, so their errors are not in its form.

use actix_web::HttpResponse;
use rentonce_check::problem::Problem;
use serde::Serialize;

pub type Answered = Result<HttpResponse, Refused>;

#[expect(clippy::unnecessary_wraps, reason = "it is the last line of a handler")]
pub fn ok(body: &impl Serialize) -> Answered {
    Ok(HttpResponse::Ok().json(body))
}

/// A problem that a database's error converts to.
pub struct Refused(Problem);

impl From<Problem> for Refused {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl From<diesel::result::Error> for Refused {
    fn from(error: diesel::result::Error) -> Self {
        Self(Problem::internal(error))
    }
}

impl From<Refused> for actix_web::Error {
    fn from(Refused(problem): Refused) -> Self {
        problem.into()
    }
}
