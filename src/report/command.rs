//! The command line that repeats a run.

use serde::Serialize;
use serde_json::Value;

use crate::{Log, ReadOptions, Settings};

pub fn command(log: &Log, settings: &Settings) -> String {
    command_for("identify", &log.paths, &log.options, settings)
}

/// `start` is all that comes between `psi` and the log.
pub fn command_for<T: Serialize + Default>(
    start: &str,
    paths: &[String],
    reading: &ReadOptions,
    settings: &T,
) -> String {
    let mut words = paths.to_vec();
    if words.is_empty() {
        words.push("LOG".into());
    }
    words.extend(flags(reading, &ReadOptions::default()));
    words.extend(flags(settings, &T::default()));
    let quoted: Vec<String> = words.iter().map(|word| quoted(word)).collect();
    format!("psi {start} {}", quoted.join(" "))
}

/// Quotes a word for the shell. In `--flag=value`, only the value is quoted.
pub fn quoted(word: &str) -> String {
    let quote = |text: &str| shlex::try_quote(text).map_or(format!("{text:?}"), String::from);
    match word.split_once('=') {
        Some((flag, value)) if flag.starts_with("--") => format!("{flag}={}", quote(value)),
        _ => quote(word),
    }
}

/// Gives the flags that turn `defaults` into `options`. Each JSON field must be named as its flag.
fn flags<T: Serialize>(options: &T, defaults: &T) -> Vec<String> {
    let options = serde_json::to_value(options).unwrap_or_default();
    let defaults = serde_json::to_value(defaults).unwrap_or_default();
    let fields = options.as_object().into_iter().flatten();
    let changed = fields.filter(|(name, value)| defaults[name] != **value);
    changed
        .flat_map(|(name, value)| flags_of_field(name, value))
        .collect()
}

fn flags_of_field(name: &str, value: &Value) -> Vec<String> {
    let flag = format!("--{}", name.replace('_', "-"));
    let group = |pair: &Value| format!("{flag}={}={}", argument(&pair[0]), argument(&pair[1]));
    // JSON has no infinity, and holds null in its place.
    let bounds = |pair: &Value| {
        let low = pair[0].as_f64().unwrap_or(f64::NEG_INFINITY);
        let high = pair[1].as_f64().unwrap_or(f64::INFINITY);
        format!("{flag}={low},{high}")
    };
    match (name, value) {
        (_, Value::Bool(_)) => vec![flag],
        ("group" | "per_action", Value::Array(pairs)) => pairs.iter().map(group).collect(),
        ("where", Value::Array(all)) => all
            .iter()
            .map(|condition| format!("{flag}={}", argument(condition)))
            .collect(),
        ("bounds", Value::Array(pairs)) => pairs.iter().map(bounds).collect(),
        _ => vec![format!("{flag}={}", argument(value))],
    }
}

fn argument(value: &Value) -> String {
    let basis = |(kind, size): (&String, &Value)| format!("{kind}:{size}");
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(argument).collect::<Vec<_>>().join(","),
        Value::Object(fields) => fields.iter().map(basis).collect(),
        other => other.to_string(),
    }
}
