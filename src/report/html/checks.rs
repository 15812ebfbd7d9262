//! The assumptions that were checked, the failures first.

use super::page::escape;
use crate::base::words::{capitalised, list};
use crate::report::{CheckResult, Report};

pub fn checks(report: &Report) -> String {
    let (passed, failed): (Vec<&CheckResult>, Vec<_>) =
        report.checks.iter().partition(|own| own.passed);
    let name = |own: &CheckResult| own.name.replace('_', " ");
    let row = |own: &&CheckResult| {
        let cause = capitalised(own.cause.as_deref().unwrap_or_default());
        let remedy = own
            .remedy
            .as_deref()
            .unwrap_or("nothing could make up for it");
        format!(
            "<tr class=\"failed\"><th>{}</th><td>{}.</td><td>{}</td></tr>\n",
            name(own),
            escape(&cause),
            escape(remedy)
        )
    };
    let mut body = String::new();
    if !failed.is_empty() {
        body += &format!(
            "<table><thead><tr><th>Check</th><th>What was found</th><th>What was done</th></tr></thead><tbody>{}</tbody></table>",
            String::from_iter(failed.iter().map(row))
        );
    }
    if !passed.is_empty() {
        body += &format!(
            "<p>No sign was found of {}.</p>",
            list(passed.into_iter().map(name))
        );
    }
    body
}
