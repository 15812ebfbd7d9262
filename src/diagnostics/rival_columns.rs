//! The columns with which each rival would explain the action: curves, the past, and a drift.

use super::basis::{Past, matrix, product, ramps, spline, winsorised};
use super::cases::Cases;
use super::finding::Check;
use crate::base::triangular::cross;
use crate::data::Timing;

/// The variables that get splines, at most, and the cases that each of them takes.
const MOST_SPLINES: usize = 12;
const CASES_PER_SPLINE: usize = 40;
/// The first few of them are also multiplied with each other.
const MULTIPLIED: usize = 6;
/// Further variables get splines if their squares correlate so well with a leading variable, since a
/// symmetric curve gives its variable no slope to be ranked by.
const MOST_SQUARED: usize = 4;
const LEAST_CORRELATION: f64 = 0.15;
const LEAST_CORRELATION_Z: f64 = 3.5;
const ACTION_LAGS: [Past; 2] = [Past::Lag(1), Past::Lag(2)];
/// On a plant with no shocks these reconstruct the state, so they are only tried on suspicion.
const FADING: [Past; 2] = [Past::Fading(4.0), Past::Fading(12.0)];
/// Coloured noise can be recovered from so many earlier steps of the actions and their inputs.
const LONG_LAGS: usize = 12;
/// The series that reach back so far, at most, and the cases that each of them takes.
const MOST_LONG_SERIES: usize = 16;
const CASES_PER_LONG_SERIES: usize = 100;
/// Pieces of the spline along the log, and the leading variables whose weights may follow it too.
const DRIFT_PIECES: usize = 5;
const DRIFTING_WEIGHTS: usize = 4;

/// A column of the regression.
pub struct Column {
    /// None for a variable itself.
    pub rival: Option<Check>,
    pub reads: Vec<usize>,
    pub values: Vec<f64>,
}

/// The variables that get splines.
pub fn sources(cases: &Cases) -> Vec<usize> {
    let first = (cases.len() / CASES_PER_SPLINE)
        .clamp(1, MOST_SPLINES)
        .min(cases.terms.len());
    let square = |own: usize| {
        let line = winsorised(cases.variable(own));
        product(&line, &line)
    };
    let squares = cases.centred(matrix(
        cases.len(),
        &Vec::from_iter((first..cases.terms.len()).map(square)),
    ));
    let sums = cross(&cases.values.columns(0, first).into_owned(), &squares);
    let correlation = |own: usize| {
        let size = squares.column(own).norm() * (cases.len() as f64).sqrt();
        (
            sums.column(own).amax() / size.max(f64::MIN_POSITIVE),
            first + own,
        )
    };
    let mut further: Vec<(f64, usize)> = (0..squares.ncols()).map(correlation).collect();
    let least = LEAST_CORRELATION.max(LEAST_CORRELATION_Z / (cases.len() as f64).sqrt());
    further.retain(|own| own.0 > least);
    further.sort_by(|a, b| b.0.total_cmp(&a.0));
    (0..first)
        .chain(further.iter().take(MOST_SQUARED).map(|own| own.1))
        .collect()
}

pub fn curves(cases: &Cases, sources: &[usize]) -> Vec<Column> {
    let mut columns = Vec::new();
    for (rank, &variable) in sources.iter().enumerate() {
        let own = cases.variable(variable);
        let column = |other: usize, values| Column {
            rival: Some(Check::Nonlinearity),
            reads: vec![variable, other],
            values,
        };
        let pieces = spline(own);
        let partners = &sources[if rank < MULTIPLIED { 0 } else { rank }..=rank];
        columns.extend(
            partners
                .iter()
                .map(|&other| column(other, product(own, cases.variable(other)))),
        );
        // One piece is a line, as in a flag.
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
        .chain(FADING.iter().filter(|_| is_suspected));
    let of_past = |past: &Past| {
        let columns = actions.as_slice().chunks(cases.len());
        Vec::from_iter(columns.map(|own| Column {
            rival: Some(Check::Memory),
            reads: Vec::new(),
            values: past.of(cases, own),
        }))
    };
    pasts.flat_map(of_past).collect()
}

/// The steps before the policy's lags. One that needs earlier states is recovering its noise, and any
/// input that has summed up the past would help it to.
pub fn long_past(cases: &Cases) -> Vec<Column> {
    let lags = cases.data.executor.log.lags;
    if lags.states == 0 {
        return Vec::new();
    }
    let oldest = |timing: Timing| {
        (0..cases.terms.len()).filter(move |&own| cases.data.timing(cases.terms[own]) == timing)
    };
    let series = oldest(Timing::Action(lags.actions))
        .take(MOST_LONG_SERIES / 2)
        .chain(oldest(Timing::State(lags.states)))
        .take(MOST_LONG_SERIES.min(cases.len() / CASES_PER_LONG_SERIES));
    let pasts = (1..=LONG_LAGS).map(Past::Lag).chain(FADING);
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
        .map(|own| (span.start + own * span.len() / DRIFT_PIECES) as f64)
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
            (0..weights).map(|own| column(vec![own], product(&piece, cases.variable(own)))),
        );
        columns.push(column(Vec::new(), piece));
    }
    columns
}
