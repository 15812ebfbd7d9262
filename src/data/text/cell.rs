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
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let parts = digits.split_once(['.', ',']);
    Cell::Number {
        value,
        whole: is_digits(digits),
        mark: parts.map(|_| {
            if digits.contains(',') {
                Mark::Comma
            } else {
                Mark::Point
            }
        }),
        ambiguous: parts.is_some_and(|(lead, rest)| {
            (1..=3).contains(&lead.len())
                && !lead.starts_with('0')
                && rest.len() == 3
                && is_digits(rest)
        }),
    }
}

/// 2024-03-01, 01/03/2024 or 12:30, with anything after it.
pub fn is_date(text: &str) -> bool {
    let head = text.split([' ', 'T']).next().unwrap_or_default();
    let splits = |mark: char, counts: std::ops::RangeInclusive<usize>| {
        counts.contains(&head.split(mark).count())
            && head.split(mark).all(|part| {
                !part.is_empty()
                    && part
                        .bytes()
                        .all(|byte| byte.is_ascii_digit() || byte == b'.')
            })
    };
    splits('-', 3..=3)
        || splits('/', 3..=3)
        || splits(':', 2..=3)
        || (splits('.', 3..=3) && head.split('.').nth(1).is_some_and(|month| month.len() <= 2))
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
