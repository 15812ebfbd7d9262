//! What one cell of a text table says.

/// The mark inside a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Point,
    Comma,
}

pub enum Cell {
    Gap,
    Number {
        value: f64,
        /// Written as an integer or a truth value.
        whole: bool,
        mark: Option<Mark>,
        /// Like 1,234 or 1.234: the mark might group thousands.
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

/// 2024-03-01, 01/03/2024, 1.3.2024 or 12:30, with anything after it.
pub fn is_date(text: &str) -> bool {
    let head = text.split([' ', 'T']).next().unwrap_or_default();
    // Seconds may have a fraction.
    let is_field = |part: &str| {
        !part.is_empty()
            && part
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.')
    };
    let splits = |mark: char, fields: std::ops::RangeInclusive<usize>| {
        fields.contains(&head.split(mark).count()) && head.split(mark).all(is_field)
    };
    // 1.234.567 is a number.
    let has_month = || head.split('.').nth(1).is_some_and(|month| month.len() <= 2);
    splits('-', 3..=3)
        || splits('/', 3..=3)
        || splits(':', 2..=3)
        || (splits('.', 3..=3) && has_month())
}

/// A number in a display format, such as 1,234.50, 12% or $3.
pub fn is_formatted_number(text: &str) -> bool {
    let body = text
        .trim_start_matches(['-', '(', '\''])
        .trim_end_matches([')', '-']);
    body.chars().any(|c| c.is_ascii_digit())
        && body
            .chars()
            .all(|c| c.is_ascii_digit() || c.is_whitespace() || ".,'’%$€£¥".contains(c))
}

/// Several numbers in one cell, such as `[0.5, 1]` or `(-1, 2)`.
pub fn is_list(text: &str) -> bool {
    let Some(items) = text.strip_prefix(['[', '(']) else {
        return false;
    };
    items
        .trim_start_matches([' ', '-'])
        .starts_with(|c: char| c.is_ascii_digit())
}
