//! One claim's score test, given the columns that its rivals would explain the action with.

use std::borrow::Cow;

use super::basis::{
    Past, matrix, product, ramps, simple_curves, sorted_sample, spline, winsorised,
};
use super::cases::Cases;
use super::context::{Context, View};
use super::finding::Check;
use super::memory::LONG_MEMORY;
use super::sample::has_time_order;
use super::score_test::{Regression, z_score};
use crate::base::linalg::{Matrix, beside, dot, orthonormal};
use crate::base::triangular::cross;
use crate::data::Timing;
use crate::design::{ActionKind, Subset};

/// The variables that get splines, at most, and the cases that each of them takes.
const MOST_SPLINES: usize = 12;
const CASES_PER_SPLINE: usize = 40;
/// The first few of them are also multiplied with each other.
const MULTIPLIED: usize = 6;
/// Further variables get splines if their squares correlate so well with a leading variable, since a
/// symmetric curve gives its variable no slope to be ranked by.
const MOST_SQUARED: usize = 4;
const LEAST_CORRELATION: f64 = 0.15;
/// A variable of which curves leave less is an exact square or product: a basis function, and not a
/// sensor.
const EXACT: f64 = 2e-4;
const ACTION_LAGS: [Past; 2] = [Past::Lag(1), Past::Lag(2)];
/// On a plant with no shocks these reconstruct the state, so they are only tried on suspicion.
const FADING_ACTIONS: [Past; 2] = [Past::Fading(4.0), Past::Fading(12.0)];
/// Pieces of the spline along the log, and the leading variables whose weights may follow it too.
const DRIFT_PIECES: usize = 5;
const DRIFTING_WEIGHTS: usize = 4;
/// Up to this many episodes each get an intercept. Sign flips cannot judge so few.
const FEW_EPISODES: usize = 12;

/// A column of the regression.
pub struct Column {
    /// None for a variable itself.
    pub rival: Option<Check>,
    pub reads: Vec<usize>,
    pub values: Vec<f64>,
}

/// What a claim adds to the policy.
pub struct Contribution {
    /// Its variables.
    pub own: Vec<usize>,
    /// The part of them that the other terms do not predict linearly, as cases × directions.
    isolated: Matrix,
    /// Variables × directions.
    loadings: Matrix,
    /// For a linear policy, what that part adds to each score.
    pub scores: Option<Matrix>,
}

impl Contribution {
    /// None if the claim has no variable of its own among these cases.
    pub fn new(context: &Context, cases: &Cases, kept: &Subset) -> Option<Self> {
        let hypotheses = &context.data.hypotheses;
        let lists = hypotheses.units.zeroed(kept);
        let (design, first) = match cases.offers {
            Some(_) => (
                &hypotheses.shared,
                context.data.encoding.terms.shared().start,
            ),
            None => (&hypotheses.design, 0),
        };
        let place = |variable: usize| cases.terms[variable].checked_sub(first);
        let is_own = |&own: &usize| {
            place(own).is_some() && lists.iter().any(|list| list.contains(&cases.terms[own]))
        };
        let own: Vec<usize> = (0..cases.terms.len()).filter(is_own).collect();
        let places: Vec<usize> = own.iter().filter_map(|&variable| place(variable)).collect();
        let directions = &design.whitening * orthonormal(design.normals(&places));
        if directions.is_empty() {
            return None;
        }
        let on_variables = Matrix::from_fn(
            cases.terms.len(),
            directions.ncols(),
            |variable, direction| place(variable).map_or(0.0, |own| directions[(own, direction)]),
        );
        let isolated = &cases.values * on_variables;
        let loadings = design.correlation.select_rows(&places) * directions;
        let scores = context.policy.weights.as_ref().map(|(whitened, shared)| {
            let slopes = context.policy.slopes(cases, &own, whitened, shared);
            let is_fed = |output: usize| {
                lists.len() == 1 || cases.offers.is_some() || !lists[output].is_empty()
            };
            let fed =
                slopes.map_with_location(|_, output, own| if is_fed(output) { own } else { 0.0 });
            &isolated * loadings.tr_mul(&fed)
        });
        Some(Self {
            own,
            isolated,
            loadings,
            scores,
        })
    }

    /// The residuals without it, which are nearly those of the fit without the claim.
    pub fn residuals_without(&self, context: &Context, cases: &Cases) -> Matrix {
        let data = context.data;
        let removed = &self.isolated * self.loadings.transpose();
        let shared = data.encoding.terms.shared();
        let mut block = cases.block.clone().into_owned();
        for (removed, &variable) in removed.column_iter().zip(&self.own) {
            let term = cases.terms[variable];
            for (case, value) in removed.iter().enumerate() {
                *match &cases.offers {
                    Some(offers) => {
                        &mut block.per_action.values
                            [offers.cells[case] * shared.len() + term - shared.start]
                    }
                    None => &mut block.features.values[case * block.features.width + term],
                } -= value * data.hypotheses.scale(term);
            }
        }
        let [residual, _] = cases.arranged(&context.policy.residualiser.of(&block));
        residual
    }
}

/// A claim as its score test reads it, as cases × outputs.
pub struct Target {
    pub own: Vec<usize>,
    pub direction: Matrix,
    /// Of the policy without it.
    pub residual: Matrix,
    scores: Option<Matrix>,
}

impl Target {
    pub fn new(context: &Context, view: &View, contribution: Contribution) -> Self {
        let cases = &view.cases;
        let residual = contribution.residuals_without(context, cases);
        let others = context
            .policy
            .scores(cases)
            .zip(contribution.scores.as_ref());
        Self {
            own: contribution.own,
            scores: others.map(|(all, own)| all - own),
            // A network's direction is what the claim changes in its prediction.
            direction: cases.centred(
                contribution
                    .scores
                    .unwrap_or_else(|| &residual - &view.residual),
            ),
            residual: cases.centred(residual),
        }
    }

    /// Beyond the other leading variables alone.
    pub fn z(&self, cases: &Cases) -> f64 {
        let barred: Vec<usize> = self
            .own
            .iter()
            .copied()
            .filter(|&own| own < cases.leading())
            .collect();
        let [direction, residual] =
            [&self.direction, &self.residual].map(|own| cases.linear().residuals(own, &barred));
        z_score(cases, direction.as_slice(), residual.as_slice(), 0.0)
    }

    /// The same without the steps at which another feature holds a code or the residual is extreme.
    /// None if there are no such steps.
    pub fn trimmed_z(&self, view: &View, influential: &Influential) -> Option<f64> {
        let cases = &view.cases;
        let stays: Vec<usize> = (0..cases.steps())
            .filter(|&step| !influential.holds(step, &self.own))
            .collect();
        if stays.len() == cases.steps() || 2 * stays.len() < cases.steps() {
            return None;
        }
        let rest = Cases::of_steps(
            cases.data,
            Cow::Owned(cases.block.picked(stays.iter().copied())),
            &cases.terms,
        );
        let [direction, residual] =
            [&self.direction, &self.residual].map(|own| rest.centred(own.select_rows(&stays)));
        Some(
            Self {
                own: self.own.clone(),
                direction,
                residual,
                scores: None,
            }
            .z(&rest),
        )
    }
}

/// Steps that may decide a test by themselves.
#[derive(Default)]
pub struct Influential {
    /// For each step, the variables that hold a code there. None stands for its residual.
    causes: Vec<Vec<Option<usize>>>,
}

impl Influential {
    pub fn new(
        View {
            cases, residual, ..
        }: &View,
    ) -> Self {
        /// In multiples of the residuals' ninth decile, which makes six deviations of normal noise.
        const EXTREME: f64 = 3.6;
        if cases.offers.is_some() {
            return Self::default();
        }
        let mut causes = vec![Vec::new(); cases.steps()];
        for variable in 0..cases.leading() {
            let is_state = matches!(cases.data.timing(cases.terms[variable]), Timing::State(_));
            let values = cases.variable(variable);
            for code in codes(values).into_iter().filter(|_| is_state) {
                let coded = causes
                    .iter_mut()
                    .zip(values)
                    .filter(|(_, value)| **value == code);
                coded.for_each(|(own, _)| own.push(Some(variable)));
            }
        }
        let has_amounts = cases.data.encoding.action_kind == ActionKind::Amounts;
        for own in residual.column_iter().filter(|_| has_amounts) {
            let sizes = sorted_sample(own.abs().as_slice());
            let limit = EXTREME * sizes[sizes.len() * 9 / 10];
            let extreme = causes
                .iter_mut()
                .zip(&own)
                .filter(|(_, value)| value.abs() > limit);
            extreme.for_each(|(own, _)| own.push(None));
        }
        Self { causes }
    }

    pub fn is_empty(&self) -> bool {
        self.causes.iter().all(Vec::is_empty)
    }

    /// A claim may rest on its own variables' codes.
    fn holds(&self, step: usize, own: &[usize]) -> bool {
        let is_foreign =
            |cause: &Option<usize>| cause.is_none_or(|variable| !own.contains(&variable));
        self.causes
            .get(step)
            .is_some_and(|causes| causes.iter().any(is_foreign))
    }
}

/// The one or two values that recur in a variable that is otherwise continuous.
fn codes(values: &[f64]) -> Vec<f64> {
    const LEAST_DISTINCT: usize = 20;
    /// A code comes this many times as often as the third commonest value, in at most a third of the rows.
    const STANDS_OUT: usize = 4;
    let sorted = sorted_sample(values);
    let mut runs: Vec<&[f64]> = sorted.chunk_by(|a, b| a == b).collect();
    if runs.len() < LEAST_DISTINCT {
        return Vec::new();
    }
    runs.select_nth_unstable_by_key(2, |own| std::cmp::Reverse(own.len()));
    let is_code =
        |own: &&&[f64]| (STANDS_OUT * runs[2].len()..=sorted.len() / 3).contains(&own.len());
    runs[..2].iter().filter(is_code).map(|own| own[0]).collect()
}

/// The columns of all the rivals, in one regression.
pub struct Rivals<'a> {
    cases: &'a Cases<'a>,
    pub columns: Vec<Column>,
    regression: Regression,
    /// Variables that are exact curves in others. Their own curves would predict their factors.
    derived: Vec<usize>,
    pasts: Vec<Past>,
}

impl<'a> Rivals<'a> {
    pub fn new(cases: &'a Cases, is_suspected: &dyn Fn(Check) -> bool) -> Self {
        let line = |own: usize| Column {
            rival: None,
            reads: vec![own],
            values: cases.variable(own).to_vec(),
        };
        let mut columns: Vec<Column> = (0..cases.leading()).map(line).collect();
        let sources = sources(cases);
        columns.extend(curves(cases, &sources));
        let mut pasts = Vec::new();
        if has_time_order(cases.data) {
            columns.extend(drift(cases, is_suspected(Check::Drift)));
        }
        if has_time_order(cases.data) && cases.offers.is_none() {
            columns.extend(memory(cases, is_suspected(Check::Memory)));
            columns.extend(intercepts(cases));
            pasts.extend(LONG_MEMORY);
        }
        let values: Vec<&[f64]> = columns.iter().map(|own| &own.values[..]).collect();
        let regression = Regression::new(
            cases,
            Matrix::from_vec(cases.len(), values.len(), values.concat()),
        );
        let mut rivals = Self {
            cases,
            columns,
            regression,
            derived: Vec::new(),
            pasts,
        };
        let is_derived = |&variable: &usize| {
            let line = cases.centred(matrix(cases.len(), &[cases.variable(variable).to_vec()]));
            let own = [variable];
            let by_lines = cases
                .linear()
                .residuals(&line, &own[..usize::from(variable < cases.leading())]);
            let by_curves = rivals.left(&line, &own, &[Check::Nonlinearity]);
            by_curves.norm_squared() < EXACT * by_lines.norm_squared()
        };
        rivals.derived = sources.into_iter().filter(is_derived).collect();
        rivals
    }

    pub fn are_derived(&self, variables: &[usize]) -> bool {
        variables.iter().all(|own| self.derived.contains(own))
    }

    /// What the `active` rivals and the other variables leave of some centred columns.
    pub fn left(&self, targets: &Matrix, own: &[usize], active: &[Check]) -> Matrix {
        let is_barred = |&index: &usize| {
            let Column { rival, reads, .. } = &self.columns[index];
            let is_off = |rival: Check| {
                !active.contains(&rival) || reads.iter().any(|own| self.derived.contains(own))
            };
            rival.is_some_and(is_off) || reads.iter().any(|variable| own.contains(variable))
        };
        let barred: Vec<usize> = (0..self.columns.len()).filter(is_barred).collect();
        self.regression.residuals(targets, &barred)
    }

    /// The claim's z given the `active` rivals, and the share of its direction that they predict.
    pub fn retest(&self, target: &Target, active: &[Check]) -> (f64, f64) {
        let cases = self.cases;
        let outputs = target.direction.ncols();
        // Each output also has columns of its own: its earlier residuals, and curves in its score.
        let mut extra: Vec<Vec<f64>> = Vec::new();
        for output in 0..outputs {
            let pasts = self
                .pasts
                .iter()
                .filter(|_| active.contains(&Check::Memory));
            extra.extend(
                pasts.map(|past| past.of(cases, target.residual.column(output).as_slice())),
            );
            let scores = target
                .scores
                .iter()
                .filter(|_| active.contains(&Check::Nonlinearity));
            extra.extend(scores.flat_map(|own| simple_curves(own.column(output).as_slice())));
        }
        let each = extra.len() / outputs;
        let extra = cases.centred(matrix(cases.len(), &extra));
        let all = self.left(
            &beside(&[&target.direction, &target.residual, &extra]),
            &target.own,
            active,
        );
        let (mut direction, mut residual) = (Vec::new(), Vec::new());
        for output in 0..outputs {
            let own = all.columns(2 * outputs + output * each, each).into_owned();
            let left = Regression::new(cases, own)
                .residuals(&all.select_columns(&[output, outputs + output]), &[]);
            direction.extend(left.column(0).iter());
            residual.extend(left.column(1).iter());
        }
        let (whole, left) = (target.direction.norm_squared(), dot(&direction, &direction));
        // What is left of an exact copy is rounding.
        let z = if left > 1e-10 * whole {
            z_score(cases, &direction, &residual, 0.0)
        } else {
            0.0
        };
        (z, 1.0 - left / whole.max(f64::MIN_POSITIVE))
    }

    /// The share of a direction that the columns may predict by chance. A smooth direction has fewer
    /// independent values, by (1 + ρ²)/(1 − ρ²) for its autocorrelation ρ.
    pub fn by_chance(&self, direction: &Matrix) -> f64 {
        const DEVIATIONS: f64 = 4.0;
        const MOST: f64 = 0.5;
        let values = direction.as_slice();
        let squared =
            (dot(values, &values[1..]) / dot(values, values).max(f64::MIN_POSITIVE)).powi(2);
        let df = self.regression.width() as f64;
        let if_independent = (df + DEVIATIONS * (2.0 * df).sqrt()) / self.cases.len() as f64;
        (if_independent * (1.0 + squared) / (1.0 - squared)).min(MOST)
    }
}

/// The variables that get splines.
fn sources(cases: &Cases) -> Vec<usize> {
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
    further.retain(|own| own.0 > LEAST_CORRELATION);
    further.sort_by(|a, b| b.0.total_cmp(&a.0));
    (0..first)
        .chain(further.iter().take(MOST_SQUARED).map(|own| own.1))
        .collect()
}

fn curves(cases: &Cases, sources: &[usize]) -> Vec<Column> {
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

fn memory(cases: &Cases, is_suspected: bool) -> Vec<Column> {
    let actions = cases.actions();
    let pasts = ACTION_LAGS
        .iter()
        .chain(FADING_ACTIONS.iter().filter(|_| is_suspected));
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

fn drift(cases: &Cases, is_suspected: bool) -> Vec<Column> {
    let places: Vec<f64> = cases
        .step_of
        .iter()
        .map(|&step| cases.block.positions[step] as f64)
        .collect();
    let rows = cases.data.executor.log.rows();
    let knots: Vec<f64> = (0..=DRIFT_PIECES)
        .map(|own| (own * rows / DRIFT_PIECES) as f64)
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

fn intercepts(cases: &Cases) -> Vec<Column> {
    let are_few = cases
        .data
        .executor
        .log
        .episodes()
        .is_some_and(|own| own <= FEW_EPISODES);
    let indicator = |steps: std::ops::Range<usize>| Column {
        rival: Some(Check::Clustering),
        reads: Vec::new(),
        values: (0..cases.len())
            .map(|step| f64::from(steps.contains(&step)))
            .collect(),
    };
    cases
        .episodes()
        .skip(1)
        .filter(|_| are_few)
        .map(indicator)
        .collect()
}
