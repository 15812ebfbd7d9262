//! Finds what a name that the user typed refers to.

use unicode_normalization::UnicodeNormalization;

use super::pattern::Pattern;

/// Folds a name to lower case and to Unicode's normal form C.
pub fn folded(name: &str) -> String {
    match name.is_ascii() {
        true => name.to_lowercase(),
        false => name.to_lowercase().nfc().collect(),
    }
}

/// Takes a list that was split at its commas, and rejoins the `known` names that contain one.
pub fn rejoined<'a>(mut typed: &[String], known: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let with_commas: Vec<String> = known
        .into_iter()
        .filter(|name| name.contains(','))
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

/// Lists the groups that a path lies in, from the outermost.
pub fn above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// Lists what is left of a path as each of its leading groups is removed.
fn suffixes(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[at + 1..])
}

/// Finds the items that `typed` names, where each item has several names. It is read as a pattern
/// only if it matches no name literally.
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
        pattern.matches(name) || above(name).any(|group| pattern.matches(group))
    };
    first_matches(
        items,
        &[
            &|name| covers(&exact, name),
            &|name| covers(&lower, &folded(name)),
            &|name| suffixes(name).any(|suffix| covers(&exact, suffix)),
        ],
    )
}

/// The strictest rule that finds anything wins: the exact name, a group above it, any letter case,
/// and then the name without its leading groups.
pub fn matching_literally(typed: &str, items: &[Vec<&str>]) -> Vec<usize> {
    let typed = typed.trim();
    let path = typed.trim_matches('/');
    let lower = folded(path);
    let rules: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == typed,
        &|name| within(name, path),
        &|name| within(&folded(name), &lower),
        &|name| suffixes(name).any(|suffix| within(suffix, path)),
    ];
    first_matches(items, &rules)
}

fn first_matches(items: &[Vec<&str>], rules: &[&dyn Fn(&str) -> bool]) -> Vec<usize> {
    let found_by = |rule: &&dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..items.len())
            .filter(|&index| items[index].iter().any(|name| rule(name)))
            .collect()
    };
    rules
        .iter()
        .map(found_by)
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}
