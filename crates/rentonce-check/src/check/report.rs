//! What a check found, as text, JSON or `JUnit` XML.

use serde::Serialize;
use serde_json::json;

use super::secrets::Secrets;
use crate::findings::Finding;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
}

/// The result of one case.
#[derive(Serialize)]
pub struct Case {
    pub name: &'static str,
    /// What the case does, in a few words.
    pub about: &'static str,
    pub passed: bool,
    pub findings: Vec<Finding>,
    /// What is worth knowing, and is no failure.
    pub notes: Vec<String>,
    /// Why it did not run.
    pub skipped: Option<String>,
    pub timeline: Vec<String>,
}

impl Case {
    pub fn new(name: &'static str, about: &'static str) -> Self {
        let (findings, notes, timeline) = Default::default();
        Self { name, about, passed: true, findings, notes, skipped: None, timeline }
    }

    /// Fails the case. Only the first finding with each code is kept.
    pub fn fail(&mut self, code: &str, detail: impl Into<String>) {
        self.passed = false;
        if self.findings.iter().all(|finding| finding.code != code) {
            self.findings.push(Finding { code: code.into(), detail: detail.into() });
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    #[must_use]
    pub fn skip(self, why: impl Into<String>) -> Self {
        Self { skipped: Some(why.into()), ..self }
    }

    pub fn hide(&mut self, secrets: &Secrets) {
        let details = self.findings.iter_mut().map(|finding| &mut finding.detail);
        for text in details.chain(&mut self.notes).chain(&mut self.timeline) {
            *text = secrets.hide(text);
        }
    }

    /// The lines that go under its name.
    fn details(&self) -> Vec<String> {
        let timeline = self.timeline.iter().filter(|_| !self.passed).map(|it| format!("| {it}"));
        let findings = self.findings.iter().map(|it| format!("{}: {}", it.code, it.detail));
        let notes = self.notes.iter().map(|note| format!("note: {note}"));
        let lines = timeline.chain(findings).chain(notes).chain(self.skipped.clone());
        // These lines quote the code under test, whose control characters must not reach a terminal
        // and are not allowed in XML.
        let unprintable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
        lines.map(|line| line.replace(unprintable, " ")).collect()
    }
}

pub fn render(suite: &str, cases: &[Case], format: Format) -> String {
    let failed = cases.iter().filter(|case| !case.passed).count();
    let skipped = cases.iter().filter(|case| case.skipped.is_some()).count();
    match format {
        Format::Json => format!("{:#}", json!({ "cases": cases })),
        Format::Text => {
            let lines: String = cases.iter().map(as_text).collect();
            let passed = cases.len() - failed - skipped;
            format!("{lines}\n{passed} passed, {failed} failed, {skipped} skipped")
        }
        Format::Junit => format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n\
             <testsuite name=\"{suite}\" tests=\"{}\" failures=\"{failed}\" skipped=\"{skipped}\">\n\
             {}</testsuite>\n</testsuites>",
            cases.len(),
            cases.iter().map(|case| as_junit(suite, case)).collect::<String>(),
        ),
    }
}

fn as_text(case: &Case) -> String {
    let verdict = match (case.passed, &case.skipped) {
        (false, _) => "FAIL",
        (true, Some(_)) => "skip",
        (true, None) => "ok",
    };
    let mut lines = vec![format!("{verdict:<5} {:<19} {}", case.name, case.about)];
    lines.extend(case.details());
    lines.join("\n        ") + "\n"
}

fn as_junit(suite: &str, case: &Case) -> String {
    let details = case.details().join("\n");
    let details = details.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let codes: Vec<_> = case.findings.iter().map(|finding| finding.code.as_str()).collect();
    let inside = match (case.passed, &case.skipped) {
        (false, _) => format!("<failure message=\"{}\">{details}</failure>", codes.join(", ")),
        (true, Some(_)) => format!("<skipped>{details}</skipped>"),
        (true, None) => format!("<system-out>{details}</system-out>"),
    };
    format!("  <testcase classname=\"{suite}\" name=\"{}\">{inside}</testcase>\n", case.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_code_under_test_printed_stays_text() {
        let mut case = Case::new("clean", "A payment");
        case.fail("bad_last_line", "It printed </failure>&\u{1b}[2J.");
        let cases = [case];
        let xml = render("suite", &cases, Format::Junit);
        assert!(xml.contains("It printed &lt;/failure&gt;&amp; [2J.</failure>"), "{xml}");
        assert!(!render("suite", &cases, Format::Text).contains('\u{1b}'));
    }
}
