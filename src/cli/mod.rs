//! The `psi` program: one file per command. Not part of the library's stable interface.

mod audit;
mod bench;
mod devices;
mod experiment;
mod host;
mod identify;
mod imitate;
mod inspect;
mod output;
mod probe;
mod progress;
mod scenario;
mod signals;
mod simulate;
mod synth;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::output::{Output, note};
use crate::{Engine, Error, Monitor, Result};
pub use host::Host;
pub use progress::show as show_progress;

/// Find which features and parameters a logged policy really uses
#[derive(Parser)]
#[command(name = "psi", version, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object and nothing else
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
    /// Threads to run on [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Running")]
    threads: Option<usize>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find the units that the agent uses
    Identify(Box<identify::Identify>),
    /// Test where agents differ, with each log as one agent
    Compare(Box<identify::Identify>),
    /// Find the units that a policy reads, by asking it; needs the Python package
    #[command(mut_args = audit::hide_unused)]
    Audit(Box<audit::Audit>),
    /// Show what would be read from a log, and what is left out
    Inspect(Box<inspect::Inspect>),
    /// List GPU adapters with their speeds, and say which one `auto` takes
    Devices(devices::Devices),
    /// Write a log of any size with a known answer
    Synth(synth::Synth),
    /// Time the backends on standard workloads, and check that they agree
    Bench(bench::Bench),
    /// Train an agent that sees some features, and log it
    Simulate(simulate::Simulate),
    /// Identify a simulated agent while reconfiguring its environment
    Probe(probe::Probe),
    /// Fit and save a policy within the identified space
    #[command(mut_args = imitate::hide_refused)]
    Imitate(Box<imitate::Imitate>),
    /// Rerun a published study
    Experiment(experiment::Experiment),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self, engine: &Engine, host: &dyn Host, monitor: &Monitor) -> Result<Output> {
        match self {
            Self::Identify(command) => command.run(engine, host, monitor),
            Self::Compare(command) => command.by_log()?.run(engine, host, monitor),
            Self::Audit(command) => command.run(engine, host, monitor),
            Self::Inspect(command) => command.run(engine, monitor),
            Self::Devices(command) => command.run(),
            Self::Synth(command) => command.run(monitor),
            Self::Bench(command) => command.run(monitor),
            Self::Simulate(command) => command.run(monitor),
            Self::Probe(command) => command.run(engine, monitor),
            Self::Imitate(command) => command.run(engine, monitor),
            Self::Experiment(command) => command.run(monitor),
            Self::Completions { shell } => Ok(completions(shell)),
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Output {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "psi", &mut script);
    let script = String::from_utf8_lossy(&script);
    Output::new(&script, serde_json::json!({"script": script}))
}

/// Runs the program that cargo builds, which has no Python.
pub fn main() -> ExitCode {
    silence_mesa();
    ExitCode::from(run(std::env::args_os().collect(), &host::Standalone))
}

/// Returns the exit code: 0 for an answer, 1 for a failed run and 2 for wrong usage. `--forbid`
/// adds 3 and 4.
pub fn run(arguments: Vec<OsString>, host: &dyn Host) -> u8 {
    let Arguments {
        command,
        json,
        threads,
    } = Arguments::parse_from(arguments);
    silence_decoder_panics();
    let engine = threads.map_or(Ok(Engine::default()), Engine::with_threads);
    let outcome = engine.and_then(|engine| {
        progress::watch(|monitor| engine.install(|| command.run(&engine, host, monitor)))
    });
    outcome
        .and_then(|output| output.print(json))
        .unwrap_or_else(|error| {
            note(&format!("error: {error}"));
            if matches!(error, Error::Usage(_)) {
                2
            } else {
                1
            }
        })
}

/// Mesa's device-selection layer looks for a desktop, and prints an error where there is none. The engine
/// ranks the adapters itself, so the layer is only needed by a user who has set its variables.
fn silence_mesa() {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if !["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"]
        .into_iter()
        .any(is_set)
    {
        // SAFETY: the program has not started any thread yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

/// A decoder's panic on a damaged file becomes an error, and that is all the user should see.
pub fn silence_decoder_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |report| {
        if !crate::is_decoding() {
            usual(report);
        }
    }));
}
