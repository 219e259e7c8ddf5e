#![doc = include_str!("../README.md")]

mod api;
mod bank;
mod challenges;
mod checkout;
mod clock;
mod control;
mod customers;
mod db;
mod disputes;
mod events;
mod fake;
mod form;
mod hosted;
mod html;
mod intents;
mod keys;
mod levers;
mod lists;
mod methods;
mod money;
mod own_routes;
mod refunds;
mod reply;
mod report;
mod scripts;
mod server;
mod sms;
mod store;
mod twilio;
mod tx;
mod upgrade;
mod webhooks;

pub use clock::ClockTime;
pub use server::{Settings, start};
pub use webhooks::Endpoints;
