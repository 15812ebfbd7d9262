//! Whitening is checked against the rows themselves, and ranks against their singular values.

use rand::RngExt;

use super::{assert_close, number};
use crate::base::linalg::Matrix;
use crate::base::random::{normal, stream};
use crate::compute::{Backend, Moments};
use crate::design::{Design, Hypotheses, Terms, UnitRequest, Units};
use crate::{Monitor, Unit};

const ROWS: usize = 60;
const TERMS: usize = 6;

fn design_of(rows: &Matrix, intercept: bool) -> Design {
    let values = rows.transpose();
    let table = (values.as_slice(), rows.ncols());
    let moments = Backend::cpu(&Monitor::default()).moments(rows.nrows(), &[table]);
    Design::new(&moments.unwrap(), rows.ncols(), intercept)
}

fn whitened(design: &Design, rows: &Matrix) -> Matrix {
    let values = rows.transpose();
    let values = design
        .affine()
        .apply(rows.nrows(), &[(values.as_slice(), rows.ncols())]);
    Matrix::from_row_slice(rows.nrows(), design.width(), &values)
}

/// Small whole numbers mix a few independent sources, so terms are often exactly collinear, and some
/// are constant. The intercept comes with every other seed.
fn cases() -> impl Iterator<Item = (Matrix, bool)> {
    (0..100).map(|seed| {
        let mut random = stream(seed, &[]);
        let count = random.random_range(2..=TERMS + 2);
        let sources = Matrix::from_fn(ROWS, count, |_, _| normal(&mut random));
        let mixing = Matrix::from_fn(count, TERMS, |_, _| f64::from(random.random_range(-1..=1)));
        let mut rows = sources * mixing;
        for mut column in rows.column_iter_mut() {
            column.add_scalar_mut(f64::from(random.random_range(0..3)));
            column *= 4.0_f64.powi(random.random_range(-2..=2));
        }
        (rows, seed % 2 == 0)
    })
}

/// The rank of some terms, with a column of ones if there is an intercept.
fn rank(rows: &Matrix, terms: &[usize], intercept: bool) -> usize {
    let columns = rows
        .select_columns(terms)
        .insert_column(0, f64::from(intercept));
    columns.rank(1e-8)
}

/// Every way to zero some terms, with the terms that it keeps.
fn splits() -> impl Iterator<Item = (Vec<usize>, Vec<usize>)> {
    (0..1 << TERMS).map(|bits: usize| (0..TERMS).partition(|term| (bits >> term) & 1 == 1))
}

#[test]
fn whitened_rows_have_identity_second_moments_and_the_rank_of_the_log() {
    for (rows, intercept) in cases() {
        let design = design_of(&rows, intercept);
        let width = rank(&rows, &Vec::from_iter(0..TERMS), intercept);
        assert_eq!(design.width(), width);
        let white = whitened(&design, &rows);
        let second = white.tr_mul(&white) / ROWS as f64;
        assert_close(second.as_slice(), Matrix::identity(width, width).as_slice());
    }
}

#[test]
fn zeroing_terms_loses_the_rank_that_dropping_their_columns_does() {
    let mut collinear_cases = 0;
    for (rows, intercept) in cases() {
        let design = design_of(&rows, intercept);
        collinear_cases += usize::from(design.collinear.contains(&true));
        for (zeroed, kept) in splits() {
            let lost = design.width() - rank(&rows, &kept, intercept);
            assert_eq!(design.rank_lost(&zeroed), lost, "{zeroed:?}");
        }
    }
    assert!((20..80).contains(&collinear_cases), "{collinear_cases}");
}

#[test]
fn the_kept_terms_meet_the_constraints_and_get_their_weights_back() {
    for (rows, intercept) in cases().take(30) {
        let design = design_of(&rows, intercept);
        let white = whitened(&design, &rows);
        let with_ones = rows.clone().insert_column(TERMS, 1.0);
        for (zeroed, kept) in splits() {
            let slope = |term, _| f64::from(kept.contains(&term)) / (1.0 + term as f64);
            let scores = &rows * Matrix::from_fn(TERMS, 1, slope);
            // On white columns, least squares is a mean of products.
            let weights = white.tr_mul(&scores) / ROWS as f64;
            let normals = design.normals(&zeroed);
            assert_eq!(normals.ncols(), design.rank_lost(&zeroed));
            let violations = normals.tr_mul(&weights.rows(0, design.rank()));
            assert!(violations.norm() < 1e-6, "{zeroed:?}: {violations}");

            let from_all = &with_ones * design.raw_weights(&weights).transpose();
            assert!((from_all - &scores).norm() < 1e-6);
            let raw = design.raw_weights_without(&zeroed, weights.as_slice());
            assert!(zeroed.iter().all(|&term| raw[term] == 0.0));
            let from_kept = &with_ones * Matrix::from_column_slice(TERMS + 1, 1, &raw);
            assert!((from_kept - &scores).norm() < 1e-6, "{zeroed:?}");
        }
    }
}

/// The terms are a, b, a + b, c and a constant, where a, b and c are uncorrelated with variance 1.
fn hypotheses() -> Hypotheses {
    let row = |(a, b): (f64, f64)| [a, b, a + b, a * b, 5.0];
    let values = [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)].map(row);
    let features = ["a", "b", "sum", "c", "constant"].map(number);
    let terms = Terms::plain(&features, true).unwrap();
    let request = UnitRequest {
        kind: Unit::Feature,
        groups: &[],
        kept: &[],
        tests_lags: false,
    };
    Hypotheses {
        design: design_of(&Matrix::from_row_slice(4, 5, values.as_flattened()), true),
        shared: Design::new(&Moments::empty(0), 0, false),
        units: Units::new(&features, &terms, &[], &request).unwrap(),
        outputs: 2,
    }
}

#[test]
fn degrees_of_freedom_count_the_lost_rank_once_for_each_output() {
    let hypotheses = hypotheses();
    let units = &hypotheses.units;
    assert_eq!(
        hypotheses.design.collinear,
        [true, true, true, false, false]
    );
    assert_eq!(hypotheses.weights(), 8);
    let alone = [0, 1, 2, 3, 4].map(|unit| hypotheses.df(&units.all_but(unit)));
    assert_eq!(alone, [0, 0, 0, 2, 0]);
    assert_eq!(hypotheses.df(&units.none()), 6);
    assert_eq!(hypotheses.live_terms(&units.all_but(1)), [0, 2, 3]);
    assert!(hypotheses.is_constant(4) && !hypotheses.is_constant(2));
}

#[test]
fn a_unit_gains_the_variance_that_it_would_explain() {
    let hypotheses = hypotheses();
    // The outputs' scores are a + 2b and 3c. Their weights on z are Wᵀ·E[u·score].
    let with_sum = 3.0 / 2.0_f64.sqrt();
    let covariances = [1.0, 2.0, with_sum, 0.0, 0.0, 0.0, 0.0, 0.0, 3.0, 0.0];
    let covariances = Matrix::from_column_slice(5, 2, &covariances);
    let weights = hypotheses.design.whitening.tr_mul(&covariances);
    let mut kept = hypotheses.units.none();
    kept.insert(0);
    // Beside a, either b or the sum explains all of 2b.
    let gains = hypotheses.expected_gains(&kept, &weights);
    for (gain, wanted) in gains.iter().zip([0.0, 4.0, 4.0, 9.0, 0.0]) {
        assert!((gain - wanted).abs() < 1e-6, "{gains:?}");
    }
}
