//! Measures the serial correlation of the scores, which is what breaks χ².
//!
//! Each step's score is multiplied by an exponentially weighted sum of the earlier ones in its
//! episode. Under a Markov policy of the fitted family these products have mean zero given the
//! past, however the states are correlated, so their self-normalised sum is close to standard
//! normal.

use super::excess::{Excess, HARMLESS};
use super::offers::SharedScores;
use super::sample::Sample;
use crate::base::linalg::dot;
use crate::compute::{DECAY_RATES, LaggedProducts, Series, Table};

/// The sums decay over these numbers of steps, to catch neighbours, drifts, and offsets that last
/// an episode.
const HORIZONS: [f64; DECAY_RATES] = [1.0, 12.0, 150.0];
/// The chance that independent scores are taken to be dependent.
const FALSE_ALARMS: f64 = 2e-5;
/// A horizon counts toward the autocorrelation time from this z on.
const NOTICEABLE: f64 = 3.0;
/// This many rows × terms × outputs take a few milliseconds.
const MAX_PRODUCTS: usize = 1 << 23;
const MIN_ROWS: usize = 2048;
/// The least length of a block that is taken as independent, in autocorrelation times.
const SHORT_BLOCK: f64 = 4.0;
/// A term with this autocorrelation passes on most of the residuals' persistence to its score.
const SMOOTH: f64 = 0.9;
/// This keeps a column of zeros from dividing by zero.
const TINY: f64 = 1e-300;

#[derive(Debug, Clone)]
pub struct Dependence {
    /// The terms whose scores are dependent, if any are.
    pub terms: Option<Vec<usize>>,
    /// The longest integrated autocorrelation time among the terms' scores, in steps.
    pub time: f64,
    /// The autocorrelation time of the residuals themselves.
    pub residual_time: f64,
    /// Each term's own time, and its most evident excess at any horizon.
    pub(super) times: Vec<f64>,
    pub(super) excess: Vec<Excess>,
    pub(super) residual_excess: Excess,
}

/// Returns the most independent blocks that `steps` can be cut into, if their scores persist for
/// `time`.
pub fn trusted_blocks(steps: usize, time: f64) -> usize {
    (steps as f64 / (SHORT_BLOCK * time)) as usize
}

/// What one horizon shows of one series of scores.
#[derive(Clone, Copy)]
struct AtHorizon {
    z: f64,
    time: f64,
}

/// How one series of scores persists.
struct Persistence([AtHorizon; DECAY_RATES]);

impl AtHorizon {
    /// Takes Σc, Σc² and Σ E[c²] over the lagged products c, and the sum of the squared scores.
    fn new([sum, observed, expected]: [f64; 3], squared_scores: f64) -> Self {
        // Rare large scores make either variance too small on its own.
        let variance = observed.max(expected).max(TINY);
        Self {
            z: sum / variance.sqrt(),
            time: 1.0 + 2.0 * sum / squared_scores.max(TINY),
        }
    }
}

impl Persistence {
    fn of_column(products: &LaggedProducts, column: usize) -> Self {
        Self(std::array::from_fn(|fade| {
            let sums = products.sums[fade].each_ref().map(|sums| sums[column]);
            AtHorizon::new(sums, products.squared_scores[column])
        }))
    }

    /// Sums the products over the terms, which shows a dependence that is too slight in any one of
    /// them.
    fn pooled(products: &LaggedProducts, terms: usize) -> Self {
        let total = |columns: &Vec<f64>| columns[..terms].iter().sum::<f64>();
        Self(std::array::from_fn(|fade| {
            let [sum, _, expected] = products.sums[fade].each_ref().map(total);
            AtHorizon::new(
                [sum, products.squared_totals[fade], expected],
                total(&products.squared_scores),
            )
        }))
    }

    fn time(&self) -> f64 {
        let noticed = self.0.iter().filter(|at| at.z > NOTICEABLE);
        noticed.map(|at| at.time).fold(1.0, f64::max)
    }

    fn excess(&self) -> Excess {
        let each = self.0.iter().map(|at| Excess::new(at.z, at.time));
        each.fold(Excess::NONE, Excess::or)
    }

    /// Half of the false alarms are shared among `tests` series like this one.
    fn is_alarming(&self, tests: usize) -> bool {
        // Φ(−z) < exp(−z²/2)/(z√(2π)), and z is about 5.
        const TAIL_DIVISOR: f64 = 12.0;
        let looks = (tests * DECAY_RATES) as f64;
        let threshold = (2.0 * (looks / (0.5 * FALSE_ALARMS * TAIL_DIVISOR)).ln()).sqrt();
        self.0
            .iter()
            .any(|at| at.z > threshold && at.time > HARMLESS)
    }
}

fn measure(sample: &Sample) -> Dependence {
    let terms = sample.data.terms();
    let products = lagged_products(sample);
    let each: Vec<Persistence> = (0..terms)
        .map(|term| Persistence::of_column(&products, term))
        .collect();
    let singled_out: Vec<usize> = (0..terms)
        .filter(|&term| each[term].is_alarming(terms))
        .collect();
    let dependent = if singled_out.is_empty() {
        let is_widespread = Persistence::pooled(&products, terms).is_alarming(1);
        is_widespread.then(|| {
            (0..terms)
                .filter(|&term| each[term].time() > HARMLESS)
                .collect()
        })
    } else {
        Some(singled_out)
    };
    let of_residuals = Persistence::of_column(&products, terms);
    // A fit absorbs some of what persists along a smooth term, so the residuals may show it better.
    let excess = |term: usize| match (each[term].excess(), of_residuals.excess()) {
        (of_term, shared) if shared.z > of_term.z && is_smooth(sample, term) => shared,
        (of_term, _) => of_term,
    };
    Dependence {
        terms: dependent,
        time: each.iter().map(Persistence::time).fold(1.0, f64::max),
        residual_time: of_residuals.time(),
        times: each.iter().map(Persistence::time).collect(),
        excess: (0..terms).map(excess).collect(),
        residual_excess: of_residuals.excess(),
    }
}

impl Dependence {
    pub fn new(sample: &Sample, shared: Option<&SharedScores>) -> Self {
        let mut dependence = measure(sample);
        if let Some(shared) = shared {
            dependence.add_shared(sample, &shared.scores);
        }
        dependence
    }

    /// Adds the per-action terms. `scores` has a column for each, and then one that is spare.
    fn add_shared(&mut self, sample: &Sample, scores: &Table) {
        let ones = Table::of(scores.rows, 1, &vec![1.0; scores.rows]);
        let series = Series {
            columns: scores,
            residual: &ones,
            variance: &ones,
            order: &sample.order,
            decay_rates: decay_rates(),
        };
        let products = series.lagged_products();
        for (column, term) in sample.data.encoding.terms.shared().enumerate() {
            let persistence = Persistence::of_column(&products, column);
            self.times[term] = persistence.time();
            self.excess[term] = persistence.excess();
            self.time = self.time.max(persistence.time());
            if persistence.is_alarming(self.times.len()) {
                self.terms.get_or_insert_default().push(term);
            }
        }
    }
}

fn decay_rates() -> [f32; DECAY_RATES] {
    HORIZONS.map(|horizon| (1.0 - 1.0 / horizon) as f32)
}

fn is_smooth(sample: &Sample, term: usize) -> bool {
    let steps = sample.order.iter().take(MIN_ROWS);
    let values: Vec<f64> = steps
        .map(|&(_, row)| sample.isolated.row(row)[term].into())
        .collect();
    dot(&values, &values[1..]) > SMOOTH * dot(&values, &values)
}

fn lagged_products(sample: &Sample) -> LaggedProducts {
    let affordable = (MAX_PRODUCTS / (sample.data.terms() * sample.residual.width)).max(MIN_ROWS);
    let series = Series {
        columns: &sample.isolated,
        residual: &sample.residual,
        variance: &sample.variance,
        order: &sample.order[..affordable.min(sample.order.len())],
        decay_rates: decay_rates(),
    };
    series.lagged_products()
}
