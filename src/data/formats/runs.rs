//! Run-length encodes values that stay the same or count upwards, as ids and flags do.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::array::{Array, ArrayShape, SCAN_VALUES};
use crate::Result;
use crate::base::ranges::{overlaps, ranges};

#[derive(Clone, Serialize, Deserialize)]
pub struct Runs {
    shape: ArrayShape,
    /// Where each run begins among the values in row-major order, followed by their number.
    starts: Vec<usize>,
    firsts: Vec<f64>,
    rising: Vec<bool>,
}

impl Runs {
    /// Copies some rows of `array`, bit for bit.
    pub fn of(array: &dyn Array, rows: Range<usize>) -> Result<Self> {
        let shape = array.shape();
        let mut runs = Self {
            shape: ArrayShape {
                rows: rows.len(),
                ..shape.clone()
            },
            starts: vec![0],
            firsts: Vec::new(),
            rising: Vec::new(),
        };
        let mut values = Vec::new();
        let at_once = SCAN_VALUES
            .div_ceil(shape.width)
            .next_multiple_of(shape.chunk_rows);
        for part in ranges(rows.len(), at_once) {
            values.clear();
            array.read(rows.start + part.start..rows.start + part.end, &mut values)?;
            values.iter().for_each(|&value| runs.push(value));
        }
        Ok(runs)
    }

    fn value(&self, run: usize, place: usize) -> f64 {
        match place {
            1.. if self.rising[run] => self.firsts[run] + place as f64,
            _ => self.firsts[run],
        }
    }

    fn push(&mut self, value: f64) {
        let end = self.starts[self.firsts.len()];
        if let Some(run) = self.firsts.len().checked_sub(1) {
            let length = end - self.starts[run];
            if length == 1 {
                self.rising[run] = value > self.firsts[run];
            }
            if self.value(run, length).to_bits() == value.to_bits() {
                self.starts[run + 1] += 1;
                return;
            }
        }
        self.starts.push(end + 1);
        self.firsts.push(value);
        self.rising.push(false);
    }
}

impl Array for Runs {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let width = self.shape.width;
        for (run, places) in overlaps(&self.starts, rows.start * width..rows.end * width) {
            out.extend(places.map(|place| self.value(run, place)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::base::random::stream;
    use crate::data::formats::array::{Kind, read_all};
    use crate::data::formats::memory::held;

    #[test]
    fn runs_give_back_every_bit() {
        let special = [
            0.0,
            -0.0,
            0.1,
            2f64.powi(53),
            f64::INFINITY,
            f64::NAN,
            -f64::NAN,
        ];
        for seed in 0..40 {
            let mut random = stream(seed, &[]);
            let mut last = 0.0;
            let mut next = |_| {
                last = match random.random_range(0..3) {
                    0 => last,
                    1 => last + 1.0,
                    _ => special[random.random_range(0..special.len())],
                };
                last
            };
            let values: Vec<f64> = (0..200).map(&mut next).collect();
            let runs = Runs::of(held(values.clone(), 2, Kind::Real).as_ref(), 3..90).unwrap();
            let bits = |values: &[f64]| Vec::from_iter(values.iter().map(|value| value.to_bits()));
            assert_eq!(bits(&read_all(&runs).unwrap()), bits(&values[6..180]));
        }
    }
}
