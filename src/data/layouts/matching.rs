//! Finds what a typed name refers to.

use unicode_normalization::UnicodeNormalization;

use super::pattern::Pattern;

/// In lower case, with each accented letter in one form.
pub fn folded(name: &str) -> String {
    match name.is_ascii() {
        true => name.to_lowercase(),
        false => name.to_lowercase().nfc().collect(),
    }
}

/// A list that was split at its commas, with the `known` names that hold one put together again.
pub fn rejoined<'a>(mut typed: &[String], known: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let with_commas: Vec<String> = known
        .into_iter()
        .filter(|own| own.contains(','))
        .map(folded)
        .collect();
    let mut names = Vec::new();
    while !typed.is_empty() {
        let pieces_of = |name: &String| {
            let pieces = typed.get(..name.split(',').count())?;
            (folded(pieces.join(",").trim()) == *name).then_some(pieces.len())
        };
        let (name, rest) =
            typed.split_at(with_commas.iter().filter_map(pieces_of).max().unwrap_or(1));
        names.push(name.join(","));
        typed = rest;
    }
    names
}

/// Whether `path` is `group` or lies under it.
pub fn within(path: &str, group: &str) -> bool {
    path.strip_prefix(group)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The items that `typed` names, each item having several names. It is a pattern only if it is no name.
pub fn matching(typed: &str, items: &[Vec<&str>]) -> Vec<usize> {
    let found = matching_literally(typed, items);
    if !found.is_empty() {
        return found;
    }
    let path = typed.trim().trim_matches('/');
    let (Some(exact), Some(lower)) = (Pattern::new(path), Pattern::new(&folded(path))) else {
        return found;
    };
    let covers = |pattern: &Pattern, name: &str| {
        pattern.matches(name)
            || name
                .match_indices('/')
                .any(|(at, _)| pattern.matches(&name[..at]))
    };
    first_reading(
        items,
        &[
            &|name| covers(&exact, name),
            &|name| covers(&lower, &folded(name)),
            &|name| {
                name.match_indices('/')
                    .any(|(at, _)| covers(&exact, &name[at + 1..]))
            },
        ],
    )
}

/// The strictest reading that finds any wins: exact, a group above it, any letter case, then without
/// the leading groups.
pub fn matching_literally(typed: &str, items: &[Vec<&str>]) -> Vec<usize> {
    let typed = typed.trim();
    let path = typed.trim_matches('/');
    let lower = folded(path);
    let readings: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == typed,
        &|name| within(name, path),
        &|name| within(&folded(name), &lower),
        &|name| {
            name.match_indices('/')
                .any(|(at, _)| within(&name[at + 1..], path))
        },
    ];
    first_reading(items, &readings)
}

fn first_reading(items: &[Vec<&str>], readings: &[&dyn Fn(&str) -> bool]) -> Vec<usize> {
    let found_by = |reading: &&dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..items.len())
            .filter(|&index| items[index].iter().any(|name| reading(name)))
            .collect()
    };
    readings
        .iter()
        .map(found_by)
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}
