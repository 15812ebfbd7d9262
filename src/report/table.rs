//! Aligned columns for a terminal.

use std::fmt::{self, Write};

use crate::base::words::printable;

pub struct Table {
    /// Whether each column holds numbers, which line up on the right.
    numeric: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A heading that starts with `>` is over numbers.
    pub fn new<S: AsRef<str>>(headings: impl IntoIterator<Item = S>) -> Self {
        let heading = |text: S| match text.as_ref().strip_prefix('>') {
            Some(name) => (true, printable(name)),
            None => (false, printable(text.as_ref())),
        };
        let (numeric, names) = headings.into_iter().map(heading).unzip();
        Self {
            numeric,
            rows: vec![names],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let shown = cells.into_iter().map(|cell| printable(&cell));
        self.rows.push(shown.collect());
    }

    fn width(&self, column: usize) -> usize {
        let cells = self.rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let columns = 0..self.numeric.len();
        let widths: Vec<usize> = columns.map(|column| self.width(column)).collect();
        let has_text = |row: &&Vec<String>| row.iter().any(|cell| !cell.is_empty());
        for row in self.rows.iter().filter(has_text) {
            let mut line = String::new();
            for ((cell, &width), &numeric) in row.iter().zip(&widths).zip(&self.numeric) {
                if numeric {
                    write!(line, "{cell:>width$}  ")?;
                } else {
                    write!(line, "{cell:width$}  ")?;
                }
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
