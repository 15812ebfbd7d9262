//! Counts how often states recur in a whole log, on a sample of them that is chosen by hash.
//!
//! All copies of a state share its hash, so they are counted together however far apart they lie.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::data::Block;

/// About this many rows are sampled.
const SAMPLED_ROWS: u64 = 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct Recurrences(BTreeMap<u64, State>);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct State {
    pub rows: usize,
    pub has_one_action: bool,
    action: u64,
}

/// A hash of some rows of numbers, which is the same on every machine.
pub fn fingerprint(groups: &[&[f64]]) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |hash: u64, bits: u64| (hash.rotate_left(29) ^ bits).wrapping_mul(ODD);
    let add = |hash, group: &&[f64]| {
        group
            .iter()
            .fold(hash, |hash, value| mix(hash, value.to_bits()))
    };
    mix(groups.iter().fold(ODD, add), 0)
}

impl Recurrences {
    /// Counts the states in one block. The whole log has so many `rows`.
    pub fn of(block: &Block, rows: usize) -> Self {
        let largest_hash = (u64::MAX / rows as u64).saturating_mul(SAMPLED_ROWS);
        let mut found = Self::default();
        for row in 0..block.rows() {
            let state = [block.features.row(row), block.per_action.row(row)];
            // A sum of the bits is far quicker to take than the hash, and copies share it too.
            let sum = |values: &[f64]| {
                values
                    .iter()
                    .map(|value| value.to_bits())
                    .fold(0, u64::wrapping_add)
            };
            if fingerprint(&[&state.map(|values| f64::from_bits(sum(values)))]) <= largest_hash {
                let action = fingerprint(&[block.actions.row(row)]);
                found.add(
                    fingerprint(&state),
                    State {
                        rows: 1,
                        has_one_action: true,
                        action,
                    },
                );
            }
        }
        found
    }

    fn add(&mut self, hash: u64, new: State) {
        let join = |old: &mut State| {
            old.rows += new.rows;
            old.has_one_action &= new.has_one_action && new.action == old.action;
        };
        self.0.entry(hash).and_modify(join).or_insert(new);
    }

    pub fn merge(&mut self, later: Self) {
        later
            .0
            .into_iter()
            .for_each(|(hash, state)| self.add(hash, state));
    }

    pub fn states(&self) -> impl Iterator<Item = &State> {
        self.0.values()
    }
}
