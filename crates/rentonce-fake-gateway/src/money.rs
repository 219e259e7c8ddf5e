//! Stripe's limits on an amount, for the currencies that the fake knows.

use serde::{Deserialize, Serialize};

pub const MAX_AMOUNT: i64 = 99_999_999;

const CODES: [&str; 9] = ["aud", "cad", "chf", "eur", "gbp", "jpy", "nzd", "sgd", "usd"];

#[derive(Clone, Copy, Serialize)]
pub struct Currency(&'static str);

impl Currency {
    pub fn as_str(self) -> &'static str {
        self.0
    }

    pub fn smallest_debit(self) -> i64 {
        if self.0 == "gbp" { 30 } else { 50 }
    }

    /// For a payer: `1500.05 USD`.
    pub fn display(self, amount: i64) -> String {
        match self.0 {
            "jpy" => format!("{amount} JPY"),
            code => format!("{}.{:02} {}", amount / 100, amount % 100, code.to_uppercase()),
        }
    }
}

impl std::str::FromStr for Currency {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let code = CODES.into_iter().find(|code| code.eq_ignore_ascii_case(text));
        code.map(Self).ok_or_else(|| format!("must be one of {}", CODES.join(", ")))
    }
}

impl<'de> Deserialize<'de> for Currency {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}
