//! Whitens the terms, finds their rank, and turns "these weights are zero" into linear constraints
//! on the whitened weights.
//!
//! With u the standardised terms, z = Wᵀu has identity second moments, and weights w on z are the
//! weights β = W·w on u.

use crate::base::linalg::{Matrix, Vector, beside, damped_inverse_factor, eigen, inverse_factor};
use crate::compute::{Affine, Moments, Table};
use crate::data::Block;

/// A direction counts as absent below this share of the largest eigenvalue, which is 1e-6 in
/// singular values.
const RANK_TOLERANCE: f64 = 1e-12;
/// A quantity that is this much smaller than the rank tolerance is rounding error.
const NEGLIGIBLE: f64 = 1e-3;
/// A term leads a direction if it carries this share of what the largest does.
const LEADING_SHARE: f64 = 0.1;

pub struct Design {
    pub intercept: bool,
    pub centre: Vec<f64>,
    /// Each term's root mean square about its centre, which is 0 for a term that never leaves it.
    pub scale: Vec<f64>,
    /// E[uuᵀ].
    pub correlation: Matrix,
    /// W, as terms × rank.
    pub whitening: Matrix,
    /// Which terms are exactly collinear with others.
    pub collinear: Vec<bool>,
    /// (R − τI)⁻¹ for the correlation R and the rank threshold τ, if any term is entangled.
    resolvent: Option<Matrix>,
}

/// The directions that zeroing some terms gives up.
struct Lost {
    /// Terms that each cost a rank.
    plain: Vec<usize>,
    collinear: Vec<usize>,
    /// The combinations of the entangled terms that cost a rank, as columns.
    combinations: Matrix,
}

impl Design {
    /// The terms are the first `terms` columns of `moments`.
    pub fn new(moments: &Moments, terms: usize, intercept: bool) -> Self {
        let (second, extents) = moments.second(intercept);
        let norms: Vec<f64> = (0..terms).map(|term| second[(term, term)].sqrt()).collect();
        let correlation = Matrix::from_fn(terms, terms, |i, j| {
            let norm = norms[i] * norms[j];
            if norm > 0.0 {
                second[(i, j)] / norm
            } else {
                0.0
            }
        });
        let mut design = Self {
            intercept,
            centre: if intercept {
                moments.mean[..terms].to_vec()
            } else {
                vec![0.0; terms]
            },
            scale: norms
                .iter()
                .zip(extents)
                .map(|(norm, extent)| norm * extent)
                .collect(),
            correlation,
            whitening: Matrix::zeros(terms, 0),
            collinear: vec![false; terms],
            resolvent: None,
        };
        let live: Vec<usize> = (0..terms).filter(|&term| norms[term] > 0.0).collect();
        if !live.is_empty() {
            design.whiten(&live);
        }
        design
    }

    /// The standardised terms u of an encoded block, as the diagnostics take them.
    pub fn standardised(&self, block: &Block) -> Table {
        standardised(block, &self.centre, &self.scale)
    }

    fn whiten(&mut self, live: &[usize]) {
        let terms = self.centre.len();
        let among_all_terms = |matrix: &Matrix| {
            let mut rows = Matrix::zeros(terms, matrix.ncols());
            for (row, &term) in live.iter().enumerate() {
                rows.set_row(term, &matrix.row(row));
            }
            rows
        };
        let among_live = self.correlation.select_rows(live).select_columns(live);
        // tr R · tr R⁻¹ bounds the condition number, and usually settles the rank without
        // eigenvalues.
        let has_full_rank =
            |inverse: &Matrix| inverse.norm_squared() * (live.len() as f64) < 0.5 / RANK_TOLERANCE;
        if let Some(inverse) = inverse_factor(&among_live).filter(has_full_rank) {
            self.whitening = among_all_terms(&inverse.transpose());
        } else {
            let (values, vectors) = eigen(among_live);
            self.truncate(&values, &among_all_terms(&vectors));
        }
    }

    fn truncate(&mut self, values: &Vector, vectors: &Matrix) {
        let threshold = RANK_TOLERANCE * values.max();
        let (kept, absent): (Vec<usize>, Vec<usize>) =
            (0..values.len()).partition(|&index| values[index] > threshold);
        let scaled = |factor: &dyn Fn(f64) -> f64| {
            vectors.map_with_location(|_, column, entry| entry * factor(values[column]))
        };
        let whitening = scaled(&|value| value.max(threshold).sqrt().recip());
        self.whitening = whitening.select_columns(&kept);
        let dependences = vectors.select_columns(&absent);
        let shares = dependences.row_iter().map(|row| row.norm_squared());
        self.collinear = shares
            .map(|share| share > NEGLIGIBLE * RANK_TOLERANCE)
            .collect();
        if absent.is_empty() {
            return;
        }
        // An absent direction stays clearly below zero, so that its inverse is finite.
        let shifted = |value: f64| {
            if value > threshold {
                value - threshold
            } else {
                (value - threshold).min(-NEGLIGIBLE * threshold)
            }
        };
        self.resolvent = Some(scaled(&|value| shifted(value).recip()) * vectors.transpose());
    }

    pub fn rank(&self) -> usize {
        self.whitening.ncols()
    }

    /// Columns of a whitened row: z, and then 1 if there is an intercept.
    pub fn width(&self) -> usize {
        self.rank() + usize::from(self.intercept)
    }

    pub fn is_live(&self, term: usize) -> bool {
        self.scale[term] > 0.0
    }

    /// By the inertia of a Schur complement, the rank that entangled terms lose is the number of
    /// positive eigenvalues in the resolvent's block.
    fn lost(&self, zeroed: &[usize]) -> Lost {
        let live = zeroed.iter().filter(|&&term| self.is_live(term));
        let (collinear, plain): (Vec<usize>, Vec<usize>) =
            live.partition(|&&term| self.collinear[term]);
        let combinations = match &self.resolvent {
            Some(resolvent) if !collinear.is_empty() => {
                let block = resolvent.select_rows(&collinear).select_columns(&collinear);
                let (values, vectors) = eigen(block);
                let positive: Vec<usize> = (0..values.len()).filter(|&i| values[i] > 0.0).collect();
                vectors.select_columns(&positive)
            }
            _ => Matrix::zeros(0, 0),
        };
        Lost {
            plain,
            collinear,
            combinations,
        }
    }

    pub fn rank_lost(&self, zeroed: &[usize]) -> usize {
        let lost = self.lost(zeroed);
        lost.plain.len() + lost.combinations.ncols()
    }

    /// Independent columns c such that the remaining terms span exactly the w with cᵀw = 0.
    pub fn normals(&self, zeroed: &[usize]) -> Matrix {
        let lost = self.lost(zeroed);
        let normals_of = |terms: &[usize]| {
            Matrix::from_fn(self.rank(), terms.len(), |i, j| {
                self.whitening[(terms[j], i)]
            })
        };
        let plain = normals_of(&lost.plain);
        if lost.combinations.ncols() == 0 {
            return plain;
        }
        beside(&[&plain, &(normals_of(&lost.collinear) * lost.combinations)])
    }

    /// W, acting on the terms less their centres.
    pub fn raw_whitening(&self) -> Matrix {
        self.whitening.map_with_location(|term, _, value| {
            if self.is_live(term) {
                value / self.scale[term]
            } else {
                0.0
            }
        })
    }

    /// The map from terms to whitened rows.
    pub fn affine(&self) -> Affine {
        self.affine_with(&[], &Matrix::zeros(self.centre.len(), 0))
    }

    /// The map from the terms and some further columns, which have these `centres`, to whitened
    /// rows followed by the combinations `extra` of all the columns.
    pub fn affine_with(&self, centres: &[f64], extra: &Matrix) -> Affine {
        let centre = [&self.centre, centres].concat();
        let whitening = self.raw_whitening().resize(centre.len(), self.width(), 0.0);
        let mut offset = vec![0.0; self.width() + extra.ncols()];
        if self.intercept {
            offset[self.rank()] = 1.0;
        }
        Affine::new(centre, &beside(&[&whitening, extra]), &offset)
    }

    /// Turns weights on whitened rows (width × outputs) into outputs × (terms, intercept), in the
    /// log's units.
    pub fn raw_weights(&self, whitened: &Matrix) -> Matrix {
        let slopes = (self.raw_whitening() * whitened.rows(0, self.rank())).transpose();
        let constants = Matrix::from_fn(slopes.nrows(), 1, |output, _| {
            if self.intercept {
                whitened[(self.rank(), output)]
            } else {
                0.0
            }
        });
        let centre = Matrix::from_column_slice(self.centre.len(), 1, &self.centre);
        beside(&[&slopes, &(constants - &slopes * centre)])
    }

    /// As [`Self::raw_weights`], for one output whose weights a subset can express. Those of the
    /// `zeroed` terms are exactly zero, even if others are combinations of them.
    pub fn raw_weights_without(&self, zeroed: &[usize], whitened: &[f64]) -> Vec<f64> {
        let terms = self.centre.len();
        let mut standardised =
            &self.whitening * Vector::from_column_slice(&whitened[..self.rank()]);
        let kept: Vec<usize> = (0..terms)
            .filter(|&term| self.is_live(term) && !zeroed.contains(&term))
            .collect();
        if zeroed.iter().any(|&term| self.collinear[term]) && !kept.is_empty() {
            let across = self.correlation.select_rows(&kept);
            if let Some(inverse) =
                damped_inverse_factor(&across.select_columns(&kept), RANK_TOLERANCE)
            {
                let moved = inverse.tr_mul(&(&inverse * (across * &standardised)));
                kept.iter()
                    .zip(&moved)
                    .for_each(|(&term, &weight)| standardised[term] = weight);
            }
        }
        let mut raw = vec![0.0; terms + 1];
        raw[terms] = whitened.get(self.rank()).copied().unwrap_or(0.0);
        for term in kept {
            raw[term] = standardised[term] / self.scale[term];
            raw[terms] -= raw[term] * self.centre[term];
        }
        raw
    }

    /// The terms that carry most of a direction (rank × outputs).
    pub fn leading_terms(&self, direction: &Matrix) -> Vec<usize> {
        let on_terms = &self.whitening * direction;
        let sizes: Vec<f64> = on_terms.row_iter().map(|row| row.norm()).collect();
        let most = sizes.iter().copied().fold(0.0, f64::max);
        (0..sizes.len())
            .filter(|&term| sizes[term] > LEADING_SHARE * most)
            .collect()
    }
}

/// Centres and scales a block's terms. One with a scale of 0 becomes 0.
pub fn standardised(block: &Block, centre: &[f64], scale: &[f64]) -> Table {
    let inverse = |&scale: &f64| if scale > 0.0 { 1.0 / scale } else { 0.0 };
    let factors: Vec<f64> = scale.iter().map(inverse).collect();
    Table::standardised(block.rows(), &block.features.values, centre, &factors)
}
