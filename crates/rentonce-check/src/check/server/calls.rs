//! Recognising a call again in a later request, with no knowledge of its protocol.
//!
//! Counting from the request's start would not do, because pools, health checks and background jobs
//! make calls of their own. So a call is known by its words, and by how many like it came before.

use std::collections::BTreeSet;

use crate::check::secrets::Secrets;

/// Only this much of a call is read.
const READ_BYTES: usize = 300;

#[derive(Clone, Debug)]
pub struct Call {
    /// Which `--via` it went to.
    pub relay: usize,
    first_byte: u8,
    length: usize,
    words: Vec<String>,
}

impl Call {
    pub fn new(relay: usize, bytes: &[u8]) -> Self {
        // A binary length in front of the text would spoil its first word.
        let text = if let [_, 0, 0, _, _, rest @ ..] = bytes { rest } else { bytes };
        let text = String::from_utf8_lossy(&text[..text.len().min(READ_BYTES)]);
        // In HTTP, the first line says enough. A query or a header may hold a credential.
        let text = text
            .split_once(" HTTP/")
            .map_or(&*text, |(line, _)| line.split('?').next().unwrap_or(line));
        // Ids and times differ each time, and are left out by their digits.
        let is_word = |it: &&str| {
            it.len() >= 3
                && !it.contains(|c: char| c.is_ascii_digit())
                && !it.bytes().all(|b| b"abcdef".contains(&b))
        };
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(is_word);
        let first_byte = bytes.first().copied().unwrap_or_default();
        Self { relay, first_byte, length: bytes.len(), words: words.map(String::from).collect() }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        // Random bytes often spell three letters, and seldom four.
        let words = |it: &Self| -> BTreeSet<String> {
            it.words.iter().filter(|it| it.len() > 3).cloned().collect()
        };
        let (ours, theirs) = (words(self), words(other));
        let are_words_alike =
            ours.intersection(&theirs).count() * 3 >= ours.union(&theirs).count() * 2;
        let is_length_alike = self.length.abs_diff(other.length) <= self.length / 5;
        (self.relay, self.first_byte) == (other.relay, other.first_byte)
            && are_words_alike
            && (is_length_alike || !ours.is_empty())
    }

    /// Its first words, up to any that a password would follow.
    pub fn readable_start(&self, secrets: &Secrets) -> String {
        let is_safe =
            |word: &&String| !["auth", "pass"].iter().any(|it| word.to_lowercase().starts_with(it));
        let words: Vec<_> = self
            .words
            .iter()
            .take_while(is_safe)
            .filter(|it| !secrets.include(it))
            .take(6)
            .map(String::as_str)
            .collect();
        if words.is_empty() {
            format!("{} bytes that are not text", self.length)
        } else {
            words.join(" ")
        }
    }
}

/// One of the request's own calls.
#[derive(Clone)]
pub struct Step {
    pub call: Call,
    /// How many calls like it the request makes first.
    pub alike_before: usize,
}

/// The calls that most of the sampled requests made, in the order of the quietest sample.
pub fn common_steps(samples: &[Vec<Call>]) -> Vec<Step> {
    let alike_among =
        |calls: &[Call], call: &Call| calls.iter().filter(|it| call.is_like(it)).count();
    let steps_of = |sample: &Vec<Call>| {
        let step = |(index, call): (usize, &Call)| Step {
            call: call.clone(),
            alike_before: alike_among(&sample[..index], call),
        };
        let is_common = |step: &Step| {
            let have_it =
                samples.iter().filter(|it| alike_among(it, &step.call) > step.alike_before);
            have_it.count() * 3 >= samples.len() * 2
        };
        sample.iter().enumerate().map(step).filter(is_common).collect::<Vec<_>>()
    };
    let rank = |sample: &&Vec<Call>| (steps_of(sample).len(), std::cmp::Reverse(sample.len()));
    samples.iter().max_by_key(rank).map(steps_of).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        Secrets::new(["Authorization: Bearer live-tuna-herring".to_owned()].iter())
    }

    #[test]
    fn calls_that_only_some_requests_met_are_not_counted() {
        let sample = |texts: &[&str]| texts.iter().map(|it| Call::new(0, it.as_bytes())).collect();
        let samples = [
            sample(&["PING", "BEGIN", "INSERT order 17", "INSERT order 18", "COMMIT"]),
            sample(&["BEGIN", "INSERT order 9f3", "DELETE expired", "INSERT order 2", "COMMIT"]),
            sample(&["BEGIN", "INSERT order 40", "INSERT order 41", "COMMIT", "BEGIN"]),
        ];
        let steps = common_steps(&samples);
        let steps: Vec<_> =
            steps.iter().map(|it| (it.call.readable_start(&secrets()), it.alike_before)).collect();
        let expected = [("BEGIN", 0), ("INSERT order", 0), ("INSERT order", 1), ("COMMIT", 0)];
        assert_eq!(steps, expected.map(|(start, before)| (start.to_owned(), before)));
    }

    #[test]
    fn what_is_shown_of_a_call_holds_no_credential() {
        for (call, shown) in [
            ("POST /v1/charges?token=swordfish HTTP/1.1\r\nx-key: swordfish", "POST charges"),
            ("*4\r\n$5\r\nHELLO\r\n$4\r\nAUTH\r\n$9\r\nswordfish\r\n", "HELLO"),
            ("*2\r\n$3\r\nGET\r\n$25\r\nsession:live-tuna-herring\r\n", "GET session"),
            ("Q\0\0\x002INSERT INTO orders", "INSERT INTO orders"),
        ] {
            assert_eq!(Call::new(0, call.as_bytes()).readable_start(&secrets()), shown);
        }
    }
}
