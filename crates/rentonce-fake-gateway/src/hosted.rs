//! The gateway's hosted pages, on which a payer saves a method or answers 3-D Secure.
//!
//! They need no secret key. Each shows buttons on `GET`, and acts on a button's `POST`.

use actix_web::http::StatusCode;
use actix_web::web::{self, Bytes, Data, Path, ServiceConfig};
use actix_web::{HttpRequest, Resource};
use reqwest::Url;
use serde_json::Value;

use super::bank::catch_up;
use super::fake::FakeGateway;
use super::form::Form;
use super::html::Page;
use super::methods::{self, CARD};
use super::store::{self, CHALLENGE, INTENT, SESSION, text};
use super::tx::{Tx, transaction};
use super::{challenges, checkout, intents};
use crate::money::Currency;

const METHOD_BUTTONS: [(&str, &str); 7] = [
    ("Save a card", "pm_card_visa"),
    ("Save a card that needs 3-D Secure", "pm_card_authenticationRequired"),
    ("Save a card whose payments are declined", "pm_card_visa_chargeDeclined"),
    ("Try a card that cannot be saved", "refused"),
    ("Save a US bank account, and authorize ACH debits", "pm_usBankAccount_success"),
    ("Save a euro bank account, and authorize SEPA debits", "pm_sepaDebit_success"),
    ("Cancel", "cancel"),
];

const CHALLENGE_BUTTONS: [(&str, &str); 2] =
    [("Complete authentication", "complete"), ("Fail authentication", "fail")];

pub fn configure(config: &mut ServiceConfig) {
    config.service(page(checkout::PAGE, save_method)).service(page(challenges::PAGE, authenticate));
}

/// Gives the next page for the id in the address, and the button if one was pressed.
type Visit = fn(&mut Tx<'_>, &str, Option<&str>) -> Result<Page, Page>;

fn page(path: &str, visit: Visit) -> Resource {
    let show = move |fake: Data<FakeGateway>, id: Path<String>| async move {
        transaction(&fake, move |tx| visit(tx, &id, None)).await.unwrap_or_else(|page| page)
    };
    let press = move |fake, id, request, body| async move {
        press(fake, id, request, body, visit).await.unwrap_or_else(|page| page)
    };
    web::resource(format!("{path}/{{id}}")).get(show).post(press)
}

/// Answers once the webhooks have been tried.
async fn press(
    fake: Data<FakeGateway>,
    id: Path<String>,
    request: HttpRequest,
    body: Bytes,
    visit: Visit,
) -> Result<Page, Page> {
    let form = Form::of_body(&request, &body).map_err(|_| unknown_choice())?;
    let choice = form.get("choice").ok_or_else(unknown_choice)?.to_owned();
    let page = transaction(&fake, move |tx| visit(tx, &id, Some(&choice))).await?;
    catch_up(&fake).await?;
    Ok(page)
}

fn unknown_choice() -> Page {
    let text = "Post a form whose choice is one that the page offers.";
    Page::new(StatusCode::BAD_REQUEST, "Unknown choice", text)
}

fn save_method(tx: &mut Tx<'_>, id: &str, choice: Option<&str>) -> Result<Page, Page> {
    let mut session = store::get(tx.conn, SESSION, id)?.ok_or_else(Page::missing)?;
    match (text(&session, "status"), choice) {
        ("complete", _) => Ok(leave(&session, "success_url")),
        ("expired", _) => {
            Ok(Page::new(StatusCode::GONE, "This link has expired", "Ask for a new one."))
        }
        (_, None) => Ok(offer(&session, StatusCode::OK, "Choose a test payment method.")),
        (_, Some("cancel")) => Ok(leave(&session, "cancel_url")),
        (_, Some(choice)) if !is_offered(&session, choice) => Err(unknown_choice()),
        (_, Some("refused")) => {
            checkout::refuse(tx, &session)?;
            let text = "The card was declined. Choose another payment method.";
            Ok(offer(&session, StatusCode::PAYMENT_REQUIRED, text))
        }
        (_, Some(choice)) => {
            checkout::complete(
                tx,
                &mut session,
                methods::find(choice).ok_or_else(unknown_choice)?,
            )?;
            Ok(leave(&session, "success_url"))
        }
    }
}

fn is_offered(session: &Value, choice: &str) -> bool {
    let kind = methods::find(choice).map_or(CARD, |method| method.kind);
    let kinds = session["payment_method_types"].as_array();
    choice == "cancel" || kinds.is_some_and(|kinds| kinds.iter().any(|one| one == kind))
}

fn offer(session: &Value, status: StatusCode, text: &str) -> Page {
    let buttons = METHOD_BUTTONS.into_iter().filter(|(_, choice)| is_offered(session, choice));
    Page::new(status, "Save a payment method", text).with_buttons(buttons.collect())
}

/// Sends the payer to one of the session's addresses. Only `cancel_url` can be absent.
fn leave(session: &Value, address: &str) -> Page {
    match text(session, address).replace("{CHECKOUT_SESSION_ID}", text(session, "id")).parse() {
        Ok(url) => Page::redirect(&url),
        Err(_) => Page::new(StatusCode::OK, "Nothing was saved", "You can close this page."),
    }
}

fn authenticate(tx: &mut Tx<'_>, id: &str, choice: Option<&str>) -> Result<Page, Page> {
    let challenge = store::get(tx.conn, CHALLENGE, id)?.ok_or_else(Page::missing)?;
    let intent = store::get(tx.conn, INTENT, text(&challenge, "payment_intent"))?;
    let mut intent = intent.ok_or_else(Page::missing)?;
    if intent["status"] == "requires_action" {
        match choice {
            None => return Ok(ask(&intent)),
            Some("complete") => intents::pass_challenge(tx, &mut intent)?,
            Some("fail") => intents::fail_challenge(tx, &mut intent)?,
            Some("complete_at_cancel") => {
                challenges::pass_at_cancel(tx, challenge)?;
                let text = "The payment will go through at the moment that it is canceled.";
                return Ok(Page::new(StatusCode::OK, "Waiting", text));
            }
            Some(_) => return Err(unknown_choice()),
        }
    }
    // The payer goes back whatever the outcome, even from a payment that has been canceled.
    let mut url: Url = text(&challenge, "return_url").parse().map_err(|_| Page::missing())?;
    url.query_pairs_mut()
        .append_pair("payment_intent", text(&intent, "id"))
        .append_pair("payment_intent_client_secret", text(&intent, "client_secret"));
    Ok(Page::redirect(&url))
}

fn ask(intent: &Value) -> Page {
    let currency = text(intent, "currency").parse::<Currency>();
    let amount = currency.map(|one| one.display(store::amount(intent))).unwrap_or_default();
    let purpose = intent["description"].as_str().map(|text| format!(" for {text}"));
    let text = format!("Your bank asks you to confirm {amount}{}.", purpose.unwrap_or_default());
    Page::new(StatusCode::OK, "3-D Secure", &text).with_buttons(CHALLENGE_BUTTONS.into())
}
