//! `--by`: one answer for each agent of a mixed log.

use policyspace::sim::Random;
use policyspace::{Agents, Column, Log, Monitor, Result, identify_agents};
use proptest::prelude::*;
use serde_json::json;

use crate::support::*;

/// The agents take turns of `turn` rows. Episodes of 50 rows are numbered across the whole log.
fn mixed(agents: &[Steps], turn: usize, flags: &str) -> Result<Agents> {
    let mut order: Vec<(usize, usize)> = agents
        .iter()
        .enumerate()
        .flat_map(|(agent, steps)| (0..steps.x.nrows()).map(move |row| (agent, row)))
        .collect();
    order.sort_by_key(|&(agent, row)| (row / turn, agent));
    let rows = |part: fn(&Steps) -> &Matrix| -> Vec<f64> {
        order
            .iter()
            .flat_map(|&(agent, row)| {
                part(&agents[agent])
                    .row(row)
                    .iter()
                    .copied()
                    .collect::<Vec<_>>()
            })
            .collect()
    };
    let ids = |id: fn(usize, usize) -> usize| {
        order
            .iter()
            .map(|&(agent, row)| id(agent, row) as u32)
            .collect::<Vec<_>>()
    };
    let (width, taken) = (agents[0].actions.ncols(), rows(|steps| &steps.actions));
    let columns = vec![
        Column::real("x", agents[0].x.ncols(), rows(|steps| &steps.x))?,
        if agents[0].discrete {
            Column::integer("actions", width, taken)
        } else {
            Column::real("actions", width, taken)
        }?,
        Column::integer("episodes", 1, ids(|agent, row| 1000 * agent + row / 50))?,
        Column::integer("who", 1, ids(|agent, _| agent))?,
    ];
    let Flags { settings, reading } = parse(&format!("--by who {flags}"));
    identify_agents(
        &Log::from_columns(columns, &reading)?,
        &settings,
        &Monitor::default(),
    )
}

fn agents(count: usize, discrete: bool, random: &mut Random) -> Vec<Steps> {
    let agent = |index: usize| {
        let steps = Steps::linear(
            features(600 + 130 * index, 3, 0.0, random),
            &[0.5; 3][..index % 4],
            2,
            discrete,
            random,
        );
        Steps {
            episode_length: Some(50),
            ..steps
        }
    };
    (0..count).map(agent).collect()
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn an_agent_gets_the_same_answer_alone_or_mixed_in_any_way(seed: u64, discrete: bool, count in 1..9usize, turn in prop_oneof![1..20usize, 200..2000usize]) {
        let agents = agents(count, discrete, &mut Random::new(seed));
        for backend in backends() {
            let found = mixed(&agents, turn, &format!("--backend {backend}")).unwrap();
            assert_eq!(found.agents.len(), count);
            for ((_, got), alone) in found.agents.into_iter().zip(&agents) {
                let (got, wanted) = (got.unwrap(), alone.run(""));
                assert_statistics(&statistics(&got), &statistics(&wanted), 1.0);
                assert_eq!((got.rows, got.episodes), (wanted.rows, wanted.episodes));
            }
        }
    }
}

#[test]
fn a_gap_is_named_by_its_row_in_the_whole_log_or_dropped_from_its_agent() {
    let mut agents = agents(2, false, &mut Random::new(0));
    agents[1].x[(7, 2)] = f64::NAN;
    for (turn, row) in [(1, 15), (1000, 607)] {
        let message = mixed(&agents, turn, "").unwrap_err().to_string();
        assert!(
            message.contains(&format!("x[2] is missing (empty or NaN) in row {row}.")),
            "{message}"
        );
        let found = mixed(&agents, turn, "--drop-missing").unwrap().agents;
        let reports: Vec<_> = found
            .iter()
            .map(|(_, report)| report.as_ref().unwrap())
            .collect();
        assert_eq!(
            reports
                .iter()
                .map(|report| (report.rows, warns(report, "rows_dropped")))
                .collect::<Vec<_>>(),
            [(600, false), (729, true)]
        );
    }
}

#[test]
fn each_agent_of_a_mixed_log_gets_its_own_answer() {
    let (file, table) = (
        tempfile::NamedTempFile::with_suffix(".csv").unwrap(),
        std::fs::read_to_string(fixture("table.csv")).unwrap(),
    );
    let mut text = "a,b,c,action,episode,who\n1,2,3,0,0,brief\n".to_owned();
    for line in table.lines().skip(1) {
        let cells: Vec<&str> = line.split(',').collect();
        text += &format!(
            "{line},plain\n{},swapped\n",
            [cells[1], cells[0], cells[2], cells[3], cells[4]].join(",")
        );
    }
    std::fs::write(&file, text).unwrap();
    for backend in backends() {
        let agents = &json(&[
            "identify",
            file.path().to_str().unwrap(),
            "--by",
            "who",
            "--backend",
            backend,
        ])["agents"];
        assert_eq!(
            (
                &agents["plain"]["identified"],
                &agents["swapped"]["identified"]
            ),
            (&json!([["a", "c"]]), &json!([["b", "c"]]))
        );
        assert!(
            agents["plain"]["episodes"] == 12
                && agents["brief"]["error"]
                    .as_str()
                    .unwrap()
                    .contains("too few rows")
        );
    }
}

#[test]
fn a_column_of_an_array_may_tell_the_agents_apart() {
    let mut x = noise(4000, 3, 0.0, &mut Random::new(0));
    x.set_column(1, &column_of(4000, |row| (row % 2) as f64).column(0));
    let sway = noise(4000, 1, 0.0, &mut Random::new(1));
    let actions = column_of(4000, |row| x[(row, 2 * (row % 2))] + sway[row]);
    let Flags { settings, reading } = parse("--by obs[1]");
    let columns = as_columns(&[("obs", &x), ("actions", &actions)]);
    let log = Log::from_columns(columns, &reading).unwrap();
    assert_eq!(log.feature_names(), ["obs[0]", "obs[2]"]);
    let found = identify_agents(&log, &settings, &Monitor::default()).unwrap();
    let used = found
        .agents
        .into_iter()
        .map(|(_, report)| report.unwrap().identified);
    assert_eq!(Vec::from_iter(used), [[["obs[0]"]], [["obs[2]"]]]);
}
