//! Matches names against glob patterns: `finger_*`, `pos_[xy]`, `arm_[5-9]` and `obs[22:45]`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

enum Piece {
    Anything,
    /// One character from any of these ranges.
    Character(Vec<RangeInclusive<char>>),
    /// A whole number, with or without the brackets of an array's column.
    Number(RangeInclusive<u64>),
}

pub struct Pattern(Vec<Piece>);

impl Pattern {
    /// Returns None for text that can only be a name.
    pub fn new(typed: &str) -> Option<Self> {
        let (mut pieces, mut rest, mut is_pattern) = (Vec::new(), typed, false);
        while let Some(first) = rest.chars().next() {
            let inside = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
            let special = match inside {
                Some((inside, after)) => bracketed(inside, after).zip(Some(after)),
                None => rest.strip_prefix('*').map(|after| (Piece::Anything, after)),
            };
            is_pattern |= special.is_some();
            let literal = (
                Piece::Character(vec![first..=first]),
                &rest[first.len_utf8()..],
            );
            let (piece, after) = special.unwrap_or(literal);
            pieces.push(piece);
            rest = after;
        }
        is_pattern.then_some(Self(pieces))
    }

    pub fn matches(&self, name: &str) -> bool {
        // Following a set of positions keeps many stars from taking exponential time.
        let mut positions = BTreeSet::from([0]);
        for piece in &self.0 {
            let ends = |&at: &usize| {
                piece
                    .lengths(&name[at..])
                    .into_iter()
                    .map(move |length| at + length)
            };
            positions = positions.iter().flat_map(ends).collect();
        }
        positions.contains(&name.len())
    }
}

/// Returns None for an index such as `[12]`, which must not match `1` or `2`.
fn bracketed(inside: &str, after: &str) -> Option<Piece> {
    if let Some((start, end)) = inside.split_once(':') {
        let bound = |text: &str, open: u64| {
            if text.is_empty() {
                Some(open)
            } else {
                text.parse().ok()
            }
        };
        return Some(Piece::Number(
            bound(start, 0)?..=bound(end, u64::MAX)?.checked_sub(1)?,
        ));
    }
    let letters = Vec::from_iter(inside.chars());
    match (inside.split_once('-'), &letters[..]) {
        // Before a star, `[0-9]` is one digit, as it is in a shell.
        (_, &[first, '-', last]) if after.starts_with('*') => {
            Some(Piece::Character(vec![first..=last]))
        }
        (Some((first, last)), _) if let (Ok(first), Ok(last)) = (first.parse(), last.parse()) => {
            Some(Piece::Number(first..=last))
        }
        (_, &[first, '-', last]) => Some(Piece::Character(vec![first..=last])),
        (_, [_, _, ..]) if letters.iter().all(|letter| letter.is_alphabetic()) => Some(
            Piece::Character(letters.iter().map(|&letter| letter..=letter).collect()),
        ),
        _ => None,
    }
}

impl Piece {
    /// Returns the lengths of the prefixes of `text` that it matches.
    fn lengths(&self, text: &str) -> Vec<usize> {
        match self {
            Self::Anything => (0..=text.len())
                .filter(|&at| text.is_char_boundary(at))
                .collect(),
            Self::Character(ranges) => {
                let first = text
                    .chars()
                    .next()
                    .filter(|first| ranges.iter().any(|range| range.contains(first)));
                first.map(char::len_utf8).into_iter().collect()
            }
            Self::Number(range) => {
                let is_within =
                    |digits: &str| digits.parse().is_ok_and(|number| range.contains(&number));
                match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                    Some((digits, _)) => {
                        Vec::from_iter(is_within(digits).then_some(digits.len() + 2))
                    }
                    None => {
                        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
                        Vec::from_iter(is_within(&text[..digits]).then_some(digits))
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_what_they_say() {
        let names = "arm_4 arm_5 arm_12 pos_x pos_z obs[1] obs[2] obs[12] obs1 größe";
        for (typed, wanted) in [
            ("arm_*", "arm_4 arm_5 arm_12"),
            ("*_[5-12]", "arm_5 arm_12"),
            ("arm_[0-4]*", "arm_4 arm_12"),
            ("pos_[xy]", "pos_x"),
            ("pos_[x-z]", "pos_x pos_z"),
            ("obs[2:12]", "obs[2]"),
            ("obs[2:]", "obs[2] obs[12]"),
            ("obs[*]", "obs[1] obs[2] obs[12]"),
            ("g*ß*", "größe"),
            ("*a*a*a*a*a*a*a*a*a*", ""),
        ] {
            let pattern = Pattern::new(typed).unwrap();
            let found = Vec::from_iter(names.split(' ').filter(|name| pattern.matches(name)));
            assert_eq!(found.join(" "), wanted, "{typed}");
        }
        assert!(
            ["obs[12]", "a[", "a[]", "speed"]
                .iter()
                .all(|typed| Pattern::new(typed).is_none())
        );
    }
}
