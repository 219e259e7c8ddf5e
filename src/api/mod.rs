//! The routes: a file for each resource, with the types of its requests and answers.

mod access;
pub mod auth;
mod autopay;
mod csv;
mod entries;
mod entry_view;
pub mod error_codes;
mod events;
mod export;
mod gateway_webhook;
mod late_fee;
mod lease_changes;
pub mod lease_terms;
pub mod lease_view;
mod leases;
mod ledger;
mod links;
mod listing;
mod maintenance;
mod method_setups;
mod methods;
mod offline;
mod pay;
mod payment_list;
mod payment_view;
mod payments;
pub mod probes;
mod problems;
mod recurring_charges;
mod refund_view;
mod refunds;
mod reports;
mod resolution;
mod resume;
mod statement;
mod tokens;
mod users;
mod webhook_endpoints;

use crate::http::Endpoint;

pub fn endpoints() -> Vec<Endpoint> {
    let resources = [
        payments::endpoints(),
        payment_list::endpoints(),
        offline::endpoints(),
        refunds::endpoints(),
        leases::endpoints(),
        lease_changes::endpoints(),
        ledger::endpoints(),
        recurring_charges::endpoints(),
        reports::endpoints(),
        entries::endpoints(),
        statement::endpoints(),
        autopay::endpoints(),
        maintenance::endpoints(),
        users::endpoints(),
        tokens::endpoints(),
        method_setups::endpoints(),
        methods::endpoints(),
        events::endpoints(),
        webhook_endpoints::endpoints(),
        gateway_webhook::endpoints(),
        probes::endpoints(),
    ];
    resources.into_iter().flatten().collect()
}
