//! Phrases that messages and reports share.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// A name is suggested if it takes edits to at most half its letters.
const MIN_LIKENESS: f64 = 0.5;
const MAX_SUGGESTIONS: usize = 3;

/// Names beyond this many are only counted.
const SHOWN: usize = 24;

/// `a, b and c`, or `a, b, c and 9 more`.
pub fn list<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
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

/// Lists names in about a line: `obs[3, 22:45], speed and 9 more`.
pub fn names<S: AsRef<str>>(all: impl IntoIterator<Item = S>) -> String {
    const ALWAYS_IN_FULL: usize = 3;
    const MAX_CHARACTERS: usize = 72;
    let all = Vec::from_iter(all);
    if all.len() <= ALWAYS_IN_FULL {
        return list(all);
    }
    let first = |count: usize| by_array(&all[..count]);
    let fits = |count: usize| {
        first(count)
            .iter()
            .map(|name| name.len() + 2)
            .sum::<usize>()
            <= MAX_CHARACTERS
    };
    let ends = all
        .chunk_by(|a, b| follows(a.as_ref(), b.as_ref()))
        .scan(0, |end, run| {
            *end += run.len();
            Some(*end)
        });
    match ends.take_while(|&end| fits(end)).last().unwrap_or(1) {
        shown if shown + 1 >= all.len() => list(first(all.len())),
        shown => list(
            first(shown)
                .into_iter()
                .chain([format!("{} more", all.len() - shown)]),
        ),
    }
}

/// Joins several columns of one array, as in `obs[3, 22:45]`.
pub fn by_array<S: AsRef<str>>(names: &[S]) -> Vec<String> {
    fn split(name: &str) -> Option<(&str, &str)> {
        name.strip_suffix(']')?
            .rsplit_once('[')
            .filter(|(_, index)| index.starts_with(|first: char| first.is_ascii_digit()))
    }
    let joined = |run: &[String]| {
        let places = Vec::from_iter(run.iter().filter_map(|name| Some(split(name)?.1)));
        split(&run[0]).map_or(run[0].clone(), |(array, _)| {
            format!("{array}[{}]", places.join(", "))
        })
    };
    let names = with_ranges(names);
    let runs = names.chunk_by(|a, b| split(a).zip(split(b)).is_some_and(|(a, b)| a.0 == b.0));
    runs.map(joined).collect()
}

fn array_and_index(name: &str) -> Option<(&str, usize)> {
    let (array, index) = name.strip_suffix(']')?.rsplit_once('[')?;
    Some((array, index.parse::<u32>().ok()? as usize))
}

fn follows(one: &str, other: &str) -> bool {
    array_and_index(one)
        .is_some_and(|(array, index)| array_and_index(other) == Some((array, index + 1)))
}

/// Writes `obs[2]` to `obs[5]` as `obs[2:6]`, as Python does.
pub fn with_ranges<S: AsRef<str>>(names: &[S]) -> Vec<String> {
    const SHORTEST_RANGE: usize = 4;
    let shown = |run: &[S]| match array_and_index(run[0].as_ref()) {
        Some((array, first)) if run.len() >= SHORTEST_RANGE => {
            vec![format!("{array}[{first}:{}]", first + run.len())]
        }
        _ => run.iter().map(|name| name.as_ref().into()).collect(),
    };
    names
        .chunk_by(|a, b| follows(a.as_ref(), b.as_ref()))
        .flat_map(shown)
        .collect()
}

/// `1 row`, `12,000 rows`.
pub fn count(number: usize, noun: &str) -> String {
    let digits = indicatif::HumanCount(number as u64);
    let plural = if number == 1 { "" } else { "s" };
    format!("{digits} {noun}{plural}")
}

/// A clause as the start of a sentence. One that opens with a column's name keeps its case.
pub fn capitalised(clause: &str) -> String {
    match clause.strip_prefix("the ") {
        Some(rest) => format!("The {rest}"),
        None => clause.into(),
    }
}

/// `2nd`, `11th`.
pub fn ordinal(number: usize) -> String {
    let suffix = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}

/// An effect, with at least two digits.
pub fn nats(effect: f64) -> String {
    if effect.abs() >= 1e-3 || effect == 0.0 {
        format!("{effect:.4}")
    } else {
        format!("{effect:.1e}")
    }
}

/// Rounds to two significant digits.
pub fn rounded(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        1e-3..1e5 => format!("{value:.*}", (1.0 - value.abs().log10().floor()) as usize),
        _ => format!("{value:.1e}"),
    }
}

/// The names nearest to a mistyped one, then all of them.
pub fn suggest<S: AsRef<str>>(typed: &str, names: &[S]) -> String {
    let typed = typed.to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&typed, &name.to_lowercase());
    let mut scored: Vec<(f64, &str)> = names
        .iter()
        .map(AsRef::as_ref)
        .map(|name| (likeness(name), name))
        .filter(|(likeness, _)| *likeness >= MIN_LIKENESS)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.truncate(MAX_SUGGESTIONS);
    let nearest: Vec<&str> = scored.iter().map(|(_, name)| *name).collect();
    let known = format!("The choices are {}", list(names));
    if nearest.is_empty() {
        known
    } else {
        format!("Did you mean {}? {known}", nearest.join(" or "))
    }
}

/// Whether a character can steer a terminal, break a line, or reverse the text around it.
pub fn is_steering(character: char) -> bool {
    let is_bidirectional = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || is_bidirectional || matches!(character, '\u{2028}' | '\u{2029}')
}

/// Text from a log, with such characters escaped.
pub fn printable(text: &str) -> String {
    let mut printable = String::new();
    for character in text.chars() {
        if is_steering(character) {
            printable.extend(character.escape_default());
        } else {
            printable.push(character);
        }
    }
    printable
}

/// For text that is written in the source. There are only a few dozen such words, so each is leaked
/// once.
pub fn intern(text: String) -> &'static str {
    static WORDS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut words = WORDS.lock().unwrap_or_else(PoisonError::into_inner);
    let word = words
        .get(text.as_str())
        .copied()
        .unwrap_or_else(|| text.leak());
    words.insert(word);
    word
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_long_runs_of_one_array_become_ranges() {
        let names = "a[1] a[2] a[3] a[4] b[5] b[6] c a[7] a[x]".split(' ');
        let shown = super::with_ranges(&Vec::from_iter(names));
        assert_eq!(shown.join(" "), "a[1:5] b[5] b[6] c a[7] a[x]");
    }

    #[test]
    fn many_names_fit_in_a_line() {
        let columns =
            |places: &[usize]| super::names(places.iter().map(|column| format!("obs[{column}]")));
        assert_eq!(columns(&[1, 5]), "obs[1] and obs[5]");
        assert_eq!(columns(&[1, 5, 6, 7, 8, 20]), "obs[1, 5:9, 20]");
        let scattered = columns(&Vec::from_iter((0..300).step_by(2)));
        assert!(scattered.ends_with(", 34] and 132 more"), "{scattered}");
    }
}
