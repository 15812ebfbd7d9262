//! Logs as other tools write them, and their traps. tests/data/make_foreign.py writes the files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use policyspace::{Report, Result};
use serde_json::Value;

use crate::support::*;

fn foreign(name: &str) -> PathBuf {
    fixture("foreign").join(name)
}

fn run(name: &str, flags: &str) -> Result<Report> {
    run_file(&foreign(name), flags)
}

fn inspect(path: &Path) -> Value {
    json(&["inspect", path.to_str().unwrap()])
}

fn reason(account: &Value, name: &str) -> String {
    let mut left_out = account["left_out"].as_array().unwrap().iter();
    let found = left_out.find(|entry| entry["name"].as_str().unwrap().contains(name));
    found.unwrap_or_else(|| panic!("{name} is not in {account}"))["reason"].to_string()
}

/// Each with its flags and its number of episodes.
pub const LAYOUTS: [(&str, &str, usize); 39] = [
    ("maniskill.h5", "", 12),
    ("libero.hdf5", "--shift 1", 12),
    ("splits.h5", "", 12),
    ("exorl", "--policy boltzmann", 12),
    ("exorl", "--policy boltzmann --shift 1", 12),
    ("dreamer.h5", "--policy boltzmann", 12),
    ("aligned.npz", "", 12),
    ("folder.zarr.zip", "", 12),
    ("iterations.h5", "", 13),
    ("pandas_table.h5", "--exclude gear", 12),
    ("scalar_state.npz", "", 12),
    ("alias.h5", "", 12),
    ("shared_mean", "", 12),
    ("filled.h5", "", 12),
    ("aloha", "", 2),
    ("diffusion.zarr.zip", "", 12),
    ("third.zarr", "", 12),
    ("imitation", "", 12),
    ("huggingface", "--exclude gear", 12),
    ("openpi", "", 12),
    ("rllib.parquet", "", 12),
    ("tianshou.h5", "", 12),
    ("vectorised.npz", "", 13),
    ("episodes_first.npz", "", 12),
    ("records.npz", "", 12),
    ("pytables.h5", "", 12),
    ("pandas.h5", "", 12),
    ("zstd.h5", "", 12),
    ("blosc.h5", "", 12),
    ("user_block.h5", "", 12),
    ("table.csv.gz", "", 12),
    ("table.csv.bz2", "", 12),
    ("table.csv.xz", "", 12),
    ("table.csv.zst", "", 12),
    ("table.csv.zip", "", 12),
    ("uuid.feather", "", 12),
    ("linked", "", 12),
    ("virtual", "", 12),
    ("unwritten.h5", "", 12),
];

#[test]
fn every_layout_gives_the_same_answer() {
    let wanted = statistics(&run_file(&fixture("table.csv"), "--test lr").unwrap());
    for (file, flags, episodes) in LAYOUTS {
        let report = run(file, &format!("{flags} --test lr"));
        let report = report.unwrap_or_else(|error| panic!("{file}: {error}"));
        let read = (report.rows, report.episodes, report.policy.as_str());
        assert_eq!(read, (120, Some(episodes), "boltzmann"), "{file}");
        assert_statistics(&statistics(&report), &wanted, 0.1);
    }
}

#[test]
fn inspect_gives_the_reason_for_all_that_is_left_out() {
    for (file, name, word) in [
        ("huggingface", "cache-0123", "repeats"),
        ("linked", "rest.h5", "links"),
        ("linked", "latest", "demo_9"),
        ("linked", "demo_12", "demo_3"),
        ("alias.h5", "obs/same", "another name"),
        ("pandas_table.h5", "when", "dates"),
        ("linked", "raw/up", "above"),
        ("aloha", "images/top", "images"),
        ("openpi", "observation.depth", "images"),
        ("openpi", "task_index", "one task"),
        ("openpi", "30 rows", "lacks"),
        ("diffusion.zarr.zip", "img", "images"),
        ("exorl", "12 rows", "no state"),
        ("maniskill.h5", "last row of obs", "no action"),
        ("rllib.parquet", "action_dist_inputs_0", "follows"),
        ("unwritten.h5", "280 rows", "unwritten"),
    ] {
        let reason = reason(&inspect(&foreign(file)), name);
        assert!(reason.contains(word), "{file}, {name}: {reason}");
    }
}

#[test]
fn libero_is_warned_of_until_the_user_has_chosen() {
    assert!(warns(&run("libero.hdf5", "").unwrap(), "alignment"));
    assert!(
        inspect(&foreign("libero.hdf5"))["warnings"]
            .to_string()
            .contains("--shift 1")
    );
    for flags in ["--shift 0", "--shift 1"] {
        assert!(!warns(&run("libero.hdf5", flags).unwrap(), "alignment"));
    }
    let doubtful = run("doubtful.npz", "").unwrap();
    assert!(warns(&doubtful, "alignment") && doubtful.rows == 120);
    assert_eq!(run("exorl", "--shift 0").unwrap().rows, 132);
    assert_refused(run("exorl", "--shift 20"), &["--shift 20", "no rows"]);
}

#[test]
fn many_environments_are_not_taken_for_an_image() {
    let account = inspect(&foreign("wide_vectorised.npz"));
    assert_eq!(account["features"].as_array().unwrap().len(), 512);
    assert_eq!(account["rows"], 120);
}

#[test]
fn declared_categories_and_long_labels_are_units() {
    let gear = |report: Report| {
        let unit = report
            .units
            .into_iter()
            .find(|unit| !unit.name.contains('x') && unit.name.len() > 1);
        unit.map(|unit| (unit.df, unit.statistic)).unwrap()
    };
    let wanted = gear(run("huggingface", "--test lr").unwrap());
    assert_eq!(wanted.0, Some(4));
    for (file, flags) in [
        ("categories.parquet", "--exclude goal"),
        ("categories.parquet", "--exclude gear --categorical goal"),
        ("categories.h5", ""),
        ("categories.h5", "--features x,goal --categorical goal"),
    ] {
        let (df, statistic) = gear(run(file, &format!("{flags} --test lr")).unwrap());
        assert_eq!(df, wanted.0, "{file} {flags}");
        assert_statistics(&[statistic], &[wanted.1], 0.1);
    }
}

#[test]
fn what_was_never_stored_is_never_read_as_zeros() {
    assert_refused(run("pandas_table.h5", ""), &["gear", "row 0"]);
    assert_refused(run("absurd.h5", ""), &["declares"]);
    assert_eq!(
        run("folder.zarr.zip", "--features observations,goal")
            .unwrap()
            .rows,
        120
    );
    assert_refused(run("null_struct.feather", ""), &["obs/a", "row 3"]);
    assert_eq!(
        run("null_struct.feather", "--drop-missing").unwrap().rows,
        108
    );
    assert_refused(
        run("unwritten.h5", "--observations holed"),
        &["never written", "row 20"],
    );
    assert_eq!(
        run("unwritten.h5", "--observations holed --drop-missing")
            .unwrap()
            .rows,
        100
    );
    assert_refused(
        run("virtual/main.h5", "--observations short"),
        &["300 of its 360"],
    );

    let folder = tempfile::tempdir().unwrap();
    for (file, missing) in [
        ("virtual/main.h5", "part.h5"),
        ("linked/main.h5", "rest.h5"),
    ] {
        let alone = folder.path().join("main.h5");
        std::fs::copy(foreign(file), &alone).unwrap();
        assert_refused(run_file(&alone, ""), &[missing]);
    }
    let store = folder.path().join("lost.zarr");
    for entry in walkdir::WalkDir::new(foreign("third.zarr")) {
        let from = entry.unwrap().into_path();
        let to = store.join(from.strip_prefix(foreign("third.zarr")).unwrap());
        if from.is_dir() {
            std::fs::create_dir_all(to).unwrap();
        } else if !to.ends_with("actions/c/1") {
            std::fs::copy(from, to).unwrap();
        }
    }
    assert_refused(
        run_file(&store, ""),
        &["actions", "never written", "row 50"],
    );
}

#[test]
fn checksums_are_tested() {
    let table = std::fs::read_to_string(fixture("table.csv")).unwrap();
    let first: f64 = table
        .lines()
        .nth(1)
        .unwrap()
        .split(',')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    for name in ["checksums.npz", "checksums.parquet", "checksums.h5"] {
        assert!(run(name, "").is_ok());
        let mut bytes = std::fs::read(foreign(name)).unwrap();
        let at = bytes
            .windows(8)
            .position(|window| window == first.to_le_bytes());
        bytes[at.unwrap()] ^= 1;
        std::fs::write(folder.path().join(name), bytes).unwrap();
        assert_refused(run_file(&folder.path().join(name), ""), &["damaged"]);
    }
}

#[test]
fn any_format_may_come_through_a_pipe() {
    for name in [
        "table.csv.gz",
        "zstd.h5",
        "wide_vectorised.npz",
        "diffusion.zarr.zip",
    ] {
        let mut command = psi(&["inspect", "-", "--json"]);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let bytes = std::fs::read(foreign(name)).unwrap();
        child.stdin.take().unwrap().write_all(&bytes).unwrap();
        assert_eq!(
            json_of(child.wait_with_output().unwrap()),
            inspect(&foreign(name))
        );
    }
}

#[test]
fn a_pickle_is_named_with_the_way_through_python() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("demos.pkl"), b"(dp0\n.").unwrap();
    std::fs::write(folder.path().join("demos"), b"\x80\x04}\x94.").unwrap();
    for name in ["demos.pkl", "demos", ""] {
        let outcome = run_file(&folder.path().join(name), "");
        assert_refused(outcome, &["pickle", "policyspace.identify"]);
    }
}

#[test]
fn datasets_that_number_their_tasks_alike_are_told_apart_by_their_text() {
    let folder = tempfile::tempdir().unwrap();
    for task in ["left", "right"] {
        let task_folder = folder.path().join(task);
        for file in ["meta/info.json", "data/file-000.parquet"] {
            std::fs::create_dir_all(task_folder.join(file).parent().unwrap()).unwrap();
            std::fs::copy(foreign("openpi").join(file), task_folder.join(file)).unwrap();
        }
        let line = format!(r#"{{"task_index": 0, "task": "push {task}"}}"#);
        std::fs::write(task_folder.join("meta/tasks.jsonl"), line).unwrap();
    }
    let levels = inspect(folder.path())["features"][3]["levels"].to_string();
    assert_eq!(levels, r#"["push left","push right"]"#);
}
