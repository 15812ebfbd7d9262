//! The geometry of the terms: their rank, coordinates in which they are white, and what it means
//! in those coordinates to zero some of their weights.
//!
//! With u the standardised terms, z = Wᵀu has identity second moments, and weights w on z are the
//! weights β = W·w on u.

use crate::base::linalg::{Matrix, Vector, beside, inverse_factor};
use crate::compute::Moments;
use crate::compute::cpu::Affine;

/// A direction is absent below this share of the largest eigenvalue: 1e-6 in singular values.
const RANK_TOLERANCE: f64 = 1e-12;

pub struct Design {
    pub intercept: bool,
    pub centre: Vec<f64>,
    /// Root mean square about the centre; 0 for a term that never leaves it.
    pub scale: Vec<f64>,
    /// E[uuᵀ].
    pub correlation: Matrix,
    /// W, as terms × rank.
    pub whitening: Matrix,
    /// Which terms take part in an exact dependence.
    pub entangled: Vec<bool>,
    /// (R − τI)⁻¹ for the correlation R and the rank threshold τ, if any term is entangled.
    resolvent: Option<Matrix>,
}

impl Design {
    /// From the first `terms` columns of `moments`.
    pub fn new(moments: &Moments, terms: usize, intercept: bool) -> Self {
        let (second, extents) = moments.second(intercept);
        let norms: Vec<f64> = (0..terms).map(|term| second[(term, term)].sqrt()).collect();
        let live: Vec<usize> = (0..terms).filter(|&term| norms[term] > 0.0).collect();
        let correlation = Matrix::from_fn(terms, terms, |i, j| {
            if norms[i] * norms[j] > 0.0 {
                second[(i, j)] / (norms[i] * norms[j])
            } else {
                0.0
            }
        });
        let among_live = correlation.select_rows(&live).select_columns(&live);
        let spread = |matrix: &Matrix| {
            let mut rows = Matrix::zeros(terms, matrix.ncols());
            live.iter()
                .enumerate()
                .for_each(|(row, &term)| rows.set_row(term, &matrix.row(row)));
            rows
        };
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
            entangled: vec![false; terms],
            resolvent: None,
        };
        // tr R · tr R⁻¹ bounds the condition number, and usually settles the rank without eigenvalues.
        match inverse_factor(&among_live)
            .filter(|inverse| inverse.norm_squared() * (live.len() as f64) < 0.5 / RANK_TOLERANCE)
        {
            _ if live.is_empty() => {}
            Some(inverse) => design.whitening = spread(&inverse.transpose()),
            None => {
                let (values, vectors) = crate::base::linalg::eigen(among_live);
                design.truncate(&values, &spread(&vectors));
            }
        }
        design
    }

    fn truncate(&mut self, values: &Vector, vectors: &Matrix) {
        let threshold = RANK_TOLERANCE * values.max();
        let (kept, absent): (Vec<usize>, Vec<usize>) =
            (0..values.len()).partition(|&i| values[i] > threshold);
        let scaled = |factor: &dyn Fn(f64) -> f64| {
            vectors.map_with_location(|_, j, value| value * factor(values[j]))
        };
        self.whitening = scaled(&|value| value.max(threshold).sqrt().recip()).select_columns(&kept);
        self.entangled = vectors
            .select_columns(&absent)
            .row_iter()
            .map(|row| row.norm_squared() > 1e-3 * RANK_TOLERANCE)
            .collect();
        if !absent.is_empty() {
            let shifted = |value: f64| {
                if value > threshold {
                    value - threshold
                } else {
                    (value - threshold).min(-1e-3 * threshold)
                }
            };
            self.resolvent = Some(scaled(&|value| shifted(value).recip()) * vectors.transpose());
        }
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

    /// The plain terms among `zeroed`, each of which costs a rank, and the combinations of entangled
    /// ones that do. By the inertia of a Schur complement, the rank lost is the number of positive
    /// eigenvalues in the resolvent's block.
    fn lost(&self, zeroed: &[usize]) -> (Vec<usize>, Vec<usize>, Matrix) {
        let (entangled, plain): (Vec<usize>, Vec<usize>) = zeroed
            .iter()
            .filter(|&&term| self.is_live(term))
            .partition(|&&term| self.entangled[term]);
        let combinations = match &self.resolvent {
            Some(resolvent) if !entangled.is_empty() => {
                let (values, vectors) = crate::base::linalg::eigen(
                    resolvent.select_rows(&entangled).select_columns(&entangled),
                );
                vectors.select_columns(
                    &(0..values.len())
                        .filter(|&i| values[i] > 0.0)
                        .collect::<Vec<_>>(),
                )
            }
            _ => Matrix::zeros(0, 0),
        };
        (plain, entangled, combinations)
    }

    pub fn rank_lost(&self, zeroed: &[usize]) -> usize {
        let (plain, _, combinations) = self.lost(zeroed);
        plain.len() + combinations.ncols()
    }

    /// Independent columns c such that the remaining terms span exactly the w with cᵀw = 0.
    pub fn normals(&self, zeroed: &[usize]) -> Matrix {
        let (plain, entangled, combinations) = self.lost(zeroed);
        let rows = |terms: &[usize]| {
            Matrix::from_fn(self.rank(), terms.len(), |i, j| {
                self.whitening[(terms[j], i)]
            })
        };
        if combinations.ncols() == 0 {
            rows(&plain)
        } else {
            beside(&[&rows(&plain), &(rows(&entangled) * combinations)])
        }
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

    /// Terms → whitened rows.
    pub fn affine(&self) -> Affine {
        self.affine_with(&[], &Matrix::zeros(self.centre.len(), 0))
    }

    /// Terms and further columns with the given centres → whitened rows, and then `extra` of them all.
    pub fn affine_with(&self, centres: &[f64], extra: &Matrix) -> Affine {
        let whitening =
            self.raw_whitening()
                .resize(self.centre.len() + centres.len(), self.width(), 0.0);
        let offset: Vec<f64> = (0..self.width() + extra.ncols())
            .map(|column| f64::from(self.intercept && column == self.rank()))
            .collect();
        Affine::new(
            [&self.centre, centres].concat(),
            &beside(&[&whitening, extra]),
            &offset,
        )
    }

    /// Weights on whitened rows (width × outputs) → outputs × (terms, intercept) in the log's units.
    pub fn raw_weights(&self, whitened: &Matrix) -> Matrix {
        let slopes = (self.raw_whitening() * whitened.rows(0, self.rank())).transpose();
        let constant = |output: usize| {
            if self.intercept {
                whitened[(self.rank(), output)]
            } else {
                0.0
            }
        };
        let intercepts = Matrix::from_fn(slopes.nrows(), 1, |output, _| constant(output))
            - &slopes * Matrix::from_column_slice(self.centre.len(), 1, &self.centre);
        beside(&[&slopes, &intercepts])
    }

    /// The terms that carry most of a direction (rank × outputs).
    pub fn leading_terms(&self, direction: &Matrix) -> Vec<usize> {
        let sizes: Vec<f64> = (&self.whitening * direction)
            .row_iter()
            .map(|row| row.norm())
            .collect();
        let most = sizes.iter().copied().fold(0.0, f64::max);
        (0..sizes.len())
            .filter(|&term| sizes[term] > 0.1 * most)
            .collect()
    }
}
