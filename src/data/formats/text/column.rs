//! Decides whether a column of text holds numbers or categories, and decodes it.

use std::collections::{HashMap, HashSet};

use super::cell::{self, Cell, Mark};
use crate::Result;
use crate::data::formats::array::Kind;
use crate::data::formats::context::{Context, Role};
use crate::data::formats::entry::Content;
use crate::data::formats::levels::{Dictionary, MAX_LEVELS};
use crate::data::formats::spool::Spooled;

/// How much of a cell a message quotes.
const QUOTED_CHARACTERS: usize = 60;
/// From sixteen digits on, two labels may round to one f64.
const LOSSY_MAGNITUDE: f64 = 1e15;
/// Distinct numbers are counted only to see whether they outnumber the few stray words in a
/// column of measurements.
const COUNTED_NUMBERS: usize = 64;

/// A cell and its line, to quote in a message.
type Example = Option<(u64, String)>;

#[derive(Default)]
pub struct Survey {
    numbers: usize,
    words: usize,
    dates: usize,
    formatted: usize,
    fractional: bool,
    /// Sixteen digits or more, or leading zeros: labels that f64 cannot tell apart.
    lossy: bool,
    first_word: Example,
    point: MarkUse,
    comma: MarkUse,
    /// Each word in lower case, and its first spelling.
    spellings: HashMap<String, String>,
    respelled: Option<String>,
    distinct_numbers: HashSet<u64>,
}

#[derive(Default)]
struct MarkUse {
    first: Example,
    surely_decimal: bool,
}

impl Survey {
    pub fn see(&mut self, line: u64, text: &str) {
        let example = || (line, text.chars().take(QUOTED_CHARACTERS).collect());
        match cell::parse(text) {
            Cell::Gap => {}
            Cell::Number {
                value,
                whole,
                mark,
                ambiguous,
            } => {
                self.numbers += 1;
                self.fractional |= !whole;
                let zero_padded = whole && text.len() > 1 && text.starts_with('0');
                self.lossy |= value.abs() >= LOSSY_MAGNITUDE || zero_padded;
                if self.distinct_numbers.len() < COUNTED_NUMBERS {
                    self.distinct_numbers.insert(value.to_bits());
                }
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
                self.words += 1;
                self.dates += usize::from(cell::is_date(text));
                self.formatted += usize::from(cell::is_formatted_number(text));
                self.first_word.get_or_insert_with(example);
                self.see_spelling(line, text);
            }
        }
    }

    fn see_spelling(&mut self, line: u64, text: &str) {
        if self.spellings.len() >= MAX_LEVELS {
            return;
        }
        let first = self
            .spellings
            .entry(text.to_lowercase())
            .or_insert_with(|| text.to_owned());
        if first != text && self.respelled.is_none() {
            self.respelled = Some(format!(
                "line {line} has {text:?} where earlier lines have {first:?}"
            ));
        }
    }

    pub fn proves_decimal_commas(&self) -> bool {
        self.words == 0 && self.comma.surely_decimal
    }

    /// How to decode the column, or why it cannot be. `decimal_commas` is what the whole file
    /// shows.
    pub fn decoder(
        self,
        name: &str,
        rows: usize,
        decimal_commas: bool,
        context: &Context,
    ) -> Result<Decoder, Content> {
        if self.numbers + self.words == 0 && rows > 0 {
            return Err(Content::Skipped("it is empty".into()));
        }
        let role = context.roles.role(name);
        Ok(Decoder {
            kind: self.number_kind(role, decimal_commas)?,
            dictionary: role.dictionary(),
            stored: context.spool.array(1),
        })
    }

    /// None if the column is to be read as text.
    fn number_kind(&self, role: Role, decimal_commas: bool) -> Result<Option<Kind>, Content> {
        let needs_text = self.words > 0 || self.lossy;
        let is_labels = match role {
            // Agents 1.1 and 1.10 are two agents.
            Role::AgentIds => needs_text || self.fractional,
            Role::EpisodeIds | Role::Category => needs_text,
            Role::Action | Role::Unknown => false,
        };
        if is_labels {
            return Ok(None);
        }
        if self.words > 0 {
            self.check_category()?;
            return Ok(None);
        }
        self.check_marks(decimal_commas)?;
        let kind = if self.fractional {
            Kind::Real
        } else {
            Kind::Integer
        };
        Ok(Some(kind))
    }

    /// Whether the words look like slips or formatting in a column of numbers.
    fn is_mostly_numbers(&self) -> bool {
        let more_numbers = self.numbers >= self.words;
        let more_distinct_numbers = self.distinct_numbers.len() > self.spellings.len();
        let mostly_formatted = 2 * self.formatted > self.words;
        more_numbers || more_distinct_numbers || mostly_formatted
    }

    fn check_category(&self) -> Result<(), Content> {
        const OR_CATEGORY: &str = "or name the column with --categorical if its values are labels";
        let (line, word) = self.first_word.clone().unwrap_or_default();
        if self.dates == self.words && self.numbers == 0 {
            Err(Content::Skipped("dates or times".into()))
        } else if cell::is_list(&word) {
            Err(Content::Faulty(format!(
                "line {line} has the list {word:?}. Give each number its own column, {OR_CATEGORY}"
            )))
        } else if self.is_mostly_numbers() {
            Err(Content::Faulty(format!(
                "line {line} has {word:?}, which is not a plain number. Mend it, {OR_CATEGORY}"
            )))
        } else if let Some(clash) = &self.respelled {
            Err(Content::Faulty(format!(
                "{clash}. Spell them alike, {OR_CATEGORY} that differ by case"
            )))
        } else {
            Ok(())
        }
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
        Err(Content::Faulty(format!(
            "{why}. Save the numbers with one decimal mark and no thousands separator"
        )))
    }
}

pub struct Decoder {
    /// None for text.
    kind: Option<Kind>,
    dictionary: Dictionary,
    stored: Spooled,
}

impl Decoder {
    pub fn push(&mut self, text: &str) -> Result<()> {
        let value = match (cell::parse(text), &self.kind) {
            (Cell::Gap, _) | (Cell::Word, Some(_)) => f64::NAN,
            (Cell::Number { value, .. }, Some(_)) => value,
            (_, None) => self.dictionary.code(Some(text)),
        };
        self.stored.push(&[value])
    }

    pub fn finish(self) -> Result<Content> {
        let kind = match self.kind {
            Some(numbers) => Ok(numbers),
            None => self.dictionary.kind(),
        };
        match kind {
            Ok(kind) => self.stored.finish(kind).map(Content::Array),
            Err(why) => Ok(Content::Faulty(why)),
        }
    }
}
