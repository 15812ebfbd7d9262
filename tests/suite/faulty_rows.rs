//! Logs whose rows are not what the agent saw: copies, codes, unread cameras and late actions.

use policyspace::Verdict;
use policyspace::sim::Random;

use crate::support::*;

const LENGTH: usize = 100;

#[test]
fn copies_of_rows_give_the_answer_of_the_originals() {
    for discrete in [false, true] {
        let mut random = Random::new(2);
        let x = features(400, 4, 0.0, &mut random);
        let once = Steps::linear(x, &[1.0], 1, discrete, &mut random);
        let drawn = (0..2000).map(|_| random.uniform(0.0, 400.0) as usize);
        let rows: Vec<usize> = (0..400).chain(drawn).collect();
        let resampled = Steps {
            x: once.x.select_rows(&rows),
            actions: once.actions.select_rows(&rows),
            ..once.clone()
        };
        let report = resampled.run("");
        assert!(
            warns(&report, "repeated_rows") && !report.doubtful,
            "{report}"
        );
        assert_statistics(&statistics(&report), &statistics(&once.run("")), 1.0);
    }
}

#[test]
fn a_code_for_no_reading_gives_the_answer_without_its_rows() {
    let mut random = Random::new(3);
    let x = features(3000, 3, 0.0, &mut random);
    let clean = Steps::linear(x, &[1.0], 1, false, &mut random);
    for in_action in [false, true] {
        let holding = |value: f64| {
            let mut steps = clean.clone();
            let column = if in_action {
                &mut steps.actions
            } else {
                &mut steps.x
            };
            [5, 50, 500].into_iter().for_each(|row| column[row] = value);
            steps
        };
        let report = holding(-9999.0).run("");
        assert!(
            warns(&report, "outlier") && report.identified == [["x0"]],
            "{report}"
        );
        let wanted = holding(f64::NAN).run("--drop-missing");
        assert_statistics(&statistics(&report), &statistics(&wanted), 1.0);
    }
}

#[test]
fn a_camera_leaves_every_claim_unconfirmed_until_it_is_ruled_out() {
    let log = fixture("robomimic.hdf5");
    let ruled_out = run_file(&log, "--exclude obs/image").unwrap();
    assert!(!ruled_out.doubtful && !ruled_out.identified[0].is_empty());
    let report = run_file(&log, "").unwrap();
    assert!(report.doubtful && report.identified[0].is_empty());
    for (unit, other) in report.units.iter().zip(&ruled_out.units) {
        let names_the_way_out = unit
            .reason
            .as_ref()
            .is_some_and(|reason| reason.contains("--exclude obs/image"));
        assert_eq!(unit.verdict == Verdict::Unconfirmed, names_the_way_out);
        assert_eq!(other.verdict == Verdict::Used, names_the_way_out);
    }
    assert_refused(
        run_file(&log, "--observations obs/image,obs/eef"),
        &["obs/image"],
    );
}

#[test]
fn every_output_shows_an_unconfirmed_unit() {
    let folder = tempfile::tempdir().unwrap();
    let [page, result] = ["report.html", "result.h5"].map(|name| folder.path().join(name));
    let mut command = psi(&["identify", "--html"]);
    command.arg(&page).arg("--out").arg(&result);
    let output = command.arg(fixture("robomimic.hdf5")).output().unwrap();
    for shown in [
        output.stdout,
        std::fs::read(page).unwrap(),
        std::fs::read(result).unwrap(),
    ] {
        let text = String::from_utf8_lossy(&shown);
        assert!(text.contains("unconfirmed") && text.contains("--exclude obs/image"));
    }
}

#[test]
fn the_gate_passes_nothing_if_the_actions_may_be_a_row_late() {
    let mut random = Random::new(5);
    let x = noise(12_000, 2, 0.0, &mut random);
    let actions = column_of(12_000, |row| match row % LENGTH {
        0 => 0.0,
        _ => x[(row - 1, 0)] + random.normal(),
    });
    let episodes = column_of(12_000, |row| (row / LENGTH) as f64);
    let ruling = |flags: &str| {
        let arrays = [("x", &x), ("actions", &actions), ("episodes", &episodes)];
        let report = run_arrays(
            &arrays,
            &format!("--forbid x[0] --min-effect 0.005 {flags}"),
        );
        serde_json::json!(report.unwrap())["gate"]["ruling"].clone()
    };
    assert_ne!(ruling(""), "absent");
    assert_eq!(ruling("--shift 1"), "used");
}
