//! Phrases that messages and reports share.

/// `a, b, c and 9 more`.
pub fn list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 24;
    let mut names: Vec<String> = names
        .into_iter()
        .map(|name| name.as_ref().to_owned())
        .collect();
    if names.len() > SHOWN {
        let rest = names.split_off(SHOWN - 1).len();
        names.push(format!("{rest} more"));
    }
    match names.pop() {
        None => "nothing".into(),
        Some(last) if names.is_empty() => last,
        Some(last) => format!("{} and {last}", names.join(", ")),
    }
}

/// `1 row`, `12,000 rows`.
pub fn count(number: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        indicatif::HumanCount(number as u64),
        if number == 1 { "" } else { "s" }
    )
}

/// The names nearest to a mistyped one, then all of them.
pub fn suggest<S: AsRef<str>>(typed: &str, names: &[S]) -> String {
    let typed = typed.to_lowercase();
    let mut scored: Vec<(f64, &str)> = names
        .iter()
        .map(AsRef::as_ref)
        .map(|name| {
            (
                strsim::normalized_damerau_levenshtein(&typed, &name.to_lowercase()),
                name,
            )
        })
        .filter(|(likeness, _)| *likeness >= 0.5)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest: Vec<&str> = scored.iter().take(3).map(|(_, name)| *name).collect();
    let known = format!("The choices are {}", list(names));
    if nearest.is_empty() {
        known
    } else {
        format!("Did you mean {}? {known}", nearest.join(" or "))
    }
}

/// Text from a log, with control characters escaped so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}
