//! The rules of rent and money, as pure functions. Nothing here reads a clock or a database.

pub mod addresses;
pub mod allocation;
pub mod calendar;
pub mod declines;
pub mod disputes;
pub mod fees;
pub mod money;
pub mod parts;
pub mod status;
pub mod time_zone;
