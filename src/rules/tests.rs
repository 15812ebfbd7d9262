//! Tests the rules on a fake agent whose λ and df are known for every subset.

use proptest::collection::vec;
use proptest::prelude::*;
use statrs::distribution::{ChiSquared, ContinuousCDF};
use statrs::function::factorial::binomial;

use super::sample_size::{growth_to_bound, growth_to_claim, steps_after};
use super::{Criteria, Decision, Dendrogram, FitBudget, SetRule, Stop, decide};
use crate::base::chi_square::ChiSquare;
use crate::base::linalg::Matrix;
use crate::compute::tests::config;
use crate::compute::{Moments, Precision};
use crate::data::{Feature, Timing};
use crate::design::{Design, Hypotheses, Subset, Terms, UnitRequest, Units};
use crate::families::{Fit, Fitted, Summary};
use crate::inference::{Evidence, TestDescription};
use crate::{Correction, Monitor, Result, Unit};

const ROWS: usize = 1000;
const SIGNIFICANCE: f64 = 0.05;
const SIMPLIFIED: Criteria = Criteria {
    significance: SIGNIFICANCE,
    correction: Correction::Bonferroni,
    set_rule: None,
    max_fits: usize::MAX,
    exact_refits: true,
    effort: FitBudget {
        tree_fits: 100,
        narrowing_fits: 100,
        weighs: false,
    },
    holds_out: false,
};
const EXHAUSTIVE: SetRule = SetRule::Exhaustive {
    keeps_every_fit: true,
    max_pruned_fits: 0,
};
const BAYESIAN: SetRule = SetRule::Bayesian { exhaustive: false };

/// Subsets of units and of columns are bit masks here.
struct Agent {
    /// Each unit reads one column. Units that read the same one are exact duplicates.
    columns: Vec<usize>,
    /// A subset that reads none of a signal's columns has that signal's strength added to its λ.
    signals: Vec<(usize, f64)>,
    /// Single precision overstates λ by this much.
    rounding: f64,
    converges: bool,
    hypotheses: Hypotheses,
    summary: Summary,
    monitor: Monitor,
}

impl Agent {
    fn new(units: usize, signals: &[(usize, f64)]) -> Self {
        Self::with_lags(&vec![0; units], signals)
    }

    /// Each unit is a feature of the state from so many steps ago.
    fn with_lags(lags: &[usize], signals: &[(usize, f64)]) -> Self {
        let count = lags.len();
        let names = Vec::from_iter((0..count).map(|unit| format!("x{unit}")));
        let feature = |(name, &lag): (&String, &usize)| Feature {
            timing: Timing::State(lag),
            ..Feature::new(name, name, None)
        };
        let features = Vec::from_iter(names.iter().zip(lags).map(feature));
        let request = UnitRequest {
            kind: Unit::Feature,
            groups: &[],
            kept: &[],
            tests_lags: true,
        };
        let white = |terms: usize| {
            let mut design = Design::new(&Moments::empty(terms), terms, false);
            design.scale.fill(1.0);
            design.correlation.fill_with_identity();
            design
        };
        Self {
            columns: (0..count).collect(),
            signals: signals.to_vec(),
            rounding: 0.0,
            converges: true,
            hypotheses: Hypotheses {
                design: white(count),
                shared: white(0),
                units: Units::new(&features, &Terms::of_columns(&names), &[], &request).unwrap(),
                outputs: 1,
            },
            summary: Summary {
                log_likelihood: 0.0,
                weights: Matrix::zeros(0, 0),
                sigma: Vec::new(),
                separation: None,
                deterministic: Vec::new(),
                converged: true,
                rows_used: ROWS,
                inflation: 1.0,
            },
            monitor: Monitor::default(),
        }
    }

    /// Each unit has a signal of its own, whose drop-one test has the given p-value.
    fn with_p_values(p_values: &[f64]) -> Self {
        let signal = |(unit, &p): (usize, &f64)| (1 << unit, chi_square(1).inverse_cdf(1.0 - p));
        Self::new(
            p_values.len(),
            &Vec::from_iter(p_values.iter().enumerate().map(signal)),
        )
    }

    /// It uses unit 0 and either of the proxies 1 and 2, and ignores the other three.
    fn with_proxies() -> Self {
        Self::new(6, &[(0b001, 200.0), (0b110, 100.0)])
    }

    fn members(&self, set: usize) -> impl Iterator<Item = usize> + use<> {
        (0..self.columns.len()).filter(move |unit| set >> unit & 1 == 1)
    }

    /// Returns a subset's λ and df.
    fn truth(&self, set: usize) -> (f64, usize) {
        let read = |set| {
            self.members(set)
                .fold(0usize, |read, unit| read | 1 << self.columns[unit])
        };
        let (all, kept) = (read(usize::MAX), read(set));
        let lost = self
            .signals
            .iter()
            .filter(|(carriers, _)| carriers & all != 0 && carriers & kept == 0);
        (
            lost.map(|(_, strength)| strength).sum(),
            (all ^ kept).count_ones() as usize,
        )
    }

    fn truth_of(&self, subset: &Subset) -> (f64, usize) {
        let zeroed = self.hypotheses.units.zeroed(subset).swap_remove(0);
        self.truth(zeroed.iter().fold(usize::MAX, |set, term| set ^ 1 << term))
    }

    fn decide(&self, criteria: Criteria) -> Decision<'_> {
        decide(&criteria, self, self, &self.monitor).unwrap()
    }

    /// Applies the definition of the combinatorial rule to every subset.
    fn minimal_sufficient_sets(&self) -> Vec<usize> {
        let subsets = 1 << self.columns.len();
        let is_rejected = |set: usize| {
            let (statistic, df) = self.truth(set);
            df > 0 && chi_square(df).sf(statistic) < SIGNIFICANCE / subsets as f64
        };
        let is_answer = |&set: &usize| {
            !is_rejected(set) && self.members(set).all(|unit| is_rejected(set ^ 1 << unit))
        };
        (0..subsets).filter(is_answer).collect()
    }

    /// Works out every subset's posterior probability from its definition.
    fn posterior(&self) -> Vec<f64> {
        let units = self.columns.len();
        let weight = |set: usize| {
            let (statistic, df) = self.truth(set);
            let adds_rank = self
                .members(set)
                .all(|unit| self.truth(set ^ 1 << unit).1 > df);
            let prior = f64::from(adds_rank) / binomial(units as u64, set.count_ones().into());
            prior * (-statistic / 2.0).exp() * (ROWS as f64).powf(df as f64 / 2.0)
        };
        let weights = Vec::from_iter((0..1 << units).map(weight));
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }
}

impl Fitted for Agent {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn hypotheses(&self) -> &Hypotheses {
        &self.hypotheses
    }

    fn fit(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        let error = self.rounding * f64::from(precision == Precision::Single);
        let fit = |subset: &Subset| {
            let (statistic, df) = self.truth_of(subset);
            Fit::ratio(statistic + error, df, ROWS as f64, self.converges)
        };
        Ok(subsets.iter().map(fit).collect())
    }

    fn df(&self, subset: &Subset) -> usize {
        self.truth_of(subset).1
    }
}

impl Evidence for Agent {
    fn measure(&self, subsets: &[Subset], precision: Precision) -> Result<Vec<Fit>> {
        self.fit(subsets, precision)
    }

    fn unit_ln_p(&self, _unit: usize, fit: &Fit) -> f64 {
        ChiSquare::PLAIN.ln_p(fit.statistic, fit.df)
    }

    fn interval(&self, _unit: usize, fit: &Fit, _ln_level: f64) -> [f64; 2] {
        [0.0, fit.statistic]
    }

    fn subset_ln_p(&self, _: &Subset, fit: &Fit, _ln_level: f64) -> Result<f64> {
        Ok(ChiSquare::PLAIN.ln_p(fit.statistic, fit.df))
    }

    fn unit_critical(&self, df: usize, ln_level: f64) -> f64 {
        ChiSquare::PLAIN.critical(df, ln_level)
    }

    fn describe(&self) -> TestDescription {
        TestDescription {
            name: "fake",
            phrase: "fake",
            symbol: "λ",
            has_df: true,
            clusters: None,
            flipped: Vec::new(),
            caveats: Vec::new(),
        }
    }
}

fn chi_square(df: usize) -> ChiSquared {
    ChiSquared::new(df as f64).unwrap()
}

fn by(rule: SetRule) -> Criteria {
    Criteria {
        set_rule: Some(rule),
        ..SIMPLIFIED
    }
}

fn mask(subset: &Subset) -> usize {
    subset.ones().map(|unit| 1 << unit).sum()
}

fn masks(subsets: &[Subset]) -> Vec<usize> {
    let mut masks = Vec::from_iter(subsets.iter().map(mask));
    masks.sort_unstable();
    masks
}

/// The signals lie about the critical values, and some units are proxies or duplicates of others.
fn agents() -> impl Strategy<Value = (Vec<usize>, Vec<(usize, f64)>)> {
    let signal = (0..9usize, 0..9usize, 0.0..40.0f64);
    let signal = signal.prop_map(|(one, other, strength)| (1usize << one | 1 << other, strength));
    (vec(0..9usize, 1..9), vec(signal, 0..9))
}

proptest! {
    #![proptest_config(config(128))]

    #[test]
    fn pruned_and_exhaustive_searches_find_the_minimal_sets((columns, signals) in agents()) {
        let mut agent = Agent::new(columns.len(), &signals);
        agent.columns = columns;
        let expected = agent.minimal_sufficient_sets();
        for rule in [SetRule::Pruned, EXHAUSTIVE] {
            let answer = agent.decide(by(rule)).answer;
            assert_eq!(masks(&answer.sets), expected, "{rule:?}");
            assert_eq!(answer.cut_short, None);
        }
    }

    #[test]
    fn bayesian_masses_match_the_definition((columns, signals) in agents()) {
        let mut agent = Agent::new(columns.len(), &signals);
        agent.columns = columns;
        let expected = agent.posterior();
        let masses = agent.decide(by(BAYESIAN)).masses.unwrap();
        assert_eq!(masses.left_out, 0.0);
        for (set, mass) in &masses.sets {
            assert!((mass - expected[mask(set)]).abs() < 1e-9);
        }
        for (unit, inclusion) in masses.inclusion.iter().enumerate() {
            let holding = expected.iter().enumerate().filter(|(set, _)| set >> unit & 1 == 1);
            assert!((inclusion - holding.map(|(_, mass)| mass).sum::<f64>()).abs() < 1e-9);
        }
    }
}

#[test]
fn each_correction_gives_its_levels() {
    let agent = Agent::with_p_values(&[0.02, 0.3, 0.001, 0.014]);
    for (correction, divisors, used) in [
        (Correction::Bonferroni, [4.0; 4], 0b0100),
        (Correction::Holm, [2.0, 1.0, 4.0, 3.0], 0b1101),
        (Correction::None, [1.0; 4], 0b1101),
    ] {
        let decision = agent.decide(Criteria {
            correction,
            ..SIMPLIFIED
        });
        assert_eq!(masks(&decision.answer.sets), [used]);
        for (test, divisor) in decision.tests.iter().zip(divisors) {
            assert!((test.ln_level.exp() - SIGNIFICANCE / divisor).abs() < 1e-12);
        }
    }
}

#[test]
fn holms_procedure_stops_at_the_first_acceptance() {
    let agent = Agent::with_p_values(&[0.001, 0.02, 0.021, 0.022]);
    let decision = agent.decide(Criteria {
        correction: Correction::Holm,
        ..SIMPLIFIED
    });
    assert_eq!(masks(&decision.answer.sets), [0b0001]);
}

#[test]
fn a_close_decision_is_settled_in_double_precision() {
    // The critical value is 3.8415, and single precision gives 3.845.
    let mut agent = Agent::new(1, &[(1, 3.84)]);
    agent.rounding = 0.005;
    for exact_refits in [false, true] {
        let decision = agent.decide(Criteria {
            exact_refits,
            ..SIMPLIFIED
        });
        assert_eq!(decision.tests[0].used, !exact_refits);
    }
}

#[test]
fn a_fit_that_does_not_converge_is_never_evidence() {
    let mut agent = Agent::with_proxies();
    agent.converges = false;
    for criteria in [
        SIMPLIFIED,
        by(SetRule::Pruned),
        by(EXHAUSTIVE),
        by(BAYESIAN),
    ] {
        let decision = agent.decide(criteria);
        assert_eq!(masks(&decision.answer.sets), [0], "{criteria:?}");
        assert_eq!(decision.remainder.sufficient, None);
    }
}

#[test]
fn every_set_rule_gives_one_set_for_each_proxy() {
    let agent = Agent::with_proxies();
    for rule in [
        SetRule::Pruned,
        EXHAUSTIVE,
        SetRule::Supersets,
        SetRule::Backward,
        BAYESIAN,
    ] {
        let answer = agent.decide(by(rule)).answer;
        assert_eq!(masks(&answer.sets), [0b011, 0b101], "{rule:?}");
    }
}

#[test]
fn the_simplified_rule_reports_proxies_as_a_needed_group() {
    let agent = Agent::with_proxies();
    let decision = agent.decide(SIMPLIFIED);
    assert_eq!(masks(&decision.answer.sets), [0b001]);
    assert_eq!(decision.remainder.sufficient, Some(false));
    assert_eq!(masks(&decision.remainder.one_of), [0b110]);
    assert_eq!(mask(&decision.space(&SIMPLIFIED).unwrap()), 0b111);
}

#[test]
fn a_search_that_is_cut_short_reports_only_proven_sets() {
    let agent = Agent::with_proxies();
    for rule in [SetRule::Pruned, EXHAUSTIVE, SetRule::Backward] {
        for max_fits in 7..=64 {
            let answer = agent
                .decide(Criteria {
                    max_fits,
                    ..by(rule)
                })
                .answer;
            let sets = masks(&answer.sets);
            assert!(
                sets.iter().all(|set| [0b011, 0b101].contains(set)),
                "{rule:?}"
            );
            assert!(
                sets.len() == 2 || answer.cut_short == Some(Stop::MaxFits),
                "{rule:?}"
            );
        }
    }
}

#[test]
fn the_bayesian_search_bounds_the_mass_that_it_leaves_out() {
    let agent = Agent::new(13, &[(0b0001, 200.0), (0b0110, 100.0), (0b1000, 8.0)]);
    let expected = agent.posterior();
    for (max_fits, cut_short) in [(100, Some(Stop::MaxFits)), (usize::MAX, None)] {
        let decision = agent.decide(Criteria {
            max_fits,
            ..by(BAYESIAN)
        });
        assert_eq!(decision.answer.cut_short, cut_short);
        let masses = decision.masses.unwrap();
        let found: f64 = masses.sets.iter().map(|(set, _)| expected[mask(set)]).sum();
        assert!(masses.sets.len() < expected.len());
        assert!(1.0 - found <= masses.left_out);
        assert_eq!(masses.left_out < 1e-4, cut_short.is_none());
    }
}

#[test]
fn a_withheld_unit_leaves_every_claim_and_stays_in_the_space() {
    let agent = Agent::with_proxies();
    let mut decision = agent.decide(by(BAYESIAN));
    decision.withhold(|unit| unit == 1 || unit == 5);
    assert_eq!(mask(&decision.unconfirmed), 0b010);
    assert_eq!(masks(&decision.answer.sets), [0b001]);
    assert!(decision.remainder.one_of.is_empty());
    assert_eq!(mask(&decision.space(&by(BAYESIAN)).unwrap()), 0b011);
    assert_eq!(decision.masses.unwrap().inclusion[1], 0.5);
}

#[test]
fn the_history_is_as_deep_as_the_deepest_used_lag() {
    for lag in 0..3 {
        let agent = Agent::with_lags(&[0, 1, 2], &[(1, 100.0), (1 << lag, 100.0)]);
        let decision = agent.decide(SIMPLIFIED);
        assert_eq!([decision.depth(false), decision.depth(true)], [lag, 0]);
    }
}

#[test]
fn the_dendrogram_joins_by_absolute_correlation_and_parts_arrays_first() {
    let mut units = Agent::new(4, &[]).hypotheses.units;
    let mut correlation = Matrix::identity(4, 4);
    for (one, other, value) in [(0, 2, -0.9), (1, 3, 0.8), (0, 1, 0.5)] {
        (correlation[(one, other)], correlation[(other, one)]) = (value, value);
    }
    let groups = |units: &Units| {
        let tree = Dendrogram::new(units, &correlation, &[0, 1, 2, 3]);
        Vec::from_iter((4..=tree.root()).map(|node| tree.units(node).to_vec()))
    };
    assert_eq!(groups(&units), [vec![0, 2], vec![1, 3], vec![0, 1, 2, 3]]);
    units.names = ["a[0]", "a[1]", "b[0]", "b[1]"].map(String::from).into();
    assert_eq!(groups(&units), [vec![0, 1], vec![2, 3], vec![0, 1, 2, 3]]);
}

#[test]
fn only_a_close_test_gets_a_sample_size() {
    let growth = |p: f64| growth_to_claim(p.ln(), 0.001f64.ln(), 1);
    // The two-sided z is 2.5758 at p = 0.01, and 3.2905 at the level.
    let expected = (3.2905f64 + 0.842).powi(2) / (2.5758f64.powi(2) - 1.0);
    assert!((growth(0.01).unwrap() - expected).abs() < 1e-3);
    assert_eq!([growth(0.0009), growth(0.026)], [None; 2]);
}

#[test]
fn an_interval_shrinks_in_proportion_to_the_sample_size() {
    let agent = Agent::new(1, &[]);
    let test = agent.decide(SIMPLIFIED).tests[0];
    // The 90th percentile of χ²(1) is 2.7055, and growths are tried in steps of 2%.
    let growth = growth_to_bound(&agent, 0, &test, 0.27055).unwrap();
    assert!((10.0..10.2).contains(&growth));
}

#[test]
fn sample_sizes_round_up_to_two_digits() {
    let steps = [7, 99, 101, 1000, 12_001].map(|steps| steps_after(1.0, steps));
    assert_eq!(steps, [7, 99, 110, 1000, 13_000]);
    assert_eq!(steps_after(2.5, 1001), 2600);
}
