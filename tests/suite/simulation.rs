//! Simulated agents, probes, imitation and the studies.

use std::io::Read;

use policyspace::Monitor;
use policyspace::sim::{
    Actions, Agent, Car, Configurable, ContinuousGridworld, Environment, Episode, Knob, Learner,
    Learning, Minigolf, ProbeSettings, Random, Strategy, probe,
};
use rayon::prelude::*;
use serde_json::json;

use crate::support::*;

/// The second feature varies only when ω is turned up, and the third is never seen.
struct Dial;

impl Configurable for Dial {
    fn features(&self) -> Vec<String> {
        vec!["plain".into(), "hidden".into(), "unseen".into()]
    }

    fn actions(&self) -> Actions {
        Actions::Discrete(2)
    }

    fn knobs(&self) -> Vec<Knob> {
        vec![Knob::new("spread", 0.0, 1.0)]
    }

    fn preview(&self, omega: &[f64], random: &mut Random) -> Option<Vec<f64>> {
        Some(vec![
            random.normal(),
            omega[0] * random.normal(),
            random.normal(),
        ])
    }
}

impl Agent for Dial {
    fn retrain(&mut self, _: &[f64], _: u64) -> policyspace::Result<()> {
        Ok(())
    }

    fn observe(
        &mut self,
        omega: &[f64],
        episodes: usize,
        seed: u64,
    ) -> policyspace::Result<Vec<Episode>> {
        let mut random = Random::new(seed);
        let mut play = || {
            let (mut episode, state) = (
                Episode::default(),
                self.preview(omega, &mut random).unwrap(),
            );
            episode.push(
                &state,
                &[f64::from(
                    random.uniform(0.0, 1.0) < 1.0 / (1.0 + (-state[0] - state[1]).exp()),
                )],
                0.0,
            );
            episode
        };
        Ok((0..episodes).map(|_| play()).collect())
    }
}

fn probe_dial(strategy: Strategy, seed: u64) -> policyspace::Result<Vec<String>> {
    let mut settings = ProbeSettings::default();
    (
        settings.strategy,
        settings.seed,
        settings.episodes,
        settings.significance,
    ) = (strategy, seed, 200, 0.15);
    Ok(probe(&Dial, &mut Dial, &[0.0], &settings, &Monitor::default())?.identified)
}

#[test]
fn a_users_own_environment_is_probed_within_the_significance() {
    assert_eq!(probe_dial(Strategy::Fixed, 0).unwrap(), ["plain"]);
    assert_eq!(
        probe_dial(Strategy::Coverage, 0).unwrap(),
        ["plain", "hidden"]
    );
    assert!(
        probe_dial(Strategy::Gradient, 0)
            .unwrap_err()
            .to_string()
            .contains("log-density")
    );
    // The unseen feature's share is 0.05, over nine looks.
    let found: Vec<Vec<String>> = (0..400)
        .into_par_iter()
        .map(|seed| probe_dial(Strategy::Random, seed).unwrap())
        .collect();
    assert!(
        found
            .iter()
            .filter(|names| names.contains(&"hidden".into()))
            .count()
            >= 380
    );
    assert!(
        found
            .iter()
            .filter(|names| names.contains(&"unseen".into()))
            .count()
            <= 30
    );
}

fn gain<E: Environment>(
    environment: &E,
    visible: Vec<usize>,
    learning: Learning,
    omega: &[f64],
) -> f64 {
    let earned = |steps: usize| {
        let mut schedule = learning;
        schedule.steps = steps;
        let mut agent = Learner::new(environment, visible.clone(), schedule).unwrap();
        agent.retrain(omega, 1).unwrap();
        agent
            .observe(omega, 200, 2)
            .unwrap()
            .iter()
            .map(|episode| episode.discounted_return(environment.discount()))
            .sum::<f64>()
            / 200.0
    };
    earned(learning.steps) - earned(0)
}

#[test]
fn agents_learn_in_every_environment() {
    let (mut putting, mut driving) = (Learning::new(500, 100, 0.001), Learning::new(100, 25, 0.03));
    (putting.constant, driving.hidden) = (Some(0.3), 4);
    assert!(
        gain(
            &ContinuousGridworld,
            (0..50).collect(),
            Learning::new(100, 100, 0.1),
            &[-0.5, 0.0, 0.5, 0.0]
        ) > 10.0
    );
    assert!(gain(&Minigolf, (0..5).collect(), putting, &[7.0]) > 2.0);
    assert!(gain(&Car, vec![0, 3, 4], driving, &[100.0]) > 30.0);
}

#[test]
fn a_simulated_log_is_identified_and_cloned() {
    let folder = tempfile::tempdir().unwrap();
    let paths =
        ["log.h5", "policy.npz"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    let omega = ["1"; 20].join(",");
    let simulated = json(&[
        "simulate",
        "gridworld",
        "--sees",
        "0,goal_row=0",
        "--omega",
        &omega,
        "--episodes",
        "300",
        "--out",
        &paths[0],
    ]);
    assert_eq!(simulated["true_features"], json!([0, 8]));
    let identified = json(&["identify", &paths[0]]);
    assert_eq!(
        (&identified["identified"], &identified["episodes"]),
        (&json!([["agent_row=0", "goal_row=0"]]), &json!(300))
    );

    let zero_columns = |flags: &[&str]| {
        let fit = json(&[&["imitate", &paths[0], "--out", &paths[1]], flags].concat());
        assert!(
            fit["held_out_log_likelihood"].as_f64() > fit["blind_log_likelihood"].as_f64()
                && fit["warnings"].to_string().find("not_converged").is_none(),
            "{fit}"
        );
        let mut bytes = Vec::new();
        zip::ZipArchive::new(std::fs::File::open(&paths[1]).unwrap())
            .unwrap()
            .by_name("weights.npy")
            .unwrap()
            .read_to_end(&mut bytes)
            .unwrap();
        let weights: Vec<f64> = npyz::NpyFile::new(&bytes[..]).unwrap().into_vec().unwrap();
        (0..16)
            .filter(|feature| {
                weights
                    .iter()
                    .skip(*feature)
                    .step_by(16)
                    .all(|&weight| weight == 0.0)
            })
            .count()
    };
    assert_eq!(zero_columns(&[]), 14);
    assert!((8..=14).contains(&zero_columns(&["--method", "lasso", "--strength", "0.005"])));
    for method in ["ml", "ridge", "shannon", "tsallis"] {
        assert_eq!(zero_columns(&["--method", method]), 0);
    }
}

#[test]
fn studies_repeat_on_any_number_of_threads_and_draw_their_bands() {
    let plot = tempfile::NamedTempFile::with_suffix(".svg").unwrap();
    let arguments = [
        "experiment",
        "gridworld",
        "--runs",
        "2",
        "--episodes",
        "100",
        "--strategies",
        "fixed,coverage",
        "--json",
        "--svg",
        plot.path().to_str().unwrap(),
    ];
    let run = |arguments: &[&str], threads: &str| {
        json_of(
            psi(arguments)
                .env("RAYON_NUM_THREADS", threads)
                .output()
                .unwrap(),
        )
    };
    let car = [
        "experiment",
        "car",
        "--runs",
        "3",
        "--episodes",
        "20",
        "--json",
    ];
    assert_eq!(run(&car, "1"), run(&car, "3"));
    let study = run(&arguments, "2");
    assert!(study["rows"][1]["miss_rate"].as_f64() < study["rows"][0]["miss_rate"].as_f64());
    assert!(
        std::fs::read_to_string(plot.path())
            .unwrap()
            .contains("<polygon")
    );
}

/// It bends the first feature, and the second follows that bend.
struct Bender;

impl Configurable for Bender {
    fn features(&self) -> Vec<String> {
        vec!["seen".into(), "decoy".into()]
    }

    fn actions(&self) -> Actions {
        Actions::Continuous(1, Some(0.3))
    }

    fn knobs(&self) -> Vec<Knob> {
        vec![Knob::new("spread", 0.8, 1.2)]
    }
}

impl Agent for Bender {
    fn retrain(&mut self, _: &[f64], _: u64) -> policyspace::Result<()> {
        Ok(())
    }

    fn observe(
        &mut self,
        omega: &[f64],
        episodes: usize,
        seed: u64,
    ) -> policyspace::Result<Vec<Episode>> {
        let mut random = Random::new(seed);
        let mut all = vec![Episode::default(); episodes];
        for step in 0..20 * episodes {
            let seen = omega[0] * random.normal();
            let state = [seen, seen * seen + random.normal()];
            all[step / 20].push(
                &state,
                &[seen + 0.5 * seen * seen + 0.3 * random.normal()],
                0.0,
            );
        }
        Ok(all)
    }
}

#[test]
fn a_probe_of_a_nonlinear_agent_claims_no_decoy() {
    let run = |episodes: usize, test: policyspace::Test| {
        let mut settings = ProbeSettings::default();
        (settings.episodes, settings.test, settings.rounds) = (episodes, test, 2);
        probe(&Bender, &mut Bender, &[1.0], &settings, &Monitor::default()).unwrap()
    };
    assert_eq!(
        run(100, policyspace::Test::Lr).identified,
        ["seen", "decoy"]
    );
    let found = run(100, policyspace::Test::Auto);
    assert_eq!(found.identified, ["seen"]);
    assert!(
        found
            .rounds
            .iter()
            .all(|round| round.policy.as_deref() == Some("neural"))
    );
    // With too few steps for a network, it claims nothing and says why.
    let short = run(30, policyspace::Test::Auto);
    assert!(
        short.identified.is_empty()
            && short
                .warnings
                .iter()
                .any(|warning| warning.message.contains("left out"))
    );
}
