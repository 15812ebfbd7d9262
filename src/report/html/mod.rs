//! The report as one self-contained HTML page, with no scripts and no network.
//!
//! The templates escape every value that they splice in, and [`page`] makes the result printable.
//! An empty SVG element is written `rect {}`, since HTML does not close `rect;` by itself.

mod agents;
mod audit;
mod chart;
mod curves;
mod evidence;
mod heat_maps;
mod sets;
mod single;
mod trends;

use maud::{Markup, PreEscaped, html};

use super::warning::Warning;
use crate::base::words::printable;

/// [`Written::of`](crate::data::Written::of) knows an earlier page by this spelling.
const DOCTYPE: &str = "<!doctype html>\n";

/// The first of the `sentences` is the heading. The styles apply only within `.psi`, so that a
/// notebook can show the page inside its own.
fn page(sentences: &[String], sections: Markup) -> String {
    let content = html! {
        h1 { (sentences[0]) }
        div.lead { (paragraphs(&sentences[1..])) }
        (sections)
    };
    // The markup has no control characters, so any that are found came from the log.
    let content = PreEscaped(printable(&content.0));
    let page = html! {
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="generator" content="policyspace report 1";
                link rel="icon" href="data:,";
                title { "policyspace report" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { main.psi { (content) } }
        }
    };
    format!("{DOCTYPE}{}\n", page.0)
}

/// A section with no body is left out.
fn section(class: &str, heading: &str, body: Markup) -> Markup {
    html! {
        @if !body.0.is_empty() {
            section class=(class) { h2 { (heading) } (body) }
        }
    }
}

fn paragraphs(lines: &[impl AsRef<str>]) -> Markup {
    html! {
        @for line in lines { p { (line.as_ref()) } }
    }
}

fn warnings(warnings: &[Warning]) -> Markup {
    let body = html! {
        @for warning in warnings {
            p { code { (warning.code) } " " (warning.message) }
        }
    };
    section("warnings", "Before you rely on it", body)
}

fn rerun(command: &str, settings: Markup) -> Markup {
    let body = html! { pre { (command) } (settings) };
    section("rerun", "To run it again", body)
}

/// The style sheet cuts a long name short, so the tooltip repeats it.
fn name_cell(name: &str) -> Markup {
    html! { th title=(name) { (name) } }
}

fn upright_heading(name: &str) -> Markup {
    html! { th.upright { span { (name) } } }
}
