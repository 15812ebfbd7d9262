//! Seeded logs, and ways to run them.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use clap::{Args, FromArgMatches};
use nalgebra::DMatrix;
use policyspace::sim::Random;
use policyspace::{Column, Log, Monitor, ReadOptions, Report, Result, Settings, identify};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

pub type Matrix = DMatrix<f64>;

/// `cpu`, and `gpu` where there is an adapter. Its absence is said aloud, and fails where one is required.
pub fn backends() -> &'static [&'static str] {
    static HAS_GPU: LazyLock<bool> = LazyLock::new(|| {
        let found = !json(&["devices"])["adapters"]
            .as_array()
            .unwrap()
            .is_empty();
        assert!(
            found || std::env::var_os("PSI_REQUIRE_GPU").is_none(),
            "there is no GPU adapter"
        );
        if !found {
            // The harness would swallow `eprintln!`.
            std::io::stderr()
                .write_all(b"SKIPPED on the GPU: there is no adapter\n")
                .unwrap();
        }
        found
    });
    if *HAS_GPU { &["cpu", "gpu"] } else { &["cpu"] }
}

pub fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

#[derive(Args)]
pub struct Flags {
    #[command(flatten)]
    pub settings: Settings,
    #[command(flatten)]
    pub reading: ReadOptions,
}

pub fn parse(flags: &str) -> Flags {
    let command = Flags::augment_args(clap::Command::new("test")).no_binary_name(true);
    Flags::from_arg_matches(
        &command
            .try_get_matches_from(flags.split_whitespace())
            .unwrap(),
    )
    .unwrap()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data")
        .join(name)
}

pub fn run_file(path: &Path, flags: &str) -> Result<Report> {
    let Flags { settings, reading } = parse(flags);
    identify(
        &Log::open(&[path], &reading)?,
        &settings,
        &Monitor::default(),
    )
}

/// Runs on a CSV file with these contents.
pub fn run_text(bytes: impl AsRef<[u8]>, flags: &str) -> Result<Report> {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, bytes).unwrap();
    run_file(file.path(), flags)
}

/// Runs on a CSV file of named columns.
pub fn run_table(columns: &[(&str, &Matrix)], flags: &str) -> Result<Report> {
    run_file(table_file(columns).path(), flags)
}

pub fn table_file(columns: &[(&str, &Matrix)]) -> tempfile::NamedTempFile {
    let line = |cells: Vec<String>| cells.join(",") + "\n";
    let mut text = line(columns.iter().map(|(name, _)| name.to_string()).collect());
    for row in 0..columns[0].1.nrows() {
        text += &line(
            columns
                .iter()
                .map(|(_, matrix)| matrix[row].to_string())
                .collect(),
        );
    }
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

/// Runs on named arrays, each with a row per step. `actions` holds choices if they are whole.
pub fn run_arrays(arrays: &[(&str, &Matrix)], flags: &str) -> Result<Report> {
    let Flags { settings, reading } = parse(flags);
    identify(
        &Log::from_columns(as_columns(arrays), &reading)?,
        &settings,
        &Monitor::default(),
    )
}

pub fn as_columns(arrays: &[(&str, &Matrix)]) -> Vec<Column> {
    let column = |(name, matrix): &(&str, &Matrix)| {
        let values = by_row(matrix);
        let are_whole = values.iter().all(|value| value.fract() == 0.0);
        let column = if are_whole {
            Column::integer(name, matrix.ncols(), values)
        } else {
            Column::real(name, matrix.ncols(), values)
        };
        column.unwrap()
    };
    arrays.iter().map(column).collect()
}

pub type Curve = fn(f64) -> f64;

pub fn by_row(matrix: &Matrix) -> Vec<f64> {
    matrix.transpose().as_slice().to_vec()
}

pub fn column_of(rows: usize, mut value: impl FnMut(usize) -> f64) -> Matrix {
    Matrix::from_fn(rows, 1, |row, _| value(row))
}

/// A softmax over each row of scores.
pub fn chosen(scores: &Matrix, random: &mut Random) -> Matrix {
    let drawn = scores.map(|score| score - (-random.uniform(0.0, 1.0).ln()).ln());
    column_of(scores.nrows(), |row| {
        drawn.row(row).transpose().imax() as f64
    })
}

pub fn psi(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_psi"));
    command.args(arguments);
    command
}

pub fn json_of(output: Output) -> Value {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn json(arguments: &[&str]) -> Value {
    json_of(psi(arguments).arg("--json").output().unwrap())
}

/// A log in memory. Each matrix has a row per step.
#[derive(Clone)]
pub struct Steps {
    pub x: Matrix,
    pub actions: Matrix,
    pub discrete: bool,
    pub episode_length: Option<usize>,
}

/// Features that are correlated with their neighbours, and from step to step by `memory`.
pub fn features(rows: usize, count: usize, memory: f64, random: &mut Random) -> Matrix {
    let mut x = noise(rows, count, memory, random);
    for j in 1..count {
        let mixed = x.column(j - 1) * 0.5 + x.column(j) * 0.85;
        x.set_column(j, &mixed);
    }
    x
}

pub fn noise(rows: usize, count: usize, memory: f64, random: &mut Random) -> Matrix {
    let mut last = 0.0;
    Matrix::from_fn(rows, count, |row, _| {
        last = if row == 0 {
            random.normal()
        } else {
            memory * last + (1.0 - memory * memory).sqrt() * random.normal()
        };
        last
    })
}

impl Steps {
    /// Acts on `scores`: a softmax over them and a zero, or them plus unit noise.
    pub fn acting(x: Matrix, scores: Matrix, discrete: bool, random: &mut Random) -> Self {
        let mut choose = |row: usize| {
            let all = [0.0]
                .into_iter()
                .chain(scores.row(row).iter().copied())
                .collect::<Vec<_>>();
            let drawn = all
                .iter()
                .map(|score| score - (-random.uniform(0.0, 1.0).ln()).ln());
            drawn
                .enumerate()
                .max_by(|a, b| a.1.total_cmp(&b.1))
                .unwrap()
                .0 as f64
        };
        let actions = if discrete {
            Matrix::from_fn(x.nrows(), 1, |row, _| choose(row))
        } else {
            scores.map(|score| score + random.normal())
        };
        Self {
            x,
            actions,
            discrete,
            episode_length: None,
        }
    }

    /// A linear agent. Each feature's weights have the given size, and random signs.
    pub fn linear(
        x: Matrix,
        sizes: &[f64],
        outputs: usize,
        discrete: bool,
        random: &mut Random,
    ) -> Self {
        let weights = Matrix::from_fn(x.ncols(), outputs, |j, _| {
            sizes.get(j).unwrap_or(&0.0) * random.normal().signum()
        });
        Self::acting(x.clone(), x * weights, discrete, random)
    }

    pub fn try_run(&self, flags: &str) -> Result<Report> {
        let Flags { settings, reading } = parse(flags);
        let (width, taken) = (self.actions.ncols(), by_row(&self.actions));
        let mut columns = vec![
            Column::real("x", self.x.ncols(), by_row(&self.x))?
                .with_names((0..self.x.ncols()).map(|j| format!("x{j}")).collect())?,
            if self.discrete {
                Column::integer("actions", width, taken)
            } else {
                Column::real("actions", width, taken)
            }?,
        ];
        if let Some(length) = self.episode_length {
            columns.push(Column::integer(
                "episodes",
                1,
                (0..self.x.nrows())
                    .map(|row| (row / length) as u32)
                    .collect::<Vec<_>>(),
            )?);
        }
        identify(
            &Log::from_columns(columns, &reading)?,
            &settings,
            &Monitor::default(),
        )
    }

    pub fn run(&self, flags: &str) -> Report {
        self.try_run(flags).unwrap()
    }
}

pub fn statistics(report: &Report) -> Vec<f64> {
    report.units.iter().map(|unit| unit.statistic).collect()
}

pub fn warns(report: &Report, code: &str) -> bool {
    report.warnings.iter().any(|warning| warning.code == code)
}

/// Within `slack` times the documented tolerance.
#[track_caller]
pub fn assert_statistics(got: &[f64], wanted: &[f64], slack: f64) {
    assert_eq!(got.len(), wanted.len());
    assert!(
        got.iter()
            .zip(wanted)
            .all(|(got, wanted)| (got - wanted).abs() <= slack * (0.01 + 1e-4 * wanted)),
        "{got:?} against {wanted:?}"
    );
}

#[track_caller]
pub fn assert_refused(outcome: Result<Report>, words: &[&str]) {
    let message = outcome
        .expect_err("it should have been refused")
        .to_string();
    assert!(
        words.iter().all(|word| message.contains(word)),
        "{message:?} lacks one of {words:?}"
    );
}
