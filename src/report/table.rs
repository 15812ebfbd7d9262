//! Aligned columns for a terminal.

use std::fmt;

use crate::base::words::printable;

pub struct Table {
    /// Whether each column holds numbers, which line up on the right.
    numeric: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A heading that starts with `>` is over numbers.
    pub fn new<S: AsRef<str>>(headings: impl IntoIterator<Item = S>) -> Self {
        let heading = |text: S| {
            (
                text.as_ref().starts_with('>'),
                printable(text.as_ref().strip_prefix('>').unwrap_or(text.as_ref())),
            )
        };
        let (numeric, names) = headings.into_iter().map(heading).unzip();
        Self {
            numeric,
            rows: vec![names],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows
            .push(cells.into_iter().map(|cell| printable(&cell)).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let width = |column: usize| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell| cell.chars().count())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.numeric.len()).map(width).collect();
        for row in self
            .rows
            .iter()
            .filter(|row| row.iter().any(|cell| !cell.is_empty()))
        {
            let cells = row.iter().zip(&widths).zip(&self.numeric);
            let padded = cells.map(|((cell, &width), &numeric)| {
                if numeric {
                    format!("{cell:>width$}")
                } else {
                    format!("{cell:width$}")
                }
            });
            writeln!(out, "{}", padded.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}
