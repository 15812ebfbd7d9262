//! Differences among agents.

use policyspace::sim::Random;
use policyspace::{Agents, Log, Monitor, identify_agents};

use crate::support::*;

const ROWS: usize = 1200;

/// Weights on three persistent features, the first through a curve, and where that one is centred.
#[derive(Clone, Copy)]
struct Agent {
    weights: [f64; 3],
    curve: Curve,
    centre: f64,
}

const PLAIN: Agent = Agent {
    weights: [0.8, 0.3, 0.0],
    curve: |x| x,
    centre: 0.0,
};

fn compared(agents: &[Agent], discrete: bool, seed: u64, flags: &str) -> Agents {
    let (random, rows) = (&mut Random::new(seed), ROWS * agents.len());
    let mut x = features(rows, 3, 0.7, random);
    (0..rows).for_each(|row| x[(row, 0)] += agents[row / ROWS].centre);
    let scores = column_of(rows, |row| {
        let Agent {
            weights: [a, b, c],
            curve,
            ..
        } = agents[row / ROWS];
        a * curve(x[(row, 0)]) + b * x[(row, 1)] + c * x[(row, 2)]
    });
    let steps = Steps::acting(x, scores, discrete, random);
    let [episodes, who] = [40, ROWS].map(|length| column_of(rows, |row| (row / length) as f64));
    let columns = as_columns(&[
        ("x", &steps.x),
        ("actions", &steps.actions),
        ("episodes", &episodes),
        ("who", &who),
    ]);
    let Flags { settings, reading } = parse(&format!("--by who {flags}"));
    identify_agents(
        &Log::from_columns(columns, &reading).unwrap(),
        &settings,
        &Monitor::default(),
    )
    .unwrap()
}

fn differing(agents: &Agents) -> Vec<&str> {
    agents
        .differences
        .iter()
        .filter(|difference| difference.differs)
        .map(|difference| difference.name.as_str())
        .collect()
}

#[test]
fn equal_agents_differ_no_more_often_than_the_significance_allows() {
    const PAIRS: u64 = 200;
    let gentle = Agent {
        curve: |x| 2.0 * (x / 2.0).tanh(),
        ..PLAIN
    };
    for (first, discrete) in [(PLAIN, false), (PLAIN, true), (gentle, false)] {
        let family = if discrete { "boltzmann" } else { "gaussian" };
        let flags = format!("--significance 0.1 --policy {family}");
        let agents = [
            first,
            Agent {
                centre: 1.5,
                ..first
            },
        ];
        let wrong = (0..PAIRS)
            .filter(|&seed| !differing(&compared(&agents, discrete, seed, &flags)).is_empty())
            .count();
        assert!(wrong as u64 <= PAIRS / 10, "{family}: {wrong}");
    }
}

#[test]
fn only_the_unit_whose_use_changes_differs() {
    for discrete in [false, true] {
        for (weights, wanted) in [([0.8, 0.3, 1.0], "x[2]"), ([0.8, -0.3, 0.0], "x[1]")] {
            let found = compared(&[PLAIN, Agent { weights, ..PLAIN }], discrete, 1, "");
            assert_eq!(differing(&found), [wanted]);
            assert!(
                found
                    .to_string()
                    .starts_with(&format!("The 2 agents differ in their use of {wanted}."))
            );
        }
    }
}

#[test]
fn networks_are_compared_in_their_curves_too() {
    let even = Agent {
        curve: |x| 3.0 * x.abs(),
        ..PLAIN
    };
    let moved = compared(
        &[
            even,
            Agent {
                centre: 0.7,
                ..even
            },
        ],
        false,
        2,
        "",
    );
    assert!(
        moved
            .agents
            .iter()
            .all(|(_, outcome)| outcome.as_ref().unwrap().policy == "neural")
    );
    assert!(differing(&moved).is_empty());
    let flipped = Agent {
        curve: |x| -3.0 * x.abs(),
        ..PLAIN
    };
    assert_eq!(
        differing(&compared(&[even, flipped], false, 2, "")),
        ["x[0]"]
    );
}

#[test]
fn a_gradual_change_among_many_agents_is_found_and_drawn() {
    let agents = Vec::from_iter((0..12).map(|stage| Agent {
        weights: [0.8, 0.3, 0.04 * f64::from(stage)],
        ..PLAIN
    }));
    let found = compared(&agents, false, 3, "");
    assert_eq!(differing(&found), ["x[2]"]);
    assert_eq!(found.differences[2].between.as_ref().unwrap()[0], "0");
    assert_eq!(found.to_html().matches("<polyline").count(), 3);
}

#[test]
fn agents_that_share_no_states_are_not_called_alike() {
    let found = compared(
        &[
            PLAIN,
            Agent {
                centre: 30.0,
                ..PLAIN
            },
        ],
        false,
        4,
        "",
    );
    assert_eq!(found.warnings[0].code, "little_overlap");
    assert!(
        found
            .to_string()
            .starts_with("The 2 agents could not be compared.")
    );
}

#[test]
fn logs_keep_their_order_and_columns_combine() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, weight: f64| {
        let [x, noise] =
            [0, 1].map(|seed| noise(ROWS, 1, 0.0, &mut Random::new(seed + weight as u64 * 2)));
        let seed = column_of(ROWS, |row| [10.0, 2.0][row % 2]);
        let path = folder.path().join(name);
        std::fs::copy(
            table_file(&[
                ("x", &x),
                ("seed", &seed),
                ("action", &(&x * weight + noise)),
            ]),
            &path,
        )
        .unwrap();
        path.to_str().unwrap().to_owned()
    };
    let [late, early] = [write("late.csv", 1.0), write("early.csv", 0.0)];
    let found = json(&["compare", &late, &early, "--by", "seed"]);
    let names = Vec::from_iter(found["agents"].as_object().unwrap().keys());
    assert_eq!(names, ["2/late", "2/early", "10/late", "10/early"]);
    assert_eq!(found["differences"][0]["differs"], true);
    assert_eq!(
        psi(&["compare", &late]).output().unwrap().status.code(),
        Some(2)
    );
}

#[test]
fn agents_with_no_action_in_common_are_not_compared() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, labels: [&str; 2]| {
        let random = &mut Random::new(0);
        let mut line = |_| {
            let x = random.normal();
            format!("{x},{}\n", labels[usize::from(x > random.normal())])
        };
        let path = folder.path().join(name);
        std::fs::write(
            &path,
            format!("x,action\n{}", String::from_iter((0..ROWS).map(&mut line))),
        )
        .unwrap();
        path.to_str().unwrap().to_owned()
    };
    let found = json(&[
        "compare",
        &write("a.csv", ["left", "right"]),
        &write("b.csv", ["l", "r"]),
    ]);
    assert!(found["differences"][0]["between"].is_null());
    assert_eq!(found["warnings"][0]["code"], "different_actions");
}
