//! Classifies one cell of a text table as a gap, a number or a word.

use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};

/// The decimal mark or thousands separator inside a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Point,
    Comma,
}

pub enum Cell {
    Gap,
    Number {
        value: f64,
        /// It is written as an integer or a boolean.
        whole: bool,
        mark: Option<Mark>,
        /// The mark might group thousands, as in 1,234 or 1.234.
        ambiguous: bool,
    },
    Word,
}

const GAPS: [&str; 8] = ["", "na", "nan", "n/a", "#n/a", "<na>", "null", "-nan"];

pub fn parse(text: &str) -> Cell {
    let is = |word: &str| text.eq_ignore_ascii_case(word);
    if GAPS.into_iter().any(is) {
        return Cell::Gap;
    }
    if is("true") || is("false") {
        return Cell::Number {
            value: f64::from(is("true")),
            whole: true,
            mark: None,
            ambiguous: false,
        };
    }
    let value = text
        .parse()
        .or_else(|_| text.replacen(',', ".", 1).replace('−', "-").parse());
    let Ok(value) = value else { return Cell::Word };
    let digits = text.trim_start_matches(['-', '+', '−']);
    let parts = digits.split_once(['.', ',']);
    let mark = match parts {
        None => None,
        Some(_) if digits.contains(',') => Some(Mark::Comma),
        Some(_) => Some(Mark::Point),
    };
    Cell::Number {
        value,
        whole: is_digits(digits),
        mark,
        ambiguous: parts.is_some_and(|(lead, rest)| may_group_thousands(lead, rest)),
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a mark between `lead` and `rest` stands where a thousands separator would.
fn may_group_thousands(lead: &str, rest: &str) -> bool {
    let leads_a_group = (1..=3).contains(&lead.len()) && !lead.starts_with('0');
    leads_a_group && rest.len() == 3 && is_digits(rest)
}

/// Matches 2024-03-01, 1.3.2024, 1 Mar 2024, Friday, March 1, 2024 or 12:30, with anything after
/// it.
pub fn is_date(text: &str) -> bool {
    const WEEKDAYS: [&str; 2] = ["", "%A "];
    const DATES: [&str; 7] = [
        "%Y %m %d",
        "%d %m %Y",
        "%m %d %Y",
        "%d %B %Y",
        "%B %d %Y",
        "%Y %B %d",
        "%B %d %H:%M",
    ];
    const WHOLE: [&str; 3] = ["%H:%M", "%M:%S", "%d%b%Y"];
    let spaced = text.replace(", ", " ").replace(['-', '/', '.'], " ");
    let begins_with = |format: &str| {
        parse_and_remainder(&mut Parsed::new(), &spaced, StrftimeItems::new(format)).is_ok()
    };
    // Fields may also run together, and then any long number would be a date.
    let has_fields = spaced.split_whitespace().nth(2).is_some() && !is_grouped_number(text);
    let is_date = |format: &&str| {
        WEEKDAYS
            .iter()
            .any(|day| begins_with(&format!("{day}{format}")))
    };
    has_fields && DATES.iter().any(is_date) || WHOLE.into_iter().any(begins_with)
}

/// Matches 1.234.567 or 1 234 567.
fn is_grouped_number(text: &str) -> bool {
    text.split(['.', ' '])
        .nth(1)
        .is_some_and(|group| group.len() == 3 && is_digits(group))
}

/// Matches a number in a display format, such as 1,234.50, 12% or $3.
pub fn is_formatted_number(text: &str) -> bool {
    let body = text
        .trim_start_matches(['-', '(', '\''])
        .trim_end_matches([')', '-']);
    body.chars().any(|c| c.is_ascii_digit())
        && body
            .chars()
            .all(|c| c.is_ascii_digit() || c.is_whitespace() || ".,'’%$€£¥".contains(c))
}

/// Matches several numbers in one cell, such as `[0.5, 1]` or `(-1, 2)`.
pub fn is_list(text: &str) -> bool {
    let Some(items) = text.strip_prefix(['[', '(']) else {
        return false;
    };
    items
        .trim_start_matches([' ', '-'])
        .starts_with(|c: char| c.is_ascii_digit())
}
