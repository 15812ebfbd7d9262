//! Concatenates arrays without copying them: the episodes of one file, or the shards of one log.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::array::{Array, ArrayShape, Kind, Shared};
use crate::Result;
use crate::base::message::Message;
use crate::base::ranges::overlaps;

/// Some rows of an array.
pub struct Piece {
    pub array: Shared,
    pub rows: Range<usize>,
}

pub struct Stack {
    shape: ArrayShape,
    pub pieces: Vec<Piece>,
    /// The first row of each piece, followed by the total number of rows.
    pub starts: Vec<usize>,
}

/// Returns where pieces of these lengths start when they are concatenated, and then their total.
pub fn starts_of(lengths: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut starts = vec![0];
    for length in lengths {
        starts.push(starts[starts.len() - 1] + length);
    }
    starts
}

/// Joins `pieces`, or says how they disagree. Text comes out with its levels sorted.
pub fn stack(pieces: Vec<Piece>) -> Result<Shared, Message> {
    let starts = starts_of(pieces.iter().map(|piece| piece.rows.len()));
    let shape = ArrayShape {
        rows: starts[pieces.len()],
        ..common_shape(&pieces)?
    };
    Ok(Arc::new(Stack {
        shape,
        pieces,
        starts,
    }))
}

/// Finds a width and kind that fit every piece. Empty pieces are ignored.
fn common_shape(pieces: &[Piece]) -> Result<ArrayShape, Message> {
    let shapes = || {
        pieces
            .iter()
            .filter(|piece| !piece.rows.is_empty())
            .map(|piece| piece.array.shape())
    };
    let first = shapes().next().unwrap_or(pieces[0].array.shape());
    let mut levels = BTreeSet::new();
    // Many pieces may be cut from one array.
    let mut merged = HashSet::new();
    for shape in shapes() {
        if shape.width != first.width {
            return Err(message!(
                "it has {} columns in one place and {} in another",
                first.width,
                shape.width
            ));
        }
        match (&first.kind, &shape.kind) {
            (Kind::Text(_), Kind::Text(more)) if merged.contains(&Arc::as_ptr(more)) => {}
            (Kind::Text(_), Kind::Text(more)) => {
                merged.insert(Arc::as_ptr(more));
                levels.extend(more.iter());
            }
            (Kind::Text(_), _) | (_, Kind::Text(_)) => {
                return Err("it holds text in one place and numbers in another".into());
            }
            _ => {}
        }
    }
    let kind = match first.kind {
        Kind::Text(_) => Kind::Text(levels.into_iter().cloned().collect()),
        _ if shapes().any(|shape| shape.kind == Kind::Real) => Kind::Real,
        _ => first.kind.clone(),
    };
    Ok(ArrayShape { kind, ..*first })
}

impl Array for Stack {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        for (index, wanted) in overlaps(&self.starts, rows) {
            if wanted.is_empty() {
                continue;
            }
            let Piece { array, rows } = &self.pieces[index];
            let filled = out.len();
            array.read(rows.start + wanted.start..rows.start + wanted.end, out)?;
            // Each piece numbers its levels in its own way.
            if let (Kind::Text(levels), Kind::Text(all)) = (&array.shape().kind, &self.shape.kind) {
                for code in out[filled..].iter_mut().filter(|code| !code.is_nan()) {
                    let text = &levels[*code as usize];
                    *code = all.partition_point(|level| level < text) as f64;
                }
            }
        }
        Ok(())
    }
}
