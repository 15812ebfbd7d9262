//! Checks the error rates on policies that are as awkward as a test of exchangeability allows.

use proptest::prelude::*;

use super::comparison::Metric;
use super::*;
use crate::base::random::{Random, normal, stream};
use crate::compute::tests::config;
use crate::options::{AuditSettings, Returns};
use crate::{Monitor, Result};

const FEATURES: usize = 4;
const STEPS: usize = 200;
const RUNS: u64 = 200;
/// The level is lenient, so that false claims are frequent enough to count.
const SIGNIFICANCE: f64 = 0.1;

type State = [f64; FEATURES];
/// A policy sees one state, its whole batch, the number of the call, and noise that the audit
/// cannot seed.
type Policy = fn(&State, &[State], usize, &mut Random) -> f64;

struct Simulated {
    setup: Setup,
    states: Vec<State>,
    pairs: Vec<(usize, usize)>,
    policy: Policy,
    returns: Returns,
    calls: usize,
    noise: Random,
}

impl Subject for Simulated {
    fn setup(&self) -> &Setup {
        &self.setup
    }

    fn load(&mut self, steps: &[usize], donors: &[usize]) -> Result<Vec<u8>> {
        self.pairs = steps.iter().copied().zip(donors.iter().copied()).collect();
        Ok(self
            .pairs
            .iter()
            .flat_map(|(step, donor)| [u8::from(step != donor); FEATURES])
            .collect())
    }

    fn restart(&mut self, _: u64) -> Result<()> {
        Ok(())
    }

    fn ask(&mut self, swaps: &Swaps) -> Result<Actions> {
        let swapped = |(&(step, donor), flags): (&(usize, usize), &[u8])| {
            std::array::from_fn(|at| self.states[if flags[at] == 1 { donor } else { step }][at])
        };
        let batch: Vec<State> = self
            .pairs
            .iter()
            .zip(swaps.features.chunks(FEATURES))
            .map(swapped)
            .collect();
        self.calls += 1;
        let act = |state| (self.policy)(state, &batch, self.calls, &mut self.noise);
        Ok(Actions {
            values: batch.iter().map(act).collect(),
            returns: self.returns,
            epsilon: f64::EPSILON,
        })
    }

    fn features(&mut self, steps: &[usize]) -> Result<Vec<f64>> {
        Ok(steps.iter().flat_map(|&step| self.states[step]).collect())
    }

    fn thumbnail(&mut self, _: usize) -> Result<Thumbnail> {
        unreachable!("no input is an image")
    }
}

/// The features are correlated, as logged ones are.
fn simulated(policy: Policy, returns: Returns, seed: u64) -> Simulated {
    let mut noise = stream(seed, &[1]);
    let state = |_| {
        let common = normal(&mut noise);
        std::array::from_fn(|_| common + 0.5 * normal(&mut noise))
    };
    let setup = Setup {
        inputs: vec![Input {
            name: "x".into(),
            labels: (0..FEATURES)
                .map(|feature| format!("x[{feature}]"))
                .collect(),
            is_image: false,
        }],
        lengths: vec![STEPS],
        has_episodes: false,
        state_size: FEATURES,
        extremes: vec![None; FEATURES],
        has_memory: false,
        policy: "a function".into(),
        policy_path: None,
        device: "cpu".into(),
        paths: Vec::new(),
        layout: "arrays",
        left_out: Vec::new(),
    };
    Simulated {
        states: (0..STEPS).map(state).collect(),
        pairs: Vec::new(),
        calls: 0,
        setup,
        policy,
        returns,
        noise,
    }
}

fn audited(subject: &mut Simulated, seed: u64) -> Findings {
    let settings = AuditSettings {
        significance: SIGNIFICANCE,
        batch_size: Some(64),
        seed,
        ..AuditSettings::default()
    };
    run(subject, &settings, &Monitor::default()).unwrap()
}

#[test]
fn false_claims_stay_within_the_significance_however_the_policy_samples() {
    use Returns::{Continuous, Discrete};
    let policies: [(&str, Returns, Policy); 7] = [
        ("normal noise", Continuous, |x, _, _, random| {
            x[0] + normal(random)
        }),
        ("heavy tails", Continuous, |x, _, _, random| {
            5.0 * x[0] + x[0] * normal(random) / normal(random).abs().sqrt()
        }),
        ("rare exploration", Continuous, |x, _, _, random| {
            x[0] + f64::from(normal(random) > 3.0)
        }),
        ("drift", Continuous, |x, _, call, _| {
            x[0] + (call as f64).sqrt() / 10.0
        }),
        ("a queue of actions", Continuous, |x, _, call, _| {
            x[0] * (1 + call % 3) as f64
        }),
        ("batch statistics", Continuous, |x, all, _, _| {
            x[0] - all.iter().map(|state| state[0]).sum::<f64>() / 64.0
        }),
        ("sampled discrete actions", Discrete, |x, _, _, random| {
            f64::from(x[0] > normal(random))
        }),
    ];
    for (name, returns, policy) in policies {
        let (mut wrong, mut found) = (0, 0);
        for seed in 0..RUNS {
            let Findings {
                outcomes,
                remainder,
                ..
            } = audited(&mut simulated(policy, returns, seed), seed);
            let has_false_group = remainder.one_of.iter().any(|group| !group.contains(0));
            wrong +=
                u64::from(has_false_group || outcomes[1..].iter().any(|outcome| outcome.is_used));
            found += u64::from(outcomes[0].is_used);
        }
        assert!(
            wrong as f64 <= SIGNIFICANCE * RUNS as f64,
            "{name}: {wrong}"
        );
        assert!(found >= RUNS * 95 / 100, "{name}: {found}");
    }
}

#[test]
fn a_shift_of_a_tenth_of_the_noise_is_found_and_measured() {
    const WEIGHT: f64 = 0.08;
    let policy: Policy = |x, _, _, random| x[0] + WEIGHT * x[1] + normal(random);
    // Each feature has a variance of 1.25, and two have a covariance of 1.
    let variance = 1.25 * (1.0 + WEIGHT * WEIGHT) + 2.0 * WEIGHT + 1.0;
    let effect = WEIGHT * (2.0 * 1.25 / variance).sqrt();
    for seed in 0..10 {
        let mut subject = simulated(policy, Returns::Continuous, seed);
        let findings = run(&mut subject, &AuditSettings::default(), &Monitor::default()).unwrap();
        let used = Vec::from_iter(findings.outcomes.iter().map(|outcome| outcome.is_used));
        assert_eq!(used, [true, true, false, false], "seed {seed}");
        let found = findings.outcomes[1].effect;
        assert!(found.low < effect && effect < found.high);
    }
}

#[test]
fn intervals_hold_the_effects_among_the_logged_states() {
    fn mean(x: &State) -> f64 {
        x[0] + 0.2 * x[1].powi(2) + 3.0 * f64::from(x[2] > 2.0)
    }
    let policies: [(f64, Policy); 2] = [
        (0.0, |x, _, _, _| mean(x)),
        (1.0, |x, _, _, random| mean(x) + normal(random)),
    ];
    for (noise, policy) in policies {
        let mut missed = 0;
        for seed in 0..RUNS {
            let mut subject = simulated(policy, Returns::Continuous, seed);
            let (outcomes, states) = (audited(&mut subject, seed).outcomes, &subject.states);
            let average =
                |of: &dyn Fn(&State) -> f64| states.iter().map(of).sum::<f64>() / STEPS as f64;
            let variance = average(&|x| mean(x).powi(2)) - average(&mean).powi(2) + noise;
            let is_missed = |(at, outcome): (usize, &Outcome)| {
                let change = |x: &State, donor: &State| {
                    mean(&std::array::from_fn(|feature| {
                        if feature == at {
                            donor[feature]
                        } else {
                            x[feature]
                        }
                    })) - mean(x)
                };
                let effect =
                    (average(&|x| average(&|donor| change(x, donor).powi(2))) / variance).sqrt();
                !(outcome.effect.low..=outcome.effect.high).contains(&effect)
            };
            missed += u64::from(outcomes.iter().enumerate().any(is_missed));
        }
        assert!(
            missed as f64 <= SIGNIFICANCE * RUNS as f64,
            "noise {noise}: {missed}"
        );
    }
}

proptest! {
    #![proptest_config(config(64))]

    /// The validity of the test rests on this symmetry alone.
    #[test]
    fn exchanging_the_second_answers_changes_the_sign_of_the_score(
        answers in prop::array::uniform4(prop::array::uniform3(0..4u8)),
        returns in prop::sample::select(&[Returns::Continuous, Returns::Discrete, Returns::Probabilities]),
        width in prop::sample::select(&[1usize, 3]),
    ) {
        let [a, b, c, d] = &answers.map(|answer| answer.map(f64::from));
        let metric = Metric { returns, epsilon: 1e-7, deviations: &[0.5, 1.0, 3.0][..width] };
        let score = |answers| metric.compare(answers, &mut [0.0; 3]).score;
        assert_eq!(score([a, b, c, d]), -score([a, b, d, c]));
    }
}
