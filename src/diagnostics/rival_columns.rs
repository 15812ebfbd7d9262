//! The columns with which each rival would explain the action: curves, the past, and a drift.

use super::basis::{Past, matrix, product, ramps, spline, winsorised};
use super::cases::Cases;
use super::finding::Check;
use crate::base::triangular::cross;
use crate::data::Timing;

/// At most this many variables get splines, and each needs `CASES_PER_SPLINE` cases.
const MAX_SPLINES: usize = 12;
const CASES_PER_SPLINE: usize = 40;
/// This many of them are also multiplied with each other.
const MULTIPLIED: usize = 6;
/// This many further variables get splines if their squares correlate with a leading variable,
/// since a symmetric curve gives its variable no slope to be ranked by.
const MAX_SQUARED: usize = 4;
const MIN_CORRELATION: f64 = 0.15;
const MIN_CORRELATION_Z: f64 = 3.5;
const ACTION_LAGS: [Past; 2] = [Past::Lag(1), Past::Lag(2)];
/// On a plant with no shocks these reconstruct the state, so they are only tried on suspicion.
const EWMAS: [Past; 2] = [Past::Ewma(4.0), Past::Ewma(12.0)];
/// Coloured noise can be recovered from this many earlier steps of the actions and their inputs.
const LONG_LAGS: usize = 12;
/// At most this many series reach back so far, and each needs `CASES_PER_LONG_SERIES` cases.
const MAX_LONG_SERIES: usize = 16;
const CASES_PER_LONG_SERIES: usize = 100;
/// The spline along the log has this many pieces, and the weights of `DRIFTING_WEIGHTS` leading
/// variables may follow it too.
const DRIFT_PIECES: usize = 5;
const DRIFTING_WEIGHTS: usize = 4;

/// A column of the regression.
pub struct Column {
    /// This is None for a variable's linear term.
    pub rival: Option<Check>,
    /// The variables that it is a function of.
    pub reads: Vec<usize>,
    pub values: Vec<f64>,
}

/// Returns the variables that get splines.
pub fn sources(cases: &Cases) -> Vec<usize> {
    let first = (cases.len() / CASES_PER_SPLINE)
        .clamp(1, MAX_SPLINES)
        .min(cases.terms.len());
    let square = |variable: usize| {
        let line = winsorised(cases.variable(variable));
        product(&line, &line)
    };
    let squares = cases.centred(matrix(
        cases.len(),
        &Vec::from_iter((first..cases.terms.len()).map(square)),
    ));
    let sums = cross(&cases.values.columns(0, first).into_owned(), &squares);
    let correlation = |column: usize| {
        let size = squares.column(column).norm() * (cases.len() as f64).sqrt();
        (
            sums.column(column).amax() / size.max(f64::MIN_POSITIVE),
            first + column,
        )
    };
    let mut further: Vec<(f64, usize)> = (0..squares.ncols()).map(correlation).collect();
    let least = MIN_CORRELATION.max(MIN_CORRELATION_Z / (cases.len() as f64).sqrt());
    further.retain(|&(correlation, _)| correlation > least);
    further.sort_by(|a, b| b.0.total_cmp(&a.0));
    (0..first)
        .chain(
            further
                .iter()
                .take(MAX_SQUARED)
                .map(|&(_, variable)| variable),
        )
        .collect()
}

pub fn curves(cases: &Cases, sources: &[usize]) -> Vec<Column> {
    let mut columns = Vec::new();
    for (rank, &variable) in sources.iter().enumerate() {
        let line = cases.variable(variable);
        let column = |other: usize, values| Column {
            rival: Some(Check::Nonlinearity),
            reads: vec![variable, other],
            values,
        };
        let pieces = spline(line);
        let partners = &sources[if rank < MULTIPLIED { 0 } else { rank }..=rank];
        columns.extend(
            partners
                .iter()
                .map(|&other| column(other, product(line, cases.variable(other)))),
        );
        // A spline of one piece, such as a flag's, is only a line.
        if pieces.len() > 1 {
            columns.extend(pieces.into_iter().map(|values| column(variable, values)));
        }
    }
    columns
}

pub fn memory(cases: &Cases, is_suspected: bool) -> Vec<Column> {
    let actions = cases.actions();
    let pasts = ACTION_LAGS
        .iter()
        .chain(EWMAS.iter().filter(|_| is_suspected));
    let of_past = |past: &Past| {
        let columns = actions.as_slice().chunks(cases.len());
        Vec::from_iter(columns.map(|column| Column {
            rival: Some(Check::Memory),
            reads: Vec::new(),
            values: past.of(cases, column),
        }))
    };
    pasts.flat_map(of_past).collect()
}

/// Returns columns for the steps before the policy's lags. A policy that needs earlier states is
/// recovering its noise, and any input that has summed up the past would help it to.
pub fn long_past(cases: &Cases) -> Vec<Column> {
    let lags = cases.data.executor.log.lags;
    if lags.states == 0 {
        return Vec::new();
    }
    let oldest = |timing: Timing| {
        (0..cases.terms.len())
            .filter(move |&variable| cases.data.timing(cases.terms[variable]) == timing)
    };
    let series = oldest(Timing::Action(lags.actions))
        .take(MAX_LONG_SERIES / 2)
        .chain(oldest(Timing::State(lags.states)))
        .take(MAX_LONG_SERIES.min(cases.len() / CASES_PER_LONG_SERIES));
    let pasts = (1..=LONG_LAGS).map(Past::Lag).chain(EWMAS);
    let of_series = |variable: usize| {
        pasts.clone().map(move |past| Column {
            rival: Some(Check::Memory),
            reads: vec![variable],
            values: past.of_held(cases, cases.variable(variable)),
        })
    };
    series.flat_map(of_series).collect()
}

pub fn drift(cases: &Cases, is_suspected: bool) -> Vec<Column> {
    let places: Vec<f64> = cases
        .step_of
        .iter()
        .map(|&step| cases.block.positions[step] as f64)
        .collect();
    let span = cases.data.executor.log.kept().span();
    let knots: Vec<f64> = (0..=DRIFT_PIECES)
        .map(|knot| (span.start + knot * span.len() / DRIFT_PIECES) as f64)
        .collect();
    let weights = if is_suspected || cases.offers.is_some() {
        DRIFTING_WEIGHTS.min(cases.terms.len())
    } else {
        0
    };
    let mut columns = Vec::new();
    for piece in ramps(&places, &knots) {
        let column = |reads, values| Column {
            rival: Some(Check::Drift),
            reads,
            values,
        };
        columns.extend(
            (0..weights)
                .map(|variable| column(vec![variable], product(&piece, cases.variable(variable)))),
        );
        columns.push(column(Vec::new(), piece));
    }
    columns
}
