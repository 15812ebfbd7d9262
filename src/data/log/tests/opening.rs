//! Opening a log: its progress and its budget.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::data::formats::context::{Context, Role};
use crate::data::formats::recognise::Opened;
use crate::data::formats::spool::{Spool, SpoolBudget};
use crate::data::log::definition::Log;
use crate::data::log::read::gather;
use crate::{Error, Monitor, ReadOptions};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data")
        .join(name)
}

/// Two agents take turns, so that their rows have to be copied to be split.
fn write_table(folder: &Path, rows: usize) -> PathBuf {
    let mut text = String::from("x,y,agent,action\n");
    for row in 0..rows {
        writeln!(text, "{row}.5,{},{},{}", row % 7, row % 2, row % 3).unwrap();
    }
    let path = folder.join("log.csv");
    std::fs::write(&path, text).unwrap();
    path
}

#[test]
fn a_table_that_is_cancelled_midway_is_not_taken_for_damaged() {
    for name in ["table.csv", "table.parquet", "table.feather"] {
        let monitor = Monitor::default();
        let spool = Spool::new(&SpoolBudget::share_of(1 << 20));
        let context = Context {
            // Roles are asked for once the file is open, just before its rows are decoded.
            roles: &|_: &str| {
                monitor.cancel();
                Role::Unknown
            },
            ..Context::new(&spool, &monitor)
        };
        let path = fixture(name);
        let outcome = Opened::new(&path, &monitor).unwrap().read(&context);
        assert!(matches!(outcome, Err(Error::Interrupted)), "{name}");
    }
}

#[test]
fn agents_are_copied_out_of_the_logs_own_allowance() {
    const ROWS: usize = 10_000;
    const MEMORY: usize = 800_000;
    let folder = tempfile::tempdir().unwrap();
    let options = ReadOptions {
        by: Some("agent".into()),
        memory: Some(MEMORY as u64),
        ..ReadOptions::default()
    };
    let log = Log::open(&[write_table(folder.path(), ROWS)], &options).unwrap();
    let spare = log.allowance.spare_bytes();
    assert_eq!(spare, MEMORY / 4 - 4 * ROWS * size_of::<f32>());

    // The copies need three times what is left, so some are held and the rest spill.
    let agents = log.split_by_agent(&Monitor::default()).unwrap();
    assert!(log.allowance.spare_bytes() < spare / 2);
    for (turn, (_, agent)) in agents.iter().enumerate() {
        let values = gather(&agent.feature_inputs, 0..ROWS / 2).unwrap();
        for (row, features) in values.chunks(2).enumerate() {
            assert_eq!(features[0], (2 * row + turn) as f64 + 0.5);
        }
    }
    drop(agents);
    assert_eq!(log.allowance.spare_bytes(), spare);
}
