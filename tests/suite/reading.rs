//! Watching a log being read, and what is refused before a run: budgets, paths and outputs.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use policyspace::{Column, Engine, Error, Log, Monitor, ReadOptions, Result, check_outputs};

use crate::support::{fixture, psi};

const NO_INPUTS: [&Path; 0] = [];

const FIXTURES: [&str; 10] = [
    "table.csv",
    "table.parquet",
    "table.feather",
    "baselines.npz",
    "imitation.npz",
    "d4rl.hdf5",
    "robomimic.hdf5",
    "lerobot",
    "minari",
    "minari-arrow",
];

fn with_memory(bytes: u64) -> ReadOptions {
    let mut options = ReadOptions::default();
    options.memory = Some(bytes);
    options
}

fn columns() -> Vec<Column> {
    vec![
        Column::real("x", 1, [0.5, 1.5, 2.5]).unwrap(),
        Column::integer("actions", 1, [0, 1, 0]).unwrap(),
    ]
}

fn usage<T>(outcome: Result<T>) -> String {
    match outcome.err() {
        Some(Error::Usage(message)) => message.to_string(),
        other => panic!("not wrong usage: {other:?}"),
    }
}

fn file_cause<T>(outcome: Result<T>) -> String {
    match outcome.err() {
        Some(Error::File { cause, .. }) => cause,
        other => panic!("not a file error: {other:?}"),
    }
}

#[test]
fn every_layout_shows_progress_and_can_be_cancelled() {
    let options = ReadOptions::default();
    for name in FIXTURES {
        let monitor = Monitor::default();
        Engine::default()
            .open(&[fixture(name)], &options, &monitor)
            .unwrap();
        let progress = monitor.progress();
        assert!(progress.done > 0, "{name}");
        assert_eq!(progress.total, Some(progress.done), "{name}");

        monitor.cancel();
        let outcome = Engine::default().open(&[fixture(name)], &options, &monitor);
        assert!(matches!(outcome, Err(Error::Interrupted)), "{name}");
    }
}

/// Values that cancel the run as soon as it has begun a stage and reads them.
struct Cancelling {
    values: Vec<f64>,
    monitor: Monitor,
}

impl AsRef<[f64]> for Cancelling {
    fn as_ref(&self) -> &[f64] {
        if !self.monitor.progress().stage.is_empty() {
            self.monitor.cancel();
        }
        &self.values
    }
}

#[test]
fn scans_for_episodes_and_levels_stop_midway() {
    const ROWS: usize = 200_000;
    for (name, stage) in [("episodes", "finding episodes"), ("kind", "finding levels")] {
        let monitor = Monitor::default();
        let scanned = Cancelling {
            values: vec![0.0; ROWS],
            monitor: monitor.clone(),
        };
        let columns = vec![
            Column::real("x", 1, vec![0.0; ROWS]).unwrap(),
            Column::real("actions", 1, vec![0.0; ROWS]).unwrap(),
            Column::real(name, 1, scanned).unwrap(),
        ];
        let mut options = ReadOptions::default();
        options.categorical = vec![name.into()];
        let outcome = Engine::default().from_columns(columns, &options, &monitor);
        assert!(matches!(outcome, Err(Error::Interrupted)), "{name}");
        let progress = monitor.progress();
        assert_eq!(progress.stage, stage);
        assert!(progress.done < ROWS as u64, "{name}");
    }
}

#[test]
fn no_memory_is_refused_before_anything_is_read() {
    let none = with_memory(0);
    assert!(usage(Log::open(&["absent.csv"], &none)).contains("--memory"));
    assert!(usage(Log::from_columns(columns(), &none)).contains("--memory"));

    let tiny = with_memory(1);
    assert!(Log::open(&[fixture("table.csv")], &tiny).is_ok());
    assert!(Log::from_columns(columns(), &tiny).is_ok());
}

#[test]
fn a_log_needs_a_path_that_exists() {
    let options = ReadOptions::default();
    assert!(usage(Log::open(&NO_INPUTS, &options)).contains("name a log"));
    let reported = std::fs::File::open("absent.csv").unwrap_err().to_string();
    assert_eq!(file_cause(Log::open(&["absent.csv"], &options)), reported);
}

#[test]
fn good_outputs_pass_and_leave_nothing_behind() {
    let folder = tempfile::tempdir().unwrap();
    let inner = folder.path().join("inner");
    std::fs::create_dir(&inner).unwrap();
    let outputs = [
        folder.path().join("a.h5"),
        folder.path().join("a.html"),
        inner.join("a.h5"),
    ];
    check_outputs(&outputs, &[fixture("table.csv")]).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert_eq!(inner.read_dir().unwrap().count(), 0);
}

#[test]
fn outputs_that_cannot_be_written_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |name: &str| file_cause(check_outputs(&[folder.path().join(name)], &NO_INPUTS));
    assert!(refusal("").contains("folder"));
    assert!(refusal("absent/").contains("folder"));
    assert!(refusal("absent/out.h5").contains(&ErrorKind::NotFound.to_string()));
    assert!(refusal(&"long".repeat(100)).contains("cannot write here"));
}

#[test]
fn an_output_may_not_be_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log.csv");
    std::fs::write(&log, "x,action\n").unwrap();
    for input in [log.as_path(), folder.path()] {
        assert!(usage(check_outputs(&[&log], &[input])).contains("is an input"));
    }
}

#[test]
fn two_spellings_of_one_new_file_are_refused() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    std::fs::create_dir(folder.join("inner")).unwrap();
    let refuses = |spelling: &str| {
        let outputs: [PathBuf; 2] = [folder.join("out"), folder.join(spelling)];
        assert!(usage(check_outputs(&outputs, &NO_INPUTS)).contains("name the same file"));
    };
    refuses("out");
    refuses("./out");
    refuses("inner/../out");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(folder, folder.join("link")).unwrap();
        refuses("link/out");
    }

    let output = psi(&["identify", "absent.csv", "--out", "out", "--html", "./out"])
        .current_dir(folder)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("name the same file"));
}
