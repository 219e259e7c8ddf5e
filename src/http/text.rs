//! Text fields that are checked as they are read, so a handler only sees valid ones.

use chrono::{DateTime, Datelike, NaiveDate, Utc};
use icu_normalizer::ComposingNormalizer;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::clock::Moment;

/// Declares a string field whose `$check` cleans the text or says what is wrong with it.
macro_rules! checked_text {
    ($(#[$meta:meta])* $name:ident, $check:expr) => {
        #[derive(Clone, Debug, Deserialize, ToSchema)]
        #[serde(try_from = "String")]
        $(#[$meta])*
        pub struct $name(pub String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                $check(text.trim()).map(Self)
            }
        }
    };
}

checked_text!(
    /// One line of 1 to 200 characters.
    #[schema(example = "Flat 2B", min_length = 1, max_length = 200)]
    Name,
    |text| prose(text, 200, &[])
);

checked_text!(
    /// 1 to 2,000 characters, which may span lines.
    #[schema(example = "Replacement key", min_length = 1, max_length = 2000)]
    Description,
    |text: &str| prose(&text.replace("\r\n", "\n").replace('\r', "\n"), 2000, &['\n', '\t'])
);

checked_text!(
    /// A label of your choice, kept in lower case. `deposit` and `late_fee` have rules of their own.
    #[schema(example = "utilities", min_length = 1, max_length = 40)]
    Category,
    category
);

checked_text!(
    /// The gateway's id for a payment method or a customer.
    #[schema(example = "pm_card_visa", pattern = "^[A-Za-z0-9_-]{1,255}$")]
    GatewayId,
    gateway_id
);

checked_text!(
    /// A phone number with its country code. It is stored as `+` and digits.
    #[schema(example = "+12025550143")]
    Phone,
    super::phone::normalize
);

fn prose(text: &str, longest: usize, allowed: &[char]) -> Result<String, String> {
    if let Some(control) = text.chars().find(|c| c.is_control() && !allowed.contains(c)) {
        let name = if control == '\0' { "NUL" } else { "control" };
        return Err(format!("must not hold the {name} character U+{:04X}", u32::from(control)));
    }
    if text.is_empty() || text.chars().count() > longest {
        return Err(format!("must have 1 to {longest} characters"));
    }
    if !text.chars().any(super::invisible::is_visible) {
        return Err("must have a character that can be seen".into());
    }
    Ok(text.to_owned())
}

/// A label that was meant as the deposit and is stored as something else would not be held as one.
fn category(text: &str) -> Result<String, String> {
    let label = prose(text, 40, &[])?.to_lowercase();
    let is_a_letter = |it: &char| it.is_alphanumeric() && super::invisible::is_visible(*it);
    // This makes full-width and other styled letters plain.
    let plain = ComposingNormalizer::new_nfkc().normalize(text).to_lowercase();
    match plain.chars().filter(is_a_letter).collect::<String>().as_str() {
        "deposit" => Ok("deposit".into()),
        "latefee" => Ok("late_fee".into()),
        letters if letters.contains("deposit") => {
            Err("must be just `deposit` for a deposit. Say which kind in the description".into())
        }
        _ => Ok(label),
    }
}

fn gateway_id(text: &str) -> Result<String, String> {
    let text = prose(text, 255, &[])?;
    let plain = text.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b));
    plain.then_some(text).ok_or_else(|| "may hold only ASCII letters, digits, _ and -".into())
}

/// A date from 1970 to 2199, as `YYYY-MM-DD`.
#[derive(Clone, Copy, Debug, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(value_type = String, format = Date, example = "2027-01-01")]
pub struct Date(pub NaiveDate);

impl TryFrom<String> for Date {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let date = text.trim().parse::<NaiveDate>().ok();
        // The bound keeps every later sum of days and months far from overflow.
        let date = date.filter(|date| (1970..2200).contains(&date.year()));
        date.map(Self).ok_or("must be a date from 1970 to 2199, as YYYY-MM-DD")
    }
}

/// A time with its offset from UTC, as in RFC 3339.
#[derive(Clone, Copy, Debug, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(as = DateTime, value_type = String, format = DateTime, example = "2028-01-01T00:00:00Z")]
pub struct Instant(pub Moment);

impl TryFrom<String> for Instant {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let instant = text.trim().parse::<DateTime<Utc>>().ok();
        let instant = instant.filter(|instant| (1970..2200).contains(&instant.year()));
        let why = "must be a time from 1970 to 2199 with its offset, as 2028-01-01T00:00:00Z";
        instant.map(|instant| Self(instant.into())).ok_or(why)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cleaned_as_people_send_it() {
        assert_eq!(Name::try_from("  Zoë Ñ ".to_owned()).unwrap().0, "Zoë Ñ");
        assert_eq!(Description::try_from("a\r\nb\rc\n".to_owned()).unwrap().0, "a\nb\nc");
        assert_eq!(Phone::try_from("+1 (202) 555-0143".to_owned()).unwrap().0, "+12025550143");
    }

    #[test]
    fn the_deposit_is_known_however_it_is_typed() {
        for typed in [" Deposit", "de posit", "ＤＥＰＯＳＩＴ", "𝐃𝐞𝐩𝐨𝐬𝐢𝐭", "depo\u{ad}sit"]
        {
            assert_eq!(Category::try_from(typed.to_owned()).unwrap().0, "deposit");
        }
        assert!(Category::try_from("ｐｅｔ ｄｅｐｏｓｉｔ".to_owned()).is_err());
    }

    #[test]
    fn bad_text_is_refused_with_the_cause() {
        assert!(Name::try_from("a\0b".to_owned()).unwrap_err().contains("NUL"));
        assert!(Name::try_from("a\nb".to_owned()).unwrap_err().contains("U+000A"));
        assert!(Name::try_from("é".repeat(201)).unwrap_err().contains("200"));
        assert!(Name::try_from("é".repeat(200)).is_ok());
        assert!(Name::try_from("\u{200b} \u{3164}".to_owned()).unwrap_err().contains("seen"));
        assert!(Phone::try_from("202 555 0143".to_owned()).unwrap_err().contains("country"));
        assert!(GatewayId::try_from("pm/../x".to_owned()).is_err());
        assert!(Date::try_from("+12027-01-01".to_owned()).is_err());
        assert!(Date::try_from("2027-02-30".to_owned()).is_err());
    }
}
