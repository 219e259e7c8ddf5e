//! The payment routes, and the handlers that read and resolve.

use actix_web::Responder;
use actix_web::http::Method;
use actix_web::web::Data;

use super::access::{LEASE_VOID, find_payment};
use super::auth::Caller;
use super::links;
use super::pay::{NewPayment, pay};
use super::payment_view::PaymentView;
use super::resolution::{Resolution, Verdict};
use crate::db::Attempt;
use crate::db::{Connection, PaymentId};
use crate::gateway::SecretLink;
use crate::http::Access::{Both, Manager, Tenant};
use crate::http::{Endpoint, Json, Path, Problem, ok};
use crate::models::lease::with_lock;
use crate::models::payment::Payment;
use crate::models::user::Role;
use crate::rules::status::PaymentStatus;
use crate::workflows::context::Context;
use crate::workflows::{payment_outcome, three_d_secure};
use rentonce_idempotency::Answer;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::POST, "/api/payments", Tenant, pay)
            .outside_keys(links::with_action_url)
            .summary("Pay. After a 202, read the Location until the status is settled")
            .body::<NewPayment>()
            .answers::<PaymentView>(201)
            .answers::<PaymentView>(202)
            .refuses(402, "payment_declined")
            .refuses(422, "amount_exceeds_payable")
            .refuses(422, LEASE_VOID),
        Endpoint::new(Method::GET, "/api/payments/{id}", Both, read)
            .summary("Read a payment")
            .answers::<PaymentView>(200),
        Endpoint::new(Method::POST, "/api/payments/{id}/cancel", Both, cancel)
            .summary(
                "Cancel a payment that waits for 3-D Secure. Only a 200 means that no money moved",
            )
            .answers::<PaymentView>(200)
            .refuses(422, three_d_secure::NOT_CANCELABLE),
        Endpoint::new(Method::POST, "/api/payments/{id}/resolution", Manager, resolve)
            .summary("Settle a payment that needs review")
            .body::<Resolution>()
            .answers::<PaymentView>(200)
            .refuses(422, Resolution::NOT_NEEDED),
    ]
}

async fn read(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<PaymentId>,
) -> Result<impl Responder, Problem> {
    let reader = caller.clone();
    let payment = cx.db.read(move |conn| find_payment(conn, &reader, id)).await?;
    let (payment, link) = three_d_secure::with_link(&cx, payment, caller.id).await?;
    let mut view = PaymentView::seen_by(payment, &caller);
    view.action_url = link.map(SecretLink::expose);
    Ok(links::uncached(ok(&view)))
}

async fn cancel(
    cx: Data<Context>,
    caller: Caller,
    Path(id): Path<PaymentId>,
) -> Result<Answer, Problem> {
    let reader = caller.clone();
    let payment = cx.db.read(move |conn| find_payment(conn, &reader, id)).await?;
    if caller.role == Role::Tenant && caller.id != payment.user_id {
        return Err(Problem::not_found("payment of yours"));
    }
    let payment = three_d_secure::cancel(&cx, payment, caller.id).await?;
    Ok(ok(&PaymentView::seen_by(payment, &caller)))
}

async fn resolve(
    cx: Data<Context>,
    caller: Caller,
    attempt: Attempt,
    Path(id): Path<PaymentId>,
    Json(resolution): Json<Resolution>,
) -> Result<Answer, Problem> {
    let status = match resolution.outcome {
        Verdict::Succeeded => PaymentStatus::Succeeded,
        Verdict::Failed => PaymentStatus::Failed,
    };
    let work = move |conn: &mut Connection| {
        let lease_id = find_payment(conn, &caller, id)?.lease_id;
        let (payment, ()) = with_lock(conn, lease_id, cx.clock.now(), |lease| {
            Payment::change(lease, id, |lease, payment| {
                Resolution::allowed(payment.needs_review)?;
                Ok::<_, Problem>(payment_outcome::resolve(lease, payment, caller.id, status)?)
            })
        })?;
        Ok(ok(&PaymentView::from(payment)))
    };
    attempt.finish(work).await
}
