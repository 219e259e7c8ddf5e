//! A form sends a field that was left empty as a blank string. That means "not given", so it never
//! clears a value.

use serde_json::Value;

/// These stay refused when blank. Taken as not given, a blank amount would refund everything, a
/// blank expiry would never expire, and a blank key would match every payment.
const NEVER_BLANK: [&str; 9] = [
    "amount",
    "rent",
    "max_amount",
    "share",
    "flat",
    "cap",
    "minimum",
    "expires_at",
    "idempotency_key",
];

pub fn means_not_given(name: &str, value: &str) -> bool {
    value.trim().is_empty() && !NEVER_BLANK.contains(&name)
}

/// Valid JSON, with `null` in place of each member that is not given. It works on the text, so that
/// a member which is sent twice is still there twice, to be refused.
pub fn with_nulls(json: &str) -> String {
    let (mut result, mut rest, mut name) = (String::with_capacity(json.len()), json, String::new());
    while let Some((between, _)) = rest.split_once('"') {
        let quoted = &rest[between.len()..];
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else { break };
        let (written, after) = quoted.split_at(strings.byte_offset());
        let is_not_given = between.trim() == ":" && means_not_given(&name, &text);
        result.extend([between, if is_not_given { "null" } else { written }]);
        (name, rest) = (text, after);
    }
    result + rest
}

/// Removes each member that is not given, at any depth, and returns the names of the outermost.
pub fn remove(json: &mut Value) -> Vec<String> {
    let Value::Object(members) = json else { return Vec::new() };
    let mut removed = Vec::new();
    members.retain(|name, value| {
        remove(value);
        let is_blank = value.as_str().is_some_and(|text| means_not_given(name, text));
        removed.extend(is_blank.then(|| name.clone()));
        !is_blank
    });
    removed
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_blank_member_that_may_be_left_out_becomes_null() {
        for (sent, read) in [
            (
                r#"{"a": "", "b":{"c" : " \t"}, "d": "x"}"#,
                r#"{"a": null, "b":{"c" : null}, "d": "x"}"#,
            ),
            (r#"{"a":"","a":"\":\"\""}"#, r#"{"a":null,"a":"\":\"\""}"#),
            (r#"{"amount":"","ids":[""],"":1}"#, r#"{"amount":"","ids":[""],"":1}"#),
        ] {
            assert_eq!(super::with_nulls(sent), read);
        }
    }
}
