//! Infers the type of a text table's column: integers, real numbers or categories.

use std::collections::{BTreeMap, HashMap};

use super::cell::{self, Cell, Mark};
use crate::base::message::Message;
use crate::data::formats::array::Kind;
use crate::data::formats::context::Role;
use crate::data::formats::entry::{Content, DATES, EMPTY};
use crate::data::formats::levels::MAX_LEVELS;

const OR_CATEGORY: &str = "or name the column with [--categorical] if its values are labels";

/// A message quotes at most this much of a cell.
const QUOTED_CHARACTERS: usize = 60;
/// From sixteen digits on, two labels may round to one f64.
const LOSSY_MAGNITUDE: f64 = 1e15;
/// Distinct numbers are counted only to see whether they outnumber the few stray words in a
/// column of measurements.
const COUNTED_NUMBERS: usize = 64;

/// A cell and its line, to quote in a message.
type Example = Option<(u64, String)>;

/// What has been seen of one column. Each block gathers its own, and they are merged in order.
#[derive(Default)]
pub struct ColumnProfile {
    numbers: usize,
    words: usize,
    dates: usize,
    formatted: usize,
    fractional: bool,
    /// Whether a number has sixteen digits or more, so that an f64 may round it.
    has_long: bool,
    has_leading_zeros: bool,
    first_word: Example,
    point: MarkUse,
    comma: MarkUse,
    /// Each distinct word, and its first line.
    spellings: HashMap<String, u64>,
    distinct_numbers: Vec<f64>,
}

#[derive(Default)]
struct MarkUse {
    first: Example,
    surely_decimal: bool,
}

impl MarkUse {
    fn merge(&mut self, later: Self) {
        self.first = self.first.take().or(later.first);
        self.surely_decimal |= later.surely_decimal;
    }
}

impl ColumnProfile {
    /// This is the fast path for most cells of a column of measurements, where one more number
    /// cannot change the inferred type.
    #[inline]
    pub fn see_usual(&mut self, text: &str) -> Option<f64> {
        if !self.point.surely_decimal || self.distinct_numbers.len() < COUNTED_NUMBERS {
            return None;
        }
        let value: f64 = fast_float2::parse(text).ok()?;
        let is_usual = value.abs() < LOSSY_MAGNITUDE;
        self.numbers += usize::from(is_usual);
        is_usual.then_some(value)
    }

    pub fn see(&mut self, line: u64, text: &str, cell: &Cell) {
        let example = || (line, text.chars().take(QUOTED_CHARACTERS).collect());
        match *cell {
            Cell::Gap => {}
            Cell::Number {
                value,
                whole,
                mark,
                ambiguous,
            } => {
                self.numbers += 1;
                self.fractional |= !whole;
                self.has_leading_zeros |= whole && text.len() > 1 && text.starts_with('0');
                self.has_long |= value.abs() >= LOSSY_MAGNITUDE && value.is_finite();
                self.see_number(value);
                if let Some(mark) = mark {
                    let uses = match mark {
                        Mark::Comma => &mut self.comma,
                        Mark::Point => &mut self.point,
                    };
                    uses.first.get_or_insert_with(example);
                    uses.surely_decimal |= !ambiguous;
                }
            }
            Cell::Word => {
                // One word that is not a date shows that the column is not dates, so the parsing
                // stops there.
                self.dates += usize::from(self.dates == self.words && cell::is_date(text));
                self.words += 1;
                self.formatted += usize::from(cell::is_formatted_number(text));
                self.first_word.get_or_insert_with(example);
                self.see_spelling(line, text);
            }
        }
    }

    fn see_number(&mut self, value: f64) {
        let known = &mut self.distinct_numbers;
        if known.len() < COUNTED_NUMBERS && !known.contains(&value) {
            known.push(value);
        }
    }

    fn see_spelling(&mut self, line: u64, text: &str) {
        if self.spellings.len() <= MAX_LEVELS && !self.spellings.contains_key(text) {
            self.spellings.insert(text.to_owned(), line);
        }
    }

    /// Adds what later lines showed.
    pub fn merge(&mut self, later: Self) {
        self.numbers += later.numbers;
        self.words += later.words;
        self.dates += later.dates;
        self.formatted += later.formatted;
        self.fractional |= later.fractional;
        self.has_long |= later.has_long;
        self.has_leading_zeros |= later.has_leading_zeros;
        self.first_word = self.first_word.take().or(later.first_word);
        self.point.merge(later.point);
        self.comma.merge(later.comma);
        for value in later.distinct_numbers {
            self.see_number(value);
        }
        for (text, line) in later.spellings {
            self.see_spelling(line, &text);
        }
    }

    /// Describes the first word that differs from an earlier one only by case.
    fn respelled(&self) -> Option<String> {
        // Past the limit, only some of the words are known, and the column is refused anyway.
        let known = self
            .spellings
            .iter()
            .filter(|_| self.spellings.len() <= MAX_LEVELS);
        let by_line: BTreeMap<u64, &String> = known.map(|(text, &line)| (line, text)).collect();
        let mut firsts = HashMap::new();
        by_line.into_iter().find_map(|(line, text)| {
            let first = firsts.insert(text.to_lowercase(), text)?;
            Some(format!(
                "line {line} has {text:?} where earlier lines have {first:?}"
            ))
        })
    }

    pub fn proves_decimal_commas(&self) -> bool {
        self.words == 0 && self.comma.surely_decimal
    }

    /// Returns what the column holds, or why it cannot be used. `decimal_commas` is what the whole
    /// file shows.
    pub fn value_kind(
        &self,
        role: Role,
        rows: usize,
        decimal_commas: bool,
    ) -> Result<Kind, Content> {
        if self.numbers + self.words == 0 && rows > 0 {
            return Err(Content::Skipped(EMPTY.into()));
        }
        let needs_text = self.words > 0 || self.has_long || self.has_leading_zeros;
        let is_labels = match role {
            // Agents 1.1 and 1.10 are two agents.
            Role::AgentIds | Role::Condition => needs_text || self.fractional,
            Role::EpisodeIds | Role::Category => needs_text,
            Role::Alternatives => {
                self.check_spellings()?;
                needs_text
            }
            Role::Action => self.has_long && !self.fractional && self.words == 0,
            Role::PerAction | Role::Images | Role::Unknown => false,
        };
        if is_labels {
            return Ok(Kind::text());
        }
        if self.words > 0 {
            self.check_category()?;
            return Ok(Kind::text());
        }
        self.check_marks(decimal_commas)?;
        Ok(if self.fractional {
            Kind::Real
        } else {
            Kind::Integer
        })
    }

    /// Whether the words look like typos or formatting in a column of numbers.
    fn is_mostly_numbers(&self) -> bool {
        let more_numbers = self.numbers >= self.words;
        let more_distinct_numbers = self.distinct_numbers.len() > self.spellings.len();
        let mostly_formatted = 2 * self.formatted > self.words;
        more_numbers || more_distinct_numbers || mostly_formatted
    }

    fn check_category(&self) -> Result<(), Content> {
        let (line, word) = self.first_word.clone().unwrap_or_default();
        if self.dates == self.words && self.numbers == 0 {
            Err(Content::Skipped(DATES.into()))
        } else if cell::is_list(&word) {
            Err(Content::Faulty(message!(
                "line {line} has the list {word:?}. Give each number its own column, {}",
                Message::marked(OR_CATEGORY)
            )))
        } else if self.is_mostly_numbers() {
            Err(Content::Faulty(message!(
                "line {line} has {word:?}, which is not a plain number. Mend it, {}",
                Message::marked(OR_CATEGORY)
            )))
        } else {
            self.check_spellings()
        }
    }

    fn check_spellings(&self) -> Result<(), Content> {
        self.respelled().map_or(Ok(()), |clash| {
            Err(Content::Faulty(message!(
                "{clash}. Spell them alike, {} that differ by case",
                Message::marked(OR_CATEGORY)
            )))
        })
    }

    fn check_marks(&self, decimal_commas: bool) -> Result<(), Content> {
        let why = match (&self.point.first, &self.comma.first) {
            (Some((line, point)), Some((other, comma))) => {
                format!("line {line} has {point:?} but line {other} has {comma:?}")
            }
            (None, Some((line, text))) if !decimal_commas => {
                format!("in {text:?} on line {line}, the comma may mark decimals or thousands")
            }
            (Some((line, text)), None) if decimal_commas && !self.point.surely_decimal => {
                format!("in {text:?} on line {line}, the point may mark decimals or thousands")
            }
            _ => return Ok(()),
        };
        Err(Content::Faulty(message!(
            "{why}. Save the numbers with one decimal mark and no thousands separator"
        )))
    }
}
