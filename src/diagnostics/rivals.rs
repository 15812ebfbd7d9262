//! One claim's score test, given the columns that its rivals would explain the action with.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::basis::{Past, is_continuous, matrix, simple_curves};
use super::cases::Cases;
use super::contribution::Target;
use super::finding::Check;
use super::interactions::Interactions;
use super::memory::LONG_MEMORY;
use super::predictions::{Predictions, Predictor};
use super::propensity::{Propensities, events};
use super::regression::Regression;
use super::rival_columns::{Column, curves, drift, long_past, memory, sources};
use super::sample::has_time_order;
use super::score_test::z_score;
use super::tree::{Sorted, splits};
use crate::base::linalg::{Matrix, beside, dot, sum};

/// A variable of which curves leave a smaller share is an exact square or product: a basis
/// function, and not a sensor.
const EXACT: f64 = 2e-4;
/// A tree follows this many columns of a claim or of the action.
const TREE_TARGETS: usize = 4;
/// With fewer events than this, a flag gets no propensity model.
const MIN_EVENTS: usize = 8;
/// With fewer events than this, the propensity model is too rough to settle the flag's claim.
const EVENTS_TO_SETTLE: usize = 48;
/// Episodes get intercepts if they are too few for sign flips, or so long that their biases can
/// move the state.
const FEW_EPISODES: usize = 12;
const LONG_EPISODE: usize = 32;
/// A network misses a curve where the predictions do, and is_mostly_between on a decoy most just
/// there.
const NETWORK_MARGIN: f64 = 2.0;

/// A cache of one value, keyed by a claim's variables, since a claim is retested several times in a
/// row.
struct LastComputed<T>(RefCell<Option<(Vec<usize>, Rc<T>)>>);

impl<T> LastComputed<T> {
    fn get_or(&self, claimed: &[usize], compute: impl FnOnce() -> T) -> Rc<T> {
        let mut last = self.0.borrow_mut();
        last.take_if(|last| last.0 != claimed);
        last.get_or_insert_with(|| (claimed.to_vec(), Rc::new(compute())))
            .1
            .clone()
    }
}

/// The columns of all the rivals, in one regression.
pub struct Rivals<'a> {
    cases: &'a Cases<'a>,
    pub columns: Vec<Column>,
    /// The first regression has no intercepts for the episodes, and the second has them.
    regressions: [OnceCell<Regression>; 2],
    has_intercepts: bool,
    /// Variables that are exact curves in others. Their own curves would predict their factors.
    derived: Vec<usize>,
    pasts: Vec<Past>,
    /// The variables that trees split on, if a curve is suspected.
    sorted: Vec<(usize, Sorted<'a>)>,
    /// These cache the leaves of the action's tree on all of those, and of the claim that is being
    /// retested.
    action_leaves: OnceCell<Matrix>,
    last_leaves: LastComputed<Matrix>,
    propensities: OnceCell<Propensities<'a>>,
    interactions: OnceCell<Interactions>,
    last_predictions: LastComputed<Predictions>,
}

impl<'a> Rivals<'a> {
    /// A rival that `is_likely` gets more columns. Moving averages of the past are columns only if
    /// `reads_far_back` is set.
    pub fn new(cases: &'a Cases, is_likely: &dyn Fn(Check) -> bool, reads_far_back: bool) -> Self {
        let line = |variable: usize| Column {
            rival: None,
            reads: vec![variable],
            values: cases.variable(variable).to_vec(),
        };
        let mut columns: Vec<Column> = (0..cases.leading()).map(line).collect();
        let sources = sources(cases);
        columns.extend(curves(cases, &sources));
        let mut pasts = Vec::new();
        if has_time_order(cases.data) {
            columns.extend(drift(cases, is_likely(Check::Drift)));
        }
        let has_past = has_time_order(cases.data) && cases.offers.is_none();
        if has_past {
            columns.extend(memory(cases, reads_far_back && is_likely(Check::Memory)));
            pasts.extend(LONG_MEMORY.iter().filter(|_| reads_far_back));
            columns.extend(long_past(cases));
        }
        let episodes = cases.data.executor.log.episodes().unwrap_or(1);
        let are_long = cases.steps() >= LONG_EPISODE * cases.episodes().count();
        let mut rivals = Self {
            cases,
            columns,
            regressions: Default::default(),
            has_intercepts: has_past && episodes > 1 && (episodes <= FEW_EPISODES || are_long),
            derived: Vec::new(),
            pasts,
            sorted: Vec::new(),
            action_leaves: OnceCell::new(),
            last_leaves: LastComputed(RefCell::default()),
            propensities: OnceCell::new(),
            interactions: OnceCell::new(),
            last_predictions: LastComputed(RefCell::default()),
        };
        let is_derived = |&variable: &usize| {
            // Intercepts would leave nothing of a fixed variable. The others take them, to spare a
            // second regression.
            let values = cases.variable(variable);
            let varies = |episode: &[f64]| episode.iter().any(|value| *value != episode[0]);
            let active = match cases.episodes().any(|steps| varies(&values[steps])) {
                true => &[Check::Nonlinearity, Check::Clustering][..],
                false => &[Check::Nonlinearity],
            };
            let barred = rivals.barred(&[variable], active);
            let by_lines = cases.linear().share_left(variable, &[variable]);
            rivals.regression(active).share_left(variable, &barred) < EXACT * by_lines
        };
        let leading = sources
            .iter()
            .copied()
            .filter(|&variable| variable < cases.leading());
        rivals.derived = leading.filter(is_derived).collect();
        if is_likely(Check::Nonlinearity) && cases.offers.is_none() {
            let plain = sources
                .into_iter()
                .filter(|variable| !rivals.derived.contains(variable));
            rivals.sorted = plain
                .map(|variable| (variable, Sorted::new(cases.variable(variable))))
                .collect();
        }
        rivals
    }

    pub fn are_derived(&self, variables: &[usize]) -> bool {
        variables
            .iter()
            .all(|variable| self.derived.contains(variable))
    }

    /// Whether some variables are flags with few events among these cases.
    pub fn are_scarce(&self, variables: &[usize]) -> bool {
        let mut each = variables
            .iter()
            .map(|&variable| self.cases.variable(variable));
        each.all(|values| !is_continuous(values) && events(values).len() < EVENTS_TO_SETTLE)
    }

    /// Whether the `claimed` variables follow a surface in the others that is known only roughly.
    pub fn has_misfit(&self, claimed: &[usize], active: &[Check]) -> bool {
        self.predictions(claimed, active)
            .is_some_and(|predictions| predictions.misfit > 0.0)
    }

    /// Returns the residuals of some centred columns on the `active` rivals and the unclaimed
    /// variables.
    pub fn left(&self, targets: &Matrix, claimed: &[usize], active: &[Check]) -> Matrix {
        self.left_by_predictions(
            self.left_by_columns(targets, claimed, active),
            claimed,
            active,
        )
    }

    fn left_by_predictions(&self, left: Matrix, claimed: &[usize], active: &[Check]) -> Matrix {
        match self.predictions(claimed, active) {
            Some(found) => Regression::new(self.left_by_columns(&found.columns, claimed, active))
                .residuals(&left, &[]),
            None => left,
        }
    }

    fn left_by_columns(&self, targets: &Matrix, claimed: &[usize], active: &[Check]) -> Matrix {
        let targets = self.prepared(targets.clone(), active);
        self.regression(active)
            .residuals(&targets, &self.barred(claimed, active))
    }

    /// Predicts the `claimed` variables, if curves are among the rivals and the columns miss any.
    fn predictions(&self, claimed: &[usize], active: &[Check]) -> Option<Rc<Predictions>> {
        if !active.contains(&Check::Nonlinearity) {
            return None;
        }
        let cases = self.cases;
        let predictor = Predictor {
            cases,
            interactions: self.interactions.get_or_init(|| Interactions::new(cases)),
            claimed,
            barred: [claimed, &self.derived].concat(),
            left_by: &|targets, active| self.left_by_columns(targets, claimed, active),
        };
        let leading = Vec::from_iter(
            claimed
                .iter()
                .copied()
                .filter(|&variable| variable < cases.leading()),
        );
        let of_variable = |&variable: &usize| {
            let events = events(cases.variable(variable));
            let propensities = match events.len() {
                ..MIN_EVENTS => Vec::new(),
                _ => self
                    .propensities
                    .get_or_init(|| Propensities::new(cases))
                    .columns(&events, claimed),
            };
            let values = cases.centred_variable(variable);
            if !propensities.is_empty() && self.are_scarce(&[variable]) {
                return predictor.predict_scarce(&values, &propensities);
            }
            let by_lines = cases.linear().residuals(&values, &leading).norm_squared();
            predictor.predict(variable, by_lines, propensities)
        };
        let all = || {
            Predictions::joined(&Vec::from_iter(
                claimed.iter().take(TREE_TARGETS).map(of_variable),
            ))
        };
        Some(self.last_predictions.get_or(claimed, all)).filter(|found| !found.columns.is_empty())
    }

    /// Returns the columns of the inactive rivals, and those that read a `claimed` variable.
    fn barred(&self, claimed: &[usize], active: &[Check]) -> Vec<usize> {
        let is_barred = |&index: &usize| {
            let Column { rival, reads, .. } = &self.columns[index];
            let is_off = |rival: Check| {
                !active.contains(&rival)
                    || reads.iter().any(|variable| self.derived.contains(variable))
            };
            rival.is_some_and(is_off) || reads.iter().any(|variable| claimed.contains(variable))
        };
        (0..self.columns.len()).filter(is_barred).collect()
    }

    fn takes_intercepts(&self, active: &[Check]) -> bool {
        self.has_intercepts && active.contains(&Check::Clustering)
    }

    fn prepared(&self, columns: Matrix, active: &[Check]) -> Matrix {
        match self.takes_intercepts(active) {
            true => within_episodes(self.cases, columns),
            false => columns,
        }
    }

    fn regression(&self, active: &[Check]) -> &Regression {
        self.regressions[usize::from(self.takes_intercepts(active))].get_or_init(|| {
            let values: Vec<&[f64]> = self
                .columns
                .iter()
                .map(|column| &column.values[..])
                .collect();
            let all = Matrix::from_vec(self.cases.len(), values.len(), values.concat());
            self.cases.regression(self.prepared(all, active))
        })
    }

    /// Returns the share of some columns' variance that [`Self::left`] leaves.
    pub fn share_left(&self, columns: &Matrix, claimed: &[usize], active: &[Check]) -> f64 {
        let columns = self.cases.centred(columns.clone());
        self.left(&columns, claimed, active).norm_squared() / columns.norm_squared()
    }

    /// Returns the Wald statistic of all the columns that read some variables, and its degrees of
    /// freedom.
    pub fn wald(&self, residual: &Matrix, claimed: &[usize]) -> (f64, usize) {
        let curves = [Check::Nonlinearity, Check::Memory];
        let residual = self.cases.centred(residual.clone());
        let [with, without] = [&[], claimed].map(|barred| {
            self.left_by_columns(&residual, barred, &curves)
                .norm_squared()
        });
        let reads = |column: &&Column| column.reads.iter().any(|read| claimed.contains(read));
        let spare = self.cases.len().saturating_sub(self.columns.len()) * residual.ncols();
        (
            spare as f64 * (without / with.max(f64::MIN_POSITIVE) - 1.0),
            self.columns.iter().filter(reads).count() * residual.ncols(),
        )
    }

    /// Returns the leaves of two trees on the other variables: one for the `claimed` variables, and
    /// one for the action.
    fn leaves(&self, claimed: &[usize], active: &[Check]) -> Matrix {
        let (others, barred): (Vec<_>, Vec<_>) = self
            .sorted
            .iter()
            .partition(|(variable, _)| !claimed.contains(variable));
        let others = Vec::from_iter(others.into_iter().map(|(_, sorted)| sorted));
        if !active.contains(&Check::Nonlinearity) || others.is_empty() {
            return Matrix::zeros(self.cases.len(), 0);
        }
        let grown = |targets: Matrix| {
            let first = targets.columns(0, targets.ncols().min(TREE_TARGETS));
            self.cases.centred(matrix(
                self.cases.len(),
                &splits(&others, &first.into_owned()),
            ))
        };
        let of_action = || grown(self.cases.actions());
        let leaves = self.last_leaves.get_or(claimed, || {
            let of_claim = grown(self.cases.values.select_columns(claimed));
            match barred[..] {
                [] => beside(&[&of_claim, self.action_leaves.get_or_init(of_action)]),
                _ => beside(&[&of_claim, &of_action()]),
            }
        });
        Matrix::clone(&leaves)
    }

    /// Returns the claim's z given the `active` rivals, and the share of its direction that they
    /// predict. Any `further` matrix holds one more column for each output.
    pub fn retest(
        &self,
        target: &Target,
        further: Option<&Matrix>,
        active: &[Check],
    ) -> (f64, f64) {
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
            extra.extend(scores.flat_map(|scores| simple_curves(scores.column(output).as_slice())));
            extra.extend(further.map(|columns| columns.column(output).as_slice().to_vec()));
        }
        let each = extra.len() / outputs;
        let extra = cases.centred(matrix(cases.len(), &extra));
        let leaves = self.leaves(&target.variables, active);
        let all = self.left_by_columns(
            &beside(&[&target.direction, &target.residual, &extra, &leaves]),
            &target.variables,
            active,
        );
        let score = |all: &Matrix| all.columns(0, outputs).dot(&all.columns(outputs, outputs));
        let before = score(&all);
        let mut all = self.left_by_predictions(all, &target.variables, active);
        let margin = target.scores.as_ref().map_or(NETWORK_MARGIN, |_| 1.0);
        let predictions = self.predictions(&target.variables, active);
        let bias = predictions.map_or(0.0, |predictions| {
            margin * predictions.bias(before, score(&all))
        });
        if !leaves.is_empty() {
            let last = all.columns(all.ncols() - leaves.ncols(), leaves.ncols());
            all = cases.regression(last.into_owned()).residuals(&all, &[]);
        }
        let (mut direction, mut residual) = (Vec::<f64>::new(), Vec::<f64>::new());
        for output in 0..outputs {
            let of_output = all.columns(2 * outputs + output * each, each).into_owned();
            let left = cases
                .regression(of_output)
                .residuals(&all.select_columns(&[output, outputs + output]), &[]);
            direction.extend(left.column(0).iter());
            residual.extend(left.column(1).iter());
        }
        let (whole, left) = (target.direction.norm_squared(), dot(&direction, &direction));
        // What is left of an exact copy is rounding.
        let z = if left > 1e-10 * whole {
            let each = residual.iter().zip(&direction);
            let unbiased = Vec::from_iter(each.map(|(value, along)| value - bias / left * along));
            z_score(cases, &direction, &unbiased, 0.0)
        } else {
            0.0
        };
        (z, 1.0 - left / whole.max(f64::MIN_POSITIVE))
    }

    /// Returns the share of a direction that the columns may predict by chance. A smooth direction
    /// has fewer independent values, by (1 + ρ²)/(1 − ρ²) for its autocorrelation ρ.
    pub fn by_chance(&self, direction: &Matrix) -> f64 {
        const DEVIATIONS: f64 = 4.0;
        const MOST: f64 = 0.5;
        let values = direction.as_slice();
        let squared =
            (dot(values, &values[1..]) / dot(values, values).max(f64::MIN_POSITIVE)).powi(2);
        let intercepts = usize::from(self.has_intercepts) * self.cases.episodes().count();
        let df = (self.columns.len() + intercepts) as f64;
        let if_independent = (df + DEVIATIONS * (2.0 * df).sqrt()) / self.cases.len() as f64;
        (if_independent * (1.0 + squared) / (1.0 - squared)).min(MOST)
    }
}

/// Subtracts each episode's mean (the within transformation), which gives every episode an
/// intercept.
fn within_episodes(cases: &Cases, mut columns: Matrix) -> Matrix {
    for column in columns.as_mut_slice().chunks_exact_mut(cases.len().max(1)) {
        for steps in cases.episodes() {
            let episode = &mut column[steps];
            // About its first value, a fixed column leaves exact zeros, and no rounding to regress
            // on.
            let first = episode[0];
            episode.iter_mut().for_each(|value| *value -= first);
            let mean = sum(episode) / episode.len() as f64;
            episode.iter_mut().for_each(|value| *value -= mean);
        }
    }
    columns
}
