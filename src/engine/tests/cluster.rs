//! Workers give one machine's answer, however often they lose all that they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clap::Parser;
use rand::RngExt;
use tempfile::TempDir;

use super::*;
use crate::base::monitor::lock;
use crate::compute::tests::round_tripped;
use crate::report::WireReport;

/// Worker states in this process. One is replaced after every so many tasks.
struct Forgetful {
    worker_states: Vec<Mutex<WorkerState>>,
    threads: Engine,
    lifetime: usize,
    tasks: AtomicUsize,
    bytes: AtomicUsize,
}

impl Workers for Forgetful {
    fn slots(&self) -> usize {
        self.worker_states.len()
    }

    fn memory(&self) -> Option<u64> {
        None
    }

    fn call(&self, slot: usize, _: &str, request: &[u8], _: &dyn Fn() -> bool) -> Result<Vec<u8>> {
        let mut worker_state = lock(&self.worker_states[slot]);
        if (self.tasks.fetch_add(1, Relaxed) + 1).is_multiple_of(self.lifetime) {
            *worker_state = WorkerState::default();
        }
        let worker_state = &*worker_state;
        // A caller's thread must only wait, as it would for a network.
        let answer = std::thread::scope(|scope| {
            scope
                .spawn(|| self.threads.serve(worker_state, request))
                .join()
        })
        .unwrap();
        self.bytes.fetch_add(request.len() + answer.len(), Relaxed);
        Ok(answer)
    }
}

fn workers(slots: usize, lifetime: usize) -> Arc<Forgetful> {
    Arc::new(Forgetful {
        worker_states: (0..slots).map(|_| Mutex::default()).collect(),
        threads: Engine::with_threads(slots).unwrap(),
        lifetime,
        tasks: AtomicUsize::new(0),
        bytes: AtomicUsize::new(0),
    })
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    reading: ReadOptions,
}

/// Gives the parts of each report's JSON that do not depend on where it ran.
fn answer(engine: &Engine, paths: &[PathBuf], flags: &str) -> Result<Vec<serde_json::Value>> {
    let Flags { settings, reading } =
        Flags::parse_from(["psi"].into_iter().chain(flags.split_whitespace()));
    let monitor = Monitor::default();
    let log = engine.open(paths, &reading, &monitor)?;
    let reports = match reading.by {
        Some(_) => engine
            .identify_agents(&log, &settings, &monitor)?
            .agents
            .into_iter()
            .map(|(_, outcome)| outcome)
            .collect(),
        None => vec![engine.identify(&log, &settings, &monitor)],
    };
    let json = |report: Result<Report>| {
        let report = report?;
        assert!(report.to_html().contains("<svg"));
        let fields = [
            "rows",
            "episodes",
            "policy",
            "test",
            "identified",
            "units",
            "log",
            "history",
            "doubtful",
        ];
        let json = serde_json::json!(report);
        let codes = report.warnings.iter().map(|warning| &warning.code);
        Ok(serde_json::json!([
            fields.map(|name| &json[name]),
            Vec::from_iter(codes),
            report.gate.map(|gate| gate.ruling)
        ]))
    };
    reports.into_iter().map(json).collect()
}

fn agree(got: &serde_json::Value, wanted: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Number, Object};
    match (got, wanted) {
        (Number(_), Number(_)) => {
            let [got, wanted] = [got, wanted].map(|number| number.as_f64().unwrap());
            (got - wanted).abs() <= tolerance(wanted.abs())
        }
        (Array(got), Array(wanted)) => {
            got.len() == wanted.len() && got.iter().zip(wanted).all(|(a, b)| agree(a, b))
        }
        (Object(got), Object(wanted)) => {
            wanted.iter().all(|(name, field)| agree(&got[name], field))
        }
        _ => got == wanted,
    }
}

#[track_caller]
fn assert_as_on_one_machine(paths: &[PathBuf], flags: &str, workers: Arc<Forgetful>) {
    let wanted = answer(&Engine::default(), paths, flags).unwrap().into();
    let got = answer(&Engine::default().with_workers(workers), paths, flags)
        .unwrap()
        .into();
    assert!(agree(&got, &wanted), "{paths:?} {flags}\n{got}\n{wanted}");
}

/// Episodes run on from one shard into the next. The first shard lacks a colour, a gear and a choice.
fn shards(lengths: &[usize]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut random = stream(3, &[]);
    let mut row = 0;
    for (shard, length) in lengths.iter().enumerate() {
        let mut text =
            String::from("episode,who,turn,x,y,decoy,colour,gear,w,choice,amount,clipped,bent\n");
        for _ in 0..*length {
            let [x, y, z, noise] = [(); 4].map(|()| normal(&mut random));
            let level = random.random_range(usize::from(shard == 0)..3);
            let colour = ["blue", "green", "red"][level];
            let choice = ["left", "right", "brake"]
                [usize::from(x + noise > 0.0).max(2 * usize::from(shard > 0 && z > 1.0))];
            let amount = x + 0.3 * level as f64 + noise;
            let [clipped, bent] = [amount.clamp(-1.0, 1.0), (2.0 * x).sin() + 0.3 * noise];
            let (episode, who, turn, weight) = (row / 70, row / 1100, row % 3, 1.0 + y.abs());
            let decoy = x * x + 0.5 * normal(&mut random);
            writeln!(text, "{episode},{who},{turn},{x},{y},{decoy},{colour},{level},{weight},{choice},{amount},{clipped},{bent}").unwrap();
            row += 1;
        }
        std::fs::write(folder.path().join(format!("{shard}.csv")), text).unwrap();
    }
    folder
}

#[test]
fn every_family_rule_and_test_gives_one_machine_s_answer() {
    let folder = shards(&[900, 1500, 300, 700]);
    for (case, flags) in [
        "--actions choice --features x,y,colour --policy boltzmann",
        "--actions choice --features x,y,gear --categorical gear --policy boltzmann --test robust",
        "--actions choice --features colour,gear --test lr --rule combinatorial",
        "--actions choice --features x,y --policy boltzmann --lags 2 --rule bayesian",
        "--actions amount --features x,y,colour --test robust",
        "--actions amount --features x,y --weights w --policy gaussian",
        "--actions amount --features x,y,gear --forbid y --min-effect 0.01",
        "--actions amount --features x,y --shift 1 --lags 1 --rule combinatorial --search exhaustive",
        "--actions clipped --features x,y,gear --bounds=-1,1 --policy gaussian --test robust",
        "--actions bent --features x,decoy --hidden 8 --forbid decoy --min-effect 0.05",
        "--actions bent --features x,y --policy neural --test lr --hidden 4",
        "--actions amount --features x,y,colour --by who --shift 1",
        "--actions choice --features x,y --by turn --policy boltzmann",
    ].into_iter().enumerate() {
        let (slots, lifetime) = [(2, 7), (3, 11), (7, usize::MAX)][case % 3];
        assert_as_on_one_machine(&[folder.path().into()], flags, workers(slots, lifetime));
    }
}

#[test]
fn networks_stream_a_log_that_the_workers_hold() {
    let folder = shards(&[15_000; 2]);
    let flags = "--actions bent --features x,y --policy neural --hidden 4 --memory 1500K";
    assert_as_on_one_machine(&[folder.path().into()], flags, workers(2, 50));
}

#[test]
fn a_table_of_decisions_is_shared_out_too() {
    let flags =
        "--decision trip --alternative mode --actions chosen --forbid income --min-effect 0.01";
    assert_as_on_one_machine(&["data/commute.csv".into()], flags, workers(3, 9));
}

/// These fixtures are damaged on purpose, are not logs, or cannot be read without options.
const UNREADABLE: [&str; 17] = [
    "absurd.h5",
    "absurd.npz",
    "batched.h5",
    "empty.h5",
    "foreign",
    "foreign/absurd.h5",
    "foreign/null_struct.feather",
    "foreign/pandas_table.h5",
    "make.py",
    "make_foreign.py",
    "mismatched.h5",
    "paths.h5",
    "policy_v1.h5",
    "policy_v1.npz",
    "policy_v2_levels.h5",
    "policy_v2_network.npz",
    "policy_v3_linear_path.npz",
];

#[test]
fn every_layout_is_read_as_on_one_machine() {
    let root = Path::new("tests/data");
    let mut unreadable = BTreeMap::new();
    for folder in [root, &root.join("foreign")] {
        for entry in std::fs::read_dir(folder).unwrap() {
            let paths = [entry.unwrap().path()];
            match answer(&Engine::default(), &paths, "--test lr") {
                Ok(_) => assert_as_on_one_machine(&paths, "--test lr", workers(2, 5)),
                Err(error) => {
                    unreadable.insert(paths[0].clone(), error.to_string());
                }
            }
        }
    }
    let listed = BTreeSet::from(UNREADABLE.map(|name| root.join(name)));
    assert!(unreadable.keys().eq(&listed), "{unreadable:#?}");
}

#[test]
fn private_fields_reach_a_worker_and_stay_out_of_the_json() {
    let log = log(Acting::Noisily, 300, 3);
    let mut report = identify(&log, &Settings::default(), &Monitor::default()).unwrap();
    report.warnings = vec![crate::Warning::new("few_rows", "Log more.")];
    let json = serde_json::json!([report, report.settings]);

    report.warnings[0] = report.warnings[0].clone().about("clusters");
    report.log.has_decisions = true;
    report.log.beside = vec!["each row weighs w".into()];
    report.settings.keep_subsets = true;
    report.settings.skips_policy = true;
    report.settings.compared_rows = 7;
    assert_eq!(serde_json::json!([report, report.settings]), json);

    let parts =
        |report: &Report| format!("{:?}", (&report.warnings, &report.log, &report.settings));
    let sent = parts(&report);
    assert_eq!(parts(&round_tripped(&WireReport(report)).0), sent);
}

#[test]
fn no_more_crosses_the_network_for_more_rows() {
    let bytes = |rows: usize| {
        let (folder, workers) = (shards(&[rows; 2]), workers(2, usize::MAX));
        let flags = "--actions amount --features x,y,gear --categorical gear --weights w --forbid y --min-effect 0.01";
        answer(
            &Engine::default().with_workers(workers.clone()),
            &[folder.path().into()],
            flags,
        )
        .unwrap();
        workers.bytes.load(Relaxed)
    };
    let [few, many] = [15_000, 45_000].map(bytes);
    assert!(many < few + few / 10, "{few} and {many}");
}

#[test]
fn a_shard_that_cannot_be_read_is_named() {
    let folder = shards(&[200; 3]);
    let engine = Engine::default().with_workers(workers(2, usize::MAX));
    let paths = [0, 1, 2].map(|shard| folder.path().join(format!("{shard}.csv")));
    let options = ReadOptions {
        actions: vec!["amount".into()],
        features: vec!["x".into()],
        ..ReadOptions::default()
    };
    let forgetful = Engine::default().with_workers(workers(2, 1));
    let log = forgetful
        .open(&paths, &options, &Monitor::default())
        .unwrap();
    std::fs::write(&paths[2], b"PAR1 is not enough").unwrap();
    let later = forgetful
        .identify(&log, &Settings::default(), &Monitor::default())
        .err();
    for error in [
        later,
        engine.open(&paths, &options, &Monitor::default()).err(),
    ] {
        assert!(
            error.as_ref().unwrap().to_string().contains("2.csv"),
            "{error:?}"
        );
    }
}
