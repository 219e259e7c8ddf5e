//! How a record is laid out in the table's columns.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use actix_web::http::StatusCode;
use actix_web::http::header::{CONTENT_TYPE, HeaderName, HeaderValue, LOCATION};

use crate::answer::Answer;
use crate::store::{Claimed, Record};

type Blob = Option<Vec<u8>>;

/// `request_hash`, `status`, `body`, `content_type`, `location`, `headers`, whether there is a
/// `claim_token`, and `claim_deadline` and `created_at` in microseconds.
pub type Row = (Blob, Option<i32>, Blob, Blob, Blob, Blob, bool, i64, i64);

/// Reads the result of `Sql::claim` or `Sql::find`. It is `None` if the row is damaged.
pub fn claimed(row: Option<Row>) -> Option<Claimed> {
    let Some((hash, status, body, content_type, location, others, is_claimed, deadline, created)) =
        row
    else {
        return Some(Claimed::Raced);
    };
    let Some(fingerprint) = hash else {
        return Some(if is_claimed { Claimed::Won } else { Claimed::Raced });
    };
    let answer = match status {
        Some(status) => Some(Answer {
            status: StatusCode::from_u16(status.try_into().ok()?).ok()?,
            headers: headers([content_type, location, others])?,
            body: body?.into(),
        }),
        None => None,
    };
    let (deadline, created_at) = (from_micros(deadline), from_micros(created));
    Some(Claimed::Found(Record { fingerprint, answer, is_claimed, deadline, created_at }))
}

/// Reads the result of `Sql::read_clock`.
pub fn time_in(row: Option<Row>) -> Option<SystemTime> {
    row.map(|(.., now)| from_micros(now))
}

/// The columns `content_type`, `location` and `headers`.
pub fn header_columns(answer: &Answer) -> [Blob; 3] {
    let [mut content_type, mut location, mut others]: [Blob; 3] = Default::default();
    for (name, value) in &answer.headers {
        let value = value.as_bytes();
        if name == CONTENT_TYPE && content_type.is_none() {
            content_type = Some(value.to_vec());
        } else if name == LOCATION && location.is_none() {
            location = Some(value.to_vec());
        } else {
            let line = [name.as_str().as_bytes(), b":", value, b"\n"];
            others.get_or_insert_default().extend(line.concat());
        }
    }
    [content_type, location, others]
}

fn headers([content_type, location, others]: [Blob; 3]) -> Option<Vec<(HeaderName, HeaderValue)>> {
    let mut headers = Vec::new();
    for (name, value) in [(CONTENT_TYPE, content_type), (LOCATION, location)] {
        if let Some(value) = value {
            headers.push((name, HeaderValue::from_bytes(&value).ok()?));
        }
    }
    for line in others.unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
        let (name, value) = line.strip_suffix(b"\n")?.split_at(memchr::memchr(b':', line)?);
        headers
            .push((HeaderName::from_bytes(name).ok()?, HeaderValue::from_bytes(&value[1..]).ok()?));
    }
    Some(headers)
}

pub fn to_micros(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros().try_into().unwrap_or(i64::MAX)
}

fn from_micros(micros: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_micros(micros.try_into().unwrap_or_default())
}
