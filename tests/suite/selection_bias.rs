//! Rows that an outcome has kept or split.

use policyspace::sim::Random;
use policyspace::{Agents, Log, Monitor, Verdict, identify_agents};

use crate::contexts::{DRONE, Drone};
use crate::narrowing::verdicts;
use crate::support::*;

fn agents_of(columns: &[(&str, &Matrix)], flags: &str) -> Agents {
    let Flags { settings, reading } = parse(flags);
    let file = table_file(columns);
    let log = Log::open(&[&file], &reading).unwrap();
    identify_agents(&log, &settings, &Monitor::default()).unwrap()
}

#[test]
fn an_unseen_cause_of_an_outcome_is_unconfirmed_however_the_rows_are_chosen() {
    let [goal, wind, noise] = [0, 1, 2].map(|seed| noise(6000, 1, 0.0, &mut Random::new(seed)));
    let ok = column_of(6000, |row| f64::from((noise[row] + wind[row]).abs() < 0.7));
    let actions = &goal + noise;
    let table = |name| {
        [
            ("goal", &goal),
            ("wind", &wind),
            (name, &ok),
            ("action", &actions),
        ]
    };
    for flags in [
        "--where ok==1",
        "--where ok==1 --features *",
        "--where ok>0 --exclude ok",
        "--weights ok",
    ] {
        let report = run_table(&table("ok"), flags).unwrap();
        assert_eq!(
            verdicts(&report),
            [Verdict::Used, Verdict::Unconfirmed],
            "{flags}"
        );
        assert!(
            report.units[1]
                .reason
                .as_ref()
                .unwrap()
                .contains("chosen by ok")
        );
    }
    // A column is taken for an outcome by its name, or because it changes within episodes.
    let episodes = column_of(6000, |row| (row / 50) as f64);
    for (name, marks) in [("success", None), ("kept", Some(("episode", &episodes)))] {
        let columns = Vec::from_iter(table(name).into_iter().chain(marks));
        let found = agents_of(&columns, &format!("--by {name}"));
        assert!(found.to_string().starts_with("No difference"), "{found}");
        for (_, report) in found.agents {
            assert_ne!(report.unwrap().units[1].verdict, Verdict::Used);
        }
    }
}

/// Splits 6,000 steps by `ids`, under a name that says nothing about them.
fn split_by(ids: &Matrix, length: usize, flags: &str, [x, wind, actions]: [&Matrix; 3]) -> Agents {
    let episodes = column_of(6000, |row| (row / length) as f64);
    let marks = (length > 1).then_some(("episode", &episodes));
    let columns = [("x", x), ("wind", wind), ("kind", ids), ("action", actions)];
    let columns = Vec::from_iter(columns.into_iter().chain(marks));
    agents_of(&columns, &format!("--by kind {flags}"))
}

#[test]
fn an_outcome_of_whole_episodes_makes_no_difference_under_any_name() {
    for (seed, length) in [(0, 1), (3, 5), (6, 5), (9, 30), (12, 30)] {
        let [x, winds, noise] =
            [0, 1, 2].map(|at| noise(6000, 1, 0.0, &mut Random::new(seed + at)));
        let wind = column_of(6000, |row| winds[row / length]);
        let kept = column_of(6000, |row| {
            let summed = noise.rows(row / length * length, length).sum();
            f64::from((wind[row] + summed / (length as f64).sqrt()).abs() < 0.7)
        });
        let found = split_by(&kept, length, "", [&x, &wind, &(&noise - &x)]);
        assert!(
            found.differences.iter().all(|unit| !unit.differs),
            "{found}"
        );
        for (_, report) in found.agents {
            let verdicts = verdicts(&report.unwrap());
            assert!(verdicts[0] == Verdict::Used && verdicts[1] != Verdict::Used);
        }
    }
}

const SHORT: Drone = Drone {
    episodes: 1200,
    steps: 5,
    push: 0.15,
    ..DRONE
};

/// Joins the drones' flights, with two more columns: the drone, and whether the episode ends near
/// zero.
fn flights(drones: &[Drone]) -> Matrix {
    let logs = Vec::from_iter(drones.iter().zip(0..).map(|(drone, seed)| drone.fly(seed)));
    Matrix::from_fn(6000 * drones.len(), 6, |row, column| {
        let (drone, step) = (row / 6000, row % 6000);
        match column {
            0 => (row / 5) as f64,
            4 => drone as f64,
            5 => f64::from(logs[drone][(step / 5 * 5 + 4, 1)].abs() < 0.5),
            _ => logs[drone][(step, column)],
        }
    })
}

fn compare_flights(log: &Matrix, outcome: &str, flags: &str) -> Agents {
    let names = Drone::NAMES.into_iter().chain(["checkpoint", outcome]);
    let columns = [0, 1, 2, 3, 4, 5].map(|column| log.select_columns(&[column]));
    let flags = format!("--features x,wind {flags}");
    agents_of(&Vec::from_iter(names.zip(&columns)), &flags)
}

fn wind_verdicts(found: &Agents) -> Vec<Verdict> {
    let reports = found
        .agents
        .iter()
        .map(|(_, report)| report.as_ref().unwrap());
    reports.map(|report| report.units[1].verdict).collect()
}

fn assert_gain_is_withheld(found: &Agents) {
    let gain = &found.differences[0];
    assert!(gain.p_value < gain.level && !gain.differs, "{found}");
    assert_eq!(found.warnings[0].code, "possible_outcome");
}

#[test]
fn episodes_that_end_well_do_not_differ_in_any_order_or_under_any_name() {
    let log = flights(&[SHORT]);
    let mut order = Vec::from_iter(0..log.nrows());
    order.sort_by_key(|&row| log[(row, 5)] as u8);
    let mut sorted = log.select_rows(&order);
    sorted.set_column(0, &log.column(0));
    for log in [&log, &sorted] {
        for name in ["kind", "cluster_id", "clusterId", "cluster/id", "7"] {
            let found = compare_flights(log, name, &format!("--by {name}"));
            assert_gain_is_withheld(&found);
            assert!(!wind_verdicts(&found).contains(&Verdict::Used), "{found}");
        }
    }
    let kept = compare_flights(&log, "kind", "--by kind --where kind==1");
    assert_eq!(wind_verdicts(&kept), [Verdict::Unconfirmed]);
}

#[test]
fn logs_that_are_named_like_outcomes_are_checked() {
    let (log, folder) = (flights(&[SHORT]), tempfile::tempdir().unwrap());
    let paths = [("FailedRuns.csv", 0.0), ("rest.csv", 1.0)].map(|(name, outcome)| {
        let rows = Vec::from_iter((0..log.nrows()).filter(|&row| log[(row, 5)] == outcome));
        let columns = [0, 1, 2, 3].map(|column| log.select_columns(&[column]).select_rows(&rows));
        let file = table_file(&Vec::from_iter(Drone::NAMES.into_iter().zip(&columns)));
        std::fs::copy(file, folder.path().join(name)).unwrap();
        folder.path().join(name)
    });
    let Flags { settings, reading } = parse("--by @log");
    let log = Log::open(&paths, &reading).unwrap();
    assert_gain_is_withheld(&identify_agents(&log, &settings, &Monitor::default()).unwrap());
}

#[test]
fn one_checkpoints_use_confirms_no_claim_of_another() {
    let log = flights(&[SHORT, Drone { feel: 0.3, ..SHORT }]);
    let found = compare_flights(&log, "kind", "--by checkpoint,kind");
    let used = wind_verdicts(&found)
        .into_iter()
        .map(|verdict| verdict == Verdict::Used);
    assert!(used.eq([false, false, true, true]), "{found}");
}

#[test]
fn a_difference_under_a_filter_must_hold_without_it() {
    let filtered = |drones: [Drone; 2]| {
        compare_flights(&flights(&drones), "kind", "--by checkpoint --where kind==1")
    };
    assert_gain_is_withheld(&filtered([0.2, 1.0].map(|noise| Drone { noise, ..SHORT })));
    let found = filtered([0.0, 0.2].map(|feel| Drone { feel, ..SHORT }));
    assert!(
        found.differences[1].differs && found.warnings.is_empty(),
        "{found}"
    );
}

#[test]
fn weights_that_cancel_among_all_the_rows_are_still_claimed() {
    let [x, wind, noise] = [0, 1, 2].map(|seed| noise(6000, 1, 0.0, &mut Random::new(seed)));
    let ids = column_of(6000, |row| (row / 3000) as f64);
    let actions = column_of(6000, |row| {
        noise[row] - x[row] + 0.6 * (2.0 * ids[row] - 1.0) * wind[row]
    });
    let found = split_by(&ids, 1, "", [&x, &wind, &actions]);
    assert_eq!(wind_verdicts(&found), [Verdict::Used; 2]);
}

#[test]
fn noise_that_follows_another_feature_confirms_no_claim() {
    let [x, gust, noise] = [0, 1, 2].map(|seed| noise(6000, 1, 0.0, &mut Random::new(seed)));
    let spread = |row: usize| 0.3 + x[row].abs();
    let wind = column_of(6000, |row| x[row] + spread(row) * gust[row]);
    let actions = column_of(6000, |row| spread(row) * noise[row] - x[row]);
    let kept = column_of(6000, |row| f64::from((noise[row] + gust[row]).abs() < 0.7));
    let found = split_by(&kept, 1, "--policy gaussian", [&x, &wind, &actions]);
    assert_eq!(wind_verdicts(&found), [Verdict::Unconfirmed; 2]);
}

#[test]
fn opposite_weights_that_no_outcome_could_make_are_a_difference() {
    let [x, wind, noise] = [0, 1, 2].map(|seed| noise(6000, 1, 0.0, &mut Random::new(seed)));
    // Each episode shows the weight, or the user vouches for them.
    for (weight, length, turn, flags) in [
        (0.5, 30, 30, ""),
        (0.1, 30, 3000, "--exogenous"),
        (0.1, 1, 3000, "--exogenous"),
        (0.1, 30, 30, "--exogenous"),
    ] {
        let ids = column_of(6000, |row| (row / turn % 2) as f64);
        let actions = column_of(6000, |row| {
            noise[row] - x[row] + weight * (2.0 * ids[row] - 1.0) * wind[row]
        });
        let found = split_by(&ids, length, flags, [&x, &wind, &actions]);
        let differ = Vec::from_iter(found.differences.iter().map(|unit| unit.differs));
        assert_eq!(differ, [false, true], "{found}");
    }
}

#[test]
fn a_blind_agent_borrows_no_claim_when_two_columns_may_be_outcomes() {
    let mut log = flights(&[SHORT, Drone { feel: 0.3, ..SHORT }]);
    let names = Drone::NAMES.into_iter().chain(["condition", "success"]);
    // Every other failure has a gap in place of its zero.
    for row in (0..log.nrows()).filter(|row| row / 5 % 2 == 0) {
        if log[(row, 5)] == 0.0 {
            log[(row, 5)] = f64::NAN;
        }
    }
    let columns = [0, 1, 2, 3, 4, 5].map(|column| log.select_columns(&[column]));
    let columns = Vec::from_iter(names.zip(&columns));
    for flags in [
        "--by condition --where success==1",
        "--by condition,success --drop-missing",
    ] {
        let found = agents_of(&columns, &format!("--features x,wind {flags}"));
        for ((name, _), verdict) in found.agents.iter().zip(wind_verdicts(&found)) {
            assert_eq!(verdict == Verdict::Used, name.starts_with('1'), "{found}");
        }
    }
    let flags = "--features x,wind --where condition==0 --where success==1";
    let report = run_table(&columns, flags).unwrap();
    assert_eq!(report.units[1].verdict, Verdict::Unconfirmed);
}

#[test]
fn rows_with_no_agent_count_among_those_that_an_outcome_chose_from() {
    let mut log = flights(&[SHORT]);
    log.column_mut(5)
        .apply(|ok| *ok = if *ok > 0.0 { 1.0 } else { f64::NAN });
    let found = compare_flights(&log, "kind", "--by kind --drop-missing");
    assert_eq!(wind_verdicts(&found), [Verdict::Unconfirmed]);
}
