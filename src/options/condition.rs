//! A condition of `--where`.

use std::cmp::Ordering;

use crate::Result;
use crate::base::error::refuse;

/// Longer spellings come first, so that `<=` is not read as `<`.
const OPERATORS: [(&str, &[Ordering]); 7] = {
    use Ordering::{Equal, Greater, Less};
    [
        ("==", &[Equal]),
        ("!=", &[Less, Greater]),
        ("<=", &[Less, Equal]),
        (">=", &[Equal, Greater]),
        ("<", &[Less]),
        (">", &[Greater]),
        ("=", &[Equal]),
    ]
};

pub struct Condition<'a> {
    pub typed: &'a str,
    pub name: &'a str,
    pub value: &'a str,
    accepted: &'static [Ordering],
}

impl<'a> Condition<'a> {
    pub fn new(typed: &'a str) -> Result<Self> {
        let found = OPERATORS
            .iter()
            .filter_map(|operator| Some((typed.find(operator.0)?, operator)));
        let parts = found
            .min_by_key(|(at, _)| *at)
            .map(|(at, &(operator, accepted))| Self {
                typed,
                name: unquoted(&typed[..at]),
                value: unquoted(&typed[at + operator.len()..]),
                accepted,
            });
        match parts {
            Some(condition) if !condition.name.is_empty() && !condition.value.is_empty() => {
                Ok(condition)
            }
            _ => refuse!(
                Usage,
                "[--where] takes a name, one of == != < <= > >=, and a value, such as 'phase == grasp', and \
                 was given {typed:?}. In a shell, put it in quotes"
            ),
        }
    }

    /// Whether it is `==` or `!=`.
    pub fn tests_equality(&self) -> bool {
        self.accepts(Ordering::Less) == self.accepts(Ordering::Greater)
    }

    /// Whether a column that is read as numbers could not answer it. That goes for a date, for an id
    /// that is too long for an f64, and for a version such as 1.10.
    pub fn needs_labels(&self) -> bool {
        let is_exact = |number: f64| number.fract() == 0.0 && number.abs() < 2f64.powi(53);
        let is_long = self
            .value
            .parse::<i128>()
            .is_ok_and(|integer| !is_exact(integer as f64));
        let is_version = self.accepted == [Ordering::Equal]
            && self.value.parse().is_ok_and(|number| !is_exact(number));
        is_long || is_version || iso_time(self.value).is_some()
    }

    pub fn accepts(&self, ordering: Ordering) -> bool {
        self.accepted.contains(&ordering)
    }

    pub fn number(&self) -> Result<f64> {
        match number_in(self.value) {
            Some(number) => Ok(number),
            None => refuse!(
                Input,
                "[--where] compares the numbers of {} with {:?}, which is no number. For several conditions, repeat the option",
                self.name,
                self.value
            ),
        }
    }

    /// A gap meets no condition. A file may hold the number in single precision.
    pub fn accepts_number(&self, cell: f64, number: f64) -> bool {
        let is_rounded = number.fract() != 0.0 && cell == f64::from(number as f32);
        let cell = if is_rounded { number } else { cell };
        cell.partial_cmp(&number)
            .is_some_and(|accepted| self.accepts(accepted))
    }
}

/// Text that starts with a date as year-month-day, in a spelling that sorts by time.
pub fn iso_time(text: &str) -> Option<String> {
    let (date, time) = chrono::NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
    text.get(..4)?.parse::<u16>().ok()?;
    Some(format!("{date}{}", time.replacen('T', " ", 1)))
}

/// Flags count as 1 and 0, however they are spelled.
pub fn number_in(text: &str) -> Option<f64> {
    match text.trim().to_lowercase().as_str() {
        "true" => Some(1.0),
        "false" => Some(0.0),
        other => other.parse().ok().filter(|number: &f64| !number.is_nan()),
    }
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(text)
}
