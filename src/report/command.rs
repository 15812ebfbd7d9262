//! The command line that repeats a run.

use serde::Serialize;
use serde_json::Value;

use crate::{Log, ReadOptions, Settings};

pub fn command(log: &Log, settings: &Settings) -> String {
    let paths = if log.paths.is_empty() {
        vec!["LOG".into()]
    } else {
        log.paths.clone()
    };
    let words = [
        paths,
        flags(&log.options, &ReadOptions::default()),
        flags(settings, &Settings::default()),
    ]
    .concat();
    let quote =
        |word: &str| shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), String::from);
    let quoted = words.iter().map(|word| {
        match word
            .split_once('=')
            .filter(|(flag, _)| flag.starts_with("--"))
        {
            Some((flag, value)) => format!(" {flag}={}", quote(value)),
            None => format!(" {}", quote(word)),
        }
    });
    format!("psi identify{}", quoted.collect::<String>())
}

/// The flags that turn `defaults` into `options`, for any value that mirrors its command line.
fn flags<T: Serialize>(options: &T, defaults: &T) -> Vec<String> {
    fn text(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
            Value::Object(basis) => basis
                .iter()
                .map(|(kind, size)| format!("{kind}:{size}"))
                .collect(),
            other => other.to_string(),
        }
    }
    let [options, defaults] =
        [options, defaults].map(|value| serde_json::to_value(value).unwrap_or_default());
    let changed = options
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, value)| defaults[name] != **value);
    let typed = changed.flat_map(|(name, value)| {
        let (flag, each) = (
            format!("--{}", name.replace('_', "-")),
            value.as_array().into_iter().flatten(),
        );
        // JSON has no infinity, and holds null in its place.
        let bound = |value: &Value, open: f64| value.as_f64().unwrap_or(open);
        match name.as_str() {
            _ if value.is_boolean() => vec![flag],
            "group" => each
                .map(|group| format!("{flag}={}={}", text(&group[0]), text(&group[1])))
                .collect(),
            "bounds" => each
                .map(|pair| {
                    format!(
                        "{flag}={},{}",
                        bound(&pair[0], f64::NEG_INFINITY),
                        bound(&pair[1], f64::INFINITY)
                    )
                })
                .collect(),
            _ => vec![format!("{flag}={}", text(value))],
        }
    });
    typed.collect()
}
