//! Every layout gives the same answer, and every broken file a message. tests/data/make.py writes the files.

use policyspace::sim::Random;
use policyspace::{Log, ReadOptions};

use crate::support::*;

const LAYOUTS: [(&str, &str, &str); 13] = [
    ("table.parquet", "", "a"),
    ("table.feather", "", "a"),
    ("table.csv", "--memory 1M", "a"),
    ("d4rl.hdf5", "", "observations[0]"),
    ("d3rlpy1.h5", "", "observations[0]"),
    ("d3rlpy2.h5", "", "observations[0]"),
    (
        "paths.h5",
        "--observations /run/seen --actions run/done --episodes run/trial",
        "run/seen[0]",
    ),
    ("minari", "", "observations/arm[0]"),
    ("robomimic.hdf5", "", "obs/eef[0]"),
    ("baselines.npz", "", "obs[0]"),
    ("imitation.npz", "", "obs[0]"),
    ("lerobot", "", "pan"),
    ("long_ids.h5", "", "observations[0]"),
];

#[test]
fn every_layout_gives_the_same_answer() {
    let wanted = statistics(&run_file(&fixture("table.csv"), "").unwrap());
    assert!(wanted[0] > 30.0 && wanted[1] < 10.0);
    for (file, flags, first) in LAYOUTS {
        let report =
            run_file(&fixture(file), flags).unwrap_or_else(|error| panic!("{file}: {error}"));
        assert_eq!(
            (
                report.rows,
                report.episodes,
                report.policy.as_str(),
                report.units[0].name.as_str()
            ),
            (120, Some(12), "boltzmann", first),
            "{file}"
        );
        assert_statistics(&statistics(&report), &wanted, 0.1);
    }
}

#[test]
fn minari_tables_pair_each_action_with_the_state_before_it() {
    for folder in ["minari-arrow", "minari-parquet"] {
        let report = run_file(&fixture(folder), "").unwrap();
        assert_eq!((report.rows, report.episodes), (1351, Some(5)));
        assert_statistics(
            &statistics(&report),
            &[0.05491, 0.00444, 126.6873, 55.38999],
            1.0,
        );
    }
}

#[test]
fn a_part_of_a_minari_dataset_is_read_as_the_whole_is() {
    let open = |paths: &[&str]| {
        let log = Log::open(
            &paths.iter().map(|path| fixture(path)).collect::<Vec<_>>(),
            &ReadOptions::default(),
        );
        log.map(|log| (log.rows(), log.episodes())).unwrap()
    };
    let parts =
        ["0", "1/part-0.parquet", "2", "3", "4"].map(|part| format!("minari-parquet/data/{part}"));
    assert_eq!(open(&parts.each_ref().map(String::as_str)), (1351, Some(5)));
    assert_eq!(open(&["minari-arrow/data/0"]).1, Some(1));
    let file = run_file(&fixture("minari-clipped/data/main_data.hdf5"), "").unwrap();
    assert!(
        file.warnings
            .iter()
            .any(|warning| warning.message.contains("declares"))
    );
}

#[test]
fn a_sensor_can_be_one_unit() {
    let report = run_file(&fixture("minari"), "--unit sensor").unwrap();
    assert_eq!(
        report
            .units
            .iter()
            .map(|unit| (unit.name.as_str(), unit.df))
            .collect::<Vec<_>>(),
        [
            ("observations/arm", Some(4)),
            ("observations/eye/_index_0", Some(2))
        ]
    );
    assert_eq!(
        run_file(&fixture("minari"), "--exclude eye")
            .unwrap()
            .units
            .len(),
        2
    );
}

#[test]
fn inspect_says_what_is_left_out_and_why() {
    let left_out =
        |file: &str| json(&["inspect", fixture(file).to_str().unwrap()])["left_out"].to_string();
    assert_eq!(
        left_out("robomimic.hdf5"),
        r#"[{"name":"obs/image","reason":"images"}]"#
    );
    assert!(
        left_out("imitation.npz").contains("never loaded")
            && left_out("d4rl.hdf5").contains("follows from the action")
    );
}

#[test]
fn the_clipping_warning_quotes_the_declared_bounds() {
    let report = run_file(&fixture("minari-clipped"), "").unwrap();
    assert!(
        report
            .warnings
            .iter()
            .any(|warning| warning.code == "clipped_actions"
                && warning.message.contains("declares --bounds=-2,2"))
    );
}

#[test]
fn shards_make_one_log_in_numeric_order() {
    let (folder, text) = (
        tempfile::tempdir().unwrap(),
        std::fs::read_to_string(fixture("table.csv")).unwrap(),
    );
    let lines: Vec<&str> = text.lines().collect();
    for (index, rows) in lines[1..].chunks(11).enumerate() {
        std::fs::write(
            folder.path().join(format!("part-{index}.csv")),
            [&lines[..1], rows].concat().join("\n"),
        )
        .unwrap();
    }
    let (whole, sharded) = (
        run_file(&fixture("table.csv"), "").unwrap(),
        run_file(folder.path(), "").unwrap(),
    );
    assert_eq!(
        (sharded.episodes, statistics(&sharded)),
        (Some(12), statistics(&whole))
    );
    let twice = [fixture("minari"), fixture("minari/data/main_data.hdf5")];
    let refusal = Log::open(&twice, &ReadOptions::default()).err().unwrap();
    assert!(refusal.to_string().contains("twice"));
    std::fs::write(
        folder.path().join("part-11.csv"),
        "a,b,action,episode\n1,2,0,12\n",
    )
    .unwrap();
    assert_refused(run_file(folder.path(), ""), &["part-11.csv lacks"]);
}

#[test]
fn broken_files_are_refused_by_cause() {
    for (file, flags, words) in [
        ("mismatched.h5", "", &["120", "100"][..]),
        ("batched.h5", "", &["second axis of 10", "one row per step"]),
        ("empty.h5", "", &["no rows"]),
        ("absurd.h5", "", &["declares", "10000000000000"]),
        ("absurd.npz", "", &["declares", "10000000000000"]),
        ("paths.h5", "", &["--actions", "run/seen"]),
        (
            "d4rl.hdf5",
            "--observations states",
            &["states", "observations"],
        ),
        (
            "table.csv",
            "--actions actoin",
            &["actoin", "Did you mean action"],
        ),
        ("missing.h5", "", &["missing.h5"]),
    ] {
        assert_refused(run_file(&fixture(file), flags), words);
    }
    let folder = tempfile::tempdir().unwrap();
    for name in ["d4rl.hdf5", "table.parquet", "imitation.npz"] {
        let (bytes, path) = (
            std::fs::read(fixture(name)).unwrap(),
            folder.path().join(name),
        );
        std::fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
        assert_refused(run_file(&path, ""), &["truncated"]);
        std::fs::write(
            &path,
            "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
        )
        .unwrap();
        assert_refused(run_file(&path, ""), &["Git LFS"]);
    }
}

/// `PSI_MUTATIONS` raises the number of trials for each file.
#[test]
#[cfg_attr(
    feature = "libhdf5",
    ignore = "the C library can crash on damaged files"
)]
fn no_mutation_of_a_valid_file_panics() {
    let (folder, mut random, mut answered) = (tempfile::tempdir().unwrap(), Random::new(1), 0);
    let trials = std::env::var("PSI_MUTATIONS").map_or(60, |count| count.parse().unwrap());
    let layouts = LAYOUTS.map(|(file, flags, _)| (fixture(file), flags));
    let foreign =
        crate::foreign::LAYOUTS.map(|(file, flags, _)| (fixture("foreign").join(file), flags));
    for (file, flags) in layouts
        .into_iter()
        .chain(foreign)
        .filter(|(file, _)| file.is_file())
    {
        let original = std::fs::read(&file).unwrap();
        let path = folder.path().join(file.file_name().unwrap());
        for trial in 0..trials {
            let mut bytes = original.clone();
            let mut below = |limit: usize| random.uniform(0.0, limit as f64) as usize;
            for _ in 0..1 + trial % 4 {
                let at = below(bytes.len());
                match below(8) {
                    0 => bytes.truncate(at + 1),
                    1 => bytes.insert(at, b"\n,\"e9"[below(5)]),
                    2 | 3 => bytes[at] = 0xff,
                    _ => bytes[at] ^= 1 << below(8),
                }
            }
            std::fs::write(&path, bytes).unwrap();
            if let Ok(report) = run_file(&path, flags) {
                assert!(
                    report.log_likelihood.is_finite()
                        && report
                            .units
                            .iter()
                            .all(|unit| unit.statistic >= 0.0 && unit.p_value <= 1.0),
                    "{file:?}, trial {trial}: {report}"
                );
                answered += 1;
            }
        }
    }
    assert!(answered > 0);
}

#[test]
fn minari_discrete_observations_are_categories() {
    assert_eq!(
        run_file(&fixture("minari-clipped"), "").unwrap().units[3].df,
        Some(2)
    );
}
