//! The frame of a page, and the sections that every page has.

use crate::base::words::printable;
use crate::report::Warning;

pub fn escape(text: &str) -> String {
    html_escape::encode_quoted_attribute(&printable(text)).into_owned()
}

/// The styles apply only within `.psi`, so a notebook can show the page inside its own. The first of the
/// `sentences` is its heading.
pub fn page(sentences: &[String], sections: &[String]) -> String {
    let style = include_str!("style.css");
    let sentence = escape(&sentences[0]);
    let lead = paragraphs(&sentences[1..]);
    let sections = sections.concat();
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <meta name=\"generator\" content=\"policyspace report 1\">\
         <link rel=\"icon\" href=\"data:,\">\
         <title>policyspace report</title><style>{style}</style></head>\n\
         <body><main class=\"psi\"><h1>{sentence}</h1><div class=\"lead\">{lead}</div>\n{sections}</main></body></html>\n"
    )
}

pub fn paragraphs(lines: &[impl AsRef<str>]) -> String {
    lines
        .iter()
        .map(|own| format!("<p>{}</p>", escape(own.as_ref())))
        .collect()
}

/// A section with no body is left out.
pub fn section(id: &str, heading: &str, body: &str) -> String {
    if body.is_empty() {
        return String::new();
    }
    format!("<section class=\"{id}\"><h2>{heading}</h2>{body}</section>\n")
}

pub fn warnings(warnings: &[Warning]) -> String {
    let item = |warning: &Warning| {
        let code = escape(&warning.code);
        let message = escape(&warning.message);
        format!("<p><code>{code}</code> {message}</p>")
    };
    let items: String = warnings.iter().map(item).collect();
    section("warnings", "Before you rely on it", &items)
}

pub fn rerun(command: &str, settings: &str) -> String {
    let body = format!("<pre>{}</pre>{settings}", escape(command));
    section("rerun", "To run it again", &body)
}
