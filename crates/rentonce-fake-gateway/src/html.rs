//! The plain pages that a payer sees: a heading, a sentence, and a form of buttons.

use actix_web::body::BoxBody;
use actix_web::http::StatusCode;
use actix_web::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, LOCATION, REFERRER_POLICY};
use actix_web::{HttpRequest, HttpResponse, Responder};

const STYLE: &str = "body { font: 1rem/1.5 system-ui, sans-serif; max-width: 32rem; \
    margin: 2rem auto; padding: 0 1rem } \
    button { display: block; width: 100%; margin: 0.5rem 0; padding: 0.75rem; font: inherit }";

pub struct Page {
    status: StatusCode,
    title: &'static str,
    text: String,
    /// Each button's label, and the `choice` that it posts to the page's own address.
    buttons: Vec<(&'static str, &'static str)>,
    location: Option<String>,
}

impl Page {
    pub fn new(status: StatusCode, title: &'static str, text: &str) -> Self {
        Self { status, title, text: text.into(), buttons: Vec::new(), location: None }
    }

    pub fn with_buttons(self, buttons: Vec<(&'static str, &'static str)>) -> Self {
        Self { buttons, ..self }
    }

    pub fn redirect(url: &reqwest::Url) -> Self {
        let page = Self::new(StatusCode::SEE_OTHER, "Going back", &format!("Go on to {url}"));
        Self { location: Some(url.to_string()), ..page }
    }

    pub fn missing() -> Self {
        Self::new(StatusCode::NOT_FOUND, "Unknown link", "Check that the link is whole.")
    }

    fn html(&self) -> String {
        let (title, text) = (escape(self.title), escape(&self.text));
        let buttons = self.buttons.iter().map(|(label, choice)| {
            format!(
                r#"<button name="choice" value="{}">{}</button>"#,
                escape(choice),
                escape(label)
            )
        });
        let buttons = buttons.collect::<Vec<_>>().join("\n");
        format!(
            r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<style>{STYLE}</style>
<main>
<h1>{title}</h1>
<p>{text}</p>
<form method="post">
{buttons}
</form>
</main>
<footer>This is a fake gateway. It moves no real money.</footer>
</html>
"#
        )
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl From<diesel::result::Error> for Page {
    fn from(error: diesel::result::Error) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "Try again", &error.to_string())
    }
}

impl Responder for Page {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        if let Some(location) = &self.location {
            response.insert_header((LOCATION, location.as_str()));
        }
        // A page's address is a secret, so it goes to no cache and to no other site.
        response
            .content_type("text/html; charset=utf-8")
            .insert_header((CACHE_CONTROL, "no-store"))
            .insert_header((REFERRER_POLICY, "no-referrer"))
            .insert_header((
                CONTENT_SECURITY_POLICY,
                "default-src 'none'; style-src 'unsafe-inline'",
            ))
            .body(self.html())
    }
}
