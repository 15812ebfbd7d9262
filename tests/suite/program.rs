//! The `psi` program as scripts and people meet it.

use serde_json::json;

use crate::support::*;

const DRIVER: &str = "data/driver.h5";

#[test]
fn the_driver_keeps_its_exact_answer() {
    let report = json(&["identify", DRIVER]);
    let statistic = |unit: usize| report["units"][unit]["statistic"].as_f64().unwrap();
    let wanted = [340.67, 452.77, 568.40, 1.03, 4.28, 5.74];
    assert_statistics(&[0, 1, 2, 3, 4, 5].map(statistic), &wanted, 2.0);
    assert_eq!(
        report["identified"],
        json!([["gap_ahead", "closing_speed", "left_lane_free"]])
    );
}

#[test]
fn synthetic_logs_give_their_known_answer_on_any_threads_and_instructions() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log.h5");
    let log = log.to_str().unwrap();
    for policy in ["boltzmann", "gaussian"] {
        assert_eq!(
            json(&[
                "synth",
                "--out",
                log,
                "--policy",
                policy,
                "--rows",
                "9e4",
                "--features",
                "6"
            ])["true_features"],
            json!([0, 2, 4])
        );
        let run = |variable: &str, value: &str| {
            json_of(
                psi(&[
                    "identify",
                    log,
                    "--json",
                    "--rule",
                    "combinatorial",
                    "--search",
                    "exhaustive",
                ])
                .env(variable, value)
                .output()
                .unwrap(),
            )
        };
        let wanted = run("RAYON_NUM_THREADS", "1");
        assert_eq!(
            (
                &wanted["identified"],
                &wanted["episodes"],
                &wanted["schema"]
            ),
            (&json!([["x0", "x2", "x4"]]), &json!(450), &json!(1))
        );
        assert_eq!(run("RAYON_NUM_THREADS", "5")["units"], wanted["units"]);
        let statistics = |report: &serde_json::Value| {
            report["units"]
                .as_array()
                .unwrap()
                .iter()
                .map(|unit| unit["statistic"].as_f64().unwrap())
                .collect::<Vec<_>>()
        };
        for instructions in ["avx2", "none"] {
            let report = run("PSI_SIMD", instructions);
            assert_statistics(&statistics(&report), &statistics(&wanted), 1.0);
            assert_eq!(report["identified"], wanted["identified"]);
        }
    }
}

#[test]
fn failures_have_their_exit_codes_and_leave_no_output() {
    let folder = tempfile::tempdir().unwrap();
    let (copy, out) = (folder.path().join("log.h5"), folder.path().join("out.h5"));
    std::fs::copy(DRIVER, &copy).unwrap();
    let (copy, out) = (copy.to_str().unwrap(), out.to_str().unwrap());
    for (arguments, code, word) in [
        (
            vec!["identify", copy, "--out", out, "--significance", "2"],
            2,
            "--significance",
        ),
        (
            vec!["identify", copy, "--out", out, "--features", "rian"],
            1,
            "rain",
        ),
        (
            vec!["identify", copy, "--out", out, "--backend", "gpu"],
            1,
            "no GPU adapter",
        ),
        (vec!["identify", copy, "--html", copy], 2, "is an input"),
        (vec!["simulate", "moon", "--out", out], 2, "gridworld"),
        (
            vec!["simulate", "minigolf", "--omega", "99", "--out", out],
            2,
            "from 1 to 15",
        ),
        (vec!["probe", "gridworld", "--omega", "1,2"], 2, "20 values"),
    ] {
        let output = psi(&arguments)
            .env("WGPU_ADAPTER_NAME", "no such adapter")
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(code)
                && message.contains(word)
                && output.stdout.is_empty(),
            "{arguments:?}: {message}"
        );
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(std::fs::read(copy).unwrap(), std::fs::read(DRIVER).unwrap());
}

#[test]
fn the_saved_command_repeats_the_run_and_results_are_not_read_as_logs() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.h5");
    let flags = [
        "--group",
        "car ahead=gap_ahead,closing_speed",
        "--exclude",
        "rain",
        "--rule",
        "bayesian",
        "--no-intercept",
        "--basis",
        "poly:2",
    ];
    let first = json(
        &[
            &["identify", DRIVER, "--out", out.to_str().unwrap()],
            &flags[..],
        ]
        .concat(),
    );
    let words = shlex::split(first["command"].as_str().unwrap()).unwrap();
    assert_eq!(
        json(&words[1..].iter().map(String::as_str).collect::<Vec<_>>()),
        first
    );
    assert_refused(run_file(&out, ""), &["policyspace-result", "not a log"]);
}

#[test]
#[cfg(unix)]
fn ctrl_c_ends_a_search_with_an_incomplete_answer() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log.h5");
    json(&[
        "synth",
        "--out",
        log.to_str().unwrap(),
        "--rows",
        "2e5",
        "--features",
        "19",
    ]);
    let mut command = psi(&[
        "identify",
        log.to_str().unwrap(),
        "--json",
        "--rule",
        "combinatorial",
        "--search",
        "exhaustive",
        "--backend",
        "cpu",
        "--threads",
        "1",
    ]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().contains("fitting subsets")));
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    let report = json_of(child.wait_with_output().unwrap());
    assert!(
        report["complete"] == false
            && report["warnings"][0]["message"]
                .as_str()
                .unwrap()
                .contains("interrupted")
    );
}

#[test]
fn completions_and_the_benchmark_run() {
    assert!(
        String::from_utf8(psi(&["completions", "bash"]).output().unwrap().stdout)
            .unwrap()
            .contains("--min-effect")
    );
    let runs = &json(&["bench", "--workload", "exhaustive-gaussian"])["runs"];
    assert_eq!(
        runs.as_array()
            .unwrap()
            .iter()
            .filter(|run| run["agrees"] == true && run["gflops"].as_f64() > Some(0.0))
            .count(),
        backends().len()
    );
}
