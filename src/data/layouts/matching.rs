//! Finds what a typed name refers to.

/// Whether `path` is `group` or lies under it.
pub fn within(path: &str, group: &str) -> bool {
    path.strip_prefix(group)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The items that `typed` names, each item having several names. The strictest reading that finds
/// any wins: exact, a group above it, any letter case, then without the leading groups.
pub fn matching(typed: &str, items: &[Vec<&str>]) -> Vec<usize> {
    let typed = typed.trim();
    let path = typed.trim_matches('/');
    let lower = path.to_lowercase();
    let readings: [&dyn Fn(&str) -> bool; 4] = [
        &|name| name == typed,
        &|name| within(name, path),
        &|name| within(&name.to_lowercase(), &lower),
        &|name| {
            name.match_indices('/')
                .any(|(at, _)| within(&name[at + 1..], path))
        },
    ];
    let found_by = |reading: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..items.len())
            .filter(|&index| items[index].iter().any(|name| reading(name)))
            .collect()
    };
    readings
        .into_iter()
        .map(found_by)
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}
