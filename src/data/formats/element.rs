//! Decodes numbers and fixed-length text from their bytes.

use super::array::Kind;
use super::entry::{Content, NOT_NUMBERS};

/// Longer strings are not labels, and a damaged header may declare any length.
const MAX_TEXT_BYTES: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Real,
    Signed,
    Unsigned,
    /// UTF-8, padded with zeros.
    Text,
    /// UTF-32, padded with zeros.
    WideText,
}

/// How one value is stored.
#[derive(Clone, Copy)]
pub struct Element {
    pub class: Class,
    pub bytes: usize,
    pub is_big_endian: bool,
}

impl Element {
    pub const BYTE: Self = Self::native(Class::Unsigned, 1);
    pub const SINGLE: Self = Self::native(Class::Real, 4);

    pub const fn native(class: Class, bytes: usize) -> Self {
        Self {
            class,
            bytes,
            is_big_endian: cfg!(target_endian = "big"),
        }
    }

    pub fn kind(self) -> Result<Kind, Content> {
        match (self.class, self.bytes) {
            (Class::Real, 2 | 4 | 8) => Ok(Kind::Real),
            (Class::Signed | Class::Unsigned, 1 | 2 | 4 | 8) => Ok(Kind::Integer),
            (Class::Text | Class::WideText, 1..=MAX_TEXT_BYTES) => Ok(Kind::text()),
            (Class::Real, _) => Err(Content::Faulty(
                "its numbers are wider than 64 bits; save them as float64".into(),
            )),
            _ => Err(Content::Skipped(NOT_NUMBERS.into())),
        }
    }

    fn bits(self, bytes: &[u8]) -> u64 {
        let append = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        if self.is_big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rev().fold(0, append)
        }
    }

    pub fn integer(self, bytes: &[u8]) -> i128 {
        let unused = u64::BITS - 8 * bytes.len() as u32;
        match self.class {
            Class::Signed => i128::from((self.bits(bytes) << unused) as i64 >> unused),
            _ => i128::from(self.bits(bytes)),
        }
    }

    /// Appends the numbers that lie end to end in `bytes`.
    pub fn widen(self, bytes: &[u8], out: &mut Vec<f64>) {
        let each = bytes.chunks_exact(self.bytes);
        match (self.class, self.bytes) {
            (Class::Real, 2) => {
                out.extend(each.map(|value| half::f16::from_bits(self.bits(value) as u16).to_f64()))
            }
            (Class::Real, 4) => {
                let singles = bytes.as_chunks::<4>().0.iter();
                out.extend(singles.map(|value| f64::from(f32::from_bits(self.bits(value) as u32))))
            }
            (Class::Real, _) => {
                let doubles = bytes.as_chunks::<8>().0.iter();
                out.extend(doubles.map(|value| f64::from_bits(self.bits(value))))
            }
            _ => out.extend(each.map(|value| self.integer(value) as f64)),
        }
    }

    pub fn text(self, bytes: &[u8]) -> String {
        let character = |code: &[u8]| char::from_u32(self.bits(code) as u32);
        let padded: String = match self.class {
            Class::WideText => bytes.chunks_exact(4).filter_map(character).collect(),
            _ => String::from_utf8_lossy(bytes).into_owned(),
        };
        padded.trim_end_matches('\0').to_owned()
    }
}
