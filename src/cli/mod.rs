//! The `psi` program: one file per command. Not part of the library's stable interface.

mod bench;
mod devices;
mod experiment;
mod identify;
mod imitate;
mod inspect;
mod probe;
mod progress;
mod scenario;
mod simulate;
mod synth;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::base::words::printable;
use crate::{Error, Result, Warning};

/// Find which features and parameters a logged policy really uses
#[derive(Parser)]
#[command(name = "psi", version, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object and nothing else
    #[arg(long, global = true, help_heading = "Output")]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find the units that the agent uses
    Identify(Box<identify::Identify>),
    /// Show what would be read from a log, and what is left out
    Inspect(Box<inspect::Inspect>),
    /// List GPU adapters, and say which one `auto` takes
    Devices,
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

/// What a command has to say, in both forms.
struct Output {
    text: String,
    json: serde_json::Value,
    warnings: Vec<Warning>,
    /// The output is still printed, and then the run fails.
    failure: Option<Error>,
}

impl Output {
    fn new(text: impl ToString, json: impl serde::Serialize) -> Self {
        let mut whole = serde_json::json!({"schema": crate::report::SCHEMA});
        if let (Some(whole), serde_json::Value::Object(fields)) =
            (whole.as_object_mut(), serde_json::json!(json))
        {
            whole.extend(fields);
        }
        Self {
            text: text.to_string(),
            json: whole,
            warnings: Vec::new(),
            failure: None,
        }
    }
}

/// Exits with 0 for an answer, 1 for a failed run and 2 for wrong usage.
pub fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    silence_decoder_panics();
    let outcome = progress::watch(|monitor| match command {
        Command::Identify(command) => command.run(monitor),
        Command::Inspect(command) => command.run(),
        Command::Devices => Ok(devices::run()),
        Command::Synth(command) => command.run(monitor),
        Command::Bench(command) => command.run(monitor),
        Command::Simulate(command) => command.run(monitor),
        Command::Probe(command) => command.run(monitor),
        Command::Imitate(command) => command.run(monitor),
        Command::Experiment(command) => command.run(monitor),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "psi", &mut script);
            let script = String::from_utf8_lossy(&script);
            Ok(Output::new(&script, serde_json::json!({"script": script})))
        }
    });
    match outcome.and_then(|output| print(output, json)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(&format!("error: {error}"));
            ExitCode::from(if matches!(error, Error::Usage(_)) {
                2
            } else {
                1
            })
        }
    }
}

/// A decoder's panic on a damaged file becomes an error, and that is all the user should see.
fn silence_decoder_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |report| {
        if !crate::is_decoding() {
            usual(report);
        }
    }));
}

fn print(output: Output, json: bool) -> Result<()> {
    let text = if json {
        format!("{}\n", output.json)
    } else {
        output.text
    };
    match std::io::stdout().write_all(text.as_bytes()) {
        // A reader such as `head` has seen all that it wants.
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            return Err(Error::file("standard output".as_ref(), cause));
        }
        _ => {}
    }
    output
        .warnings
        .iter()
        .for_each(|warning| note(&format!("warning ({}): {}", warning.code, warning.message)));
    output.failure.map_or(Ok(()), Err)
}

/// To standard error, which has nowhere to report a failure of its own.
fn note(line: &str) {
    writeln!(std::io::stderr(), "{}", printable(line)).ok();
}
