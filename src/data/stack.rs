//! Arrays laid end to end: the episodes of one file, or the shards of one log.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::array::{Array, Kind, Shape, Shared};
use crate::Result;
use crate::base::ranges::overlaps;

/// Some rows of an array.
pub struct Piece {
    pub array: Shared,
    pub rows: Range<usize>,
}

struct Stack {
    shape: Shape,
    pieces: Vec<Piece>,
    starts: Vec<usize>,
}

/// Joins `pieces`, or says how they disagree. Text comes out with its levels sorted.
pub fn stack(pieces: Vec<Piece>) -> Result<Shared, String> {
    let shapes = || {
        pieces
            .iter()
            .filter(|piece| !piece.rows.is_empty())
            .map(|piece| piece.array.shape())
    };
    let first = shapes().next().unwrap_or(pieces[0].array.shape());
    let mut levels = BTreeSet::new();
    for shape in shapes() {
        if shape.width != first.width {
            return Err(format!(
                "it has {} columns in one place and {} in another",
                first.width, shape.width
            ));
        }
        match (&first.kind, &shape.kind) {
            (Kind::Text(_), Kind::Text(more)) => levels.extend(more.iter()),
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
    let mut starts = vec![0];
    for piece in &pieces {
        starts.push(starts[starts.len() - 1] + piece.rows.len());
    }
    let shape = Shape {
        rows: starts[pieces.len()],
        kind,
        ..*first
    };
    Ok(Arc::new(Stack {
        shape,
        pieces,
        starts,
    }))
}

impl Array for Stack {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        for (index, wanted) in overlaps(&self.starts, rows).filter(|(_, wanted)| !wanted.is_empty())
        {
            let Piece { array, rows } = &self.pieces[index];
            let filled = out.len();
            array.read(rows.start + wanted.start..rows.start + wanted.end, out)?;
            if let (Kind::Text(own), Kind::Text(all)) = (&array.shape().kind, &self.shape.kind) {
                for code in out[filled..].iter_mut().filter(|code| !code.is_nan()) {
                    *code = all.partition_point(|level| *level < own[*code as usize]) as f64;
                }
            }
        }
        Ok(())
    }
}
