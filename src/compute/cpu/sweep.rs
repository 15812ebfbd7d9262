//! Sweeps all subsets below each prefix, in double precision. SIMD lanes run across prefixes.

use rayon::prelude::*;

use super::lanes::vectorised;
use crate::compute::{Prefix, triangle};

/// Each of this many prefixes takes one bit of a `u32`.
const WIDE: usize = 32;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Wide([f64; WIDE]);

pub fn sweep(prefixes: &[Prefix]) -> Vec<(usize, u32)> {
    let of_group = |(index, group): (usize, &[Prefix])| {
        let found = candidates(group).into_iter();
        found.map(move |(lane, mask)| (index * WIDE + lane, mask))
    };
    let groups = prefixes.par_chunks(WIDE).enumerate();
    groups.flat_map_iter(of_group).collect()
}

/// Returns the lanes and masks that may be accepted, where no mask with one more drop surely is.
fn candidates(group: &[Prefix]) -> Vec<(usize, u32)> {
    let mut walk = start_walk(group);
    visit::<f64>(&mut walk);
    let mut found = Vec::new();
    for (mask, &[maybe, _]) in walk.verdicts.iter().enumerate() {
        if maybe == 0 {
            continue;
        }
        let kept = (0..walk.units).filter(|bit| mask >> bit & 1 == 0);
        let minimal = kept.fold(maybe, |minimal, bit| {
            let [_, surely] = walk.verdicts[mask | 1 << bit];
            minimal & !surely
        });
        let lanes = (0..WIDE)
            .take_while(|lane| minimal >> lane != 0)
            .filter(|lane| minimal >> lane & 1 == 1);
        found.extend(lanes.map(|lane| (lane, mask as u32)));
    }
    found
}

/// Spare lanes repeat the last prefix, with negative limits that accept nothing.
fn start_walk(group: &[Prefix]) -> Walk {
    let units = group[0].units();
    let outputs = group[0].outputs();
    let size = triangle(units) + units * outputs;
    let mut walk = Walk {
        states: vec![Wide([1.0; WIDE]); (units + 1) * size],
        limits: vec![[Wide([-1.0; WIDE]); 2]; units + 1],
        verdicts: vec![[0; 2]; 1 << units],
        units,
        outputs,
    };
    for lane in 0..WIDE {
        let prefix = &group[lane.min(group.len() - 1)];
        prefix
            .packed()
            .zip(&mut walk.states)
            .for_each(|(value, state)| state.0[lane] = value);
        if lane >= group.len() {
            continue;
        }
        for (dropped, [maybe, surely]) in walk.limits.iter_mut().enumerate() {
            maybe.0[lane] = prefix.maybe[dropped];
            surely.0[lane] = prefix.surely[dropped];
        }
    }
    walk
}

struct Walk {
    /// The packed fit after each number of drops along the current path.
    states: Vec<Wide>,
    /// `maybe` and `surely`, by the number of drops.
    limits: Vec<[Wide; 2]>,
    /// For each mask, the prefixes within each limit.
    verdicts: Vec<[u32; 2]>,
    units: usize,
    outputs: usize,
}

vectorised! {
    /// Counting upward, each mask differs from its parent by its lowest bit, and only the units on
    /// the bits below that are still to be decided.
    #[allow(
        clippy::needless_range_loop,
        clippy::extra_unused_type_parameters,
        reason = "fixed ranges become vector code"
    )]
    fn visit<T>[_simd: S](walk: &mut Walk) {
        let outputs = walk.outputs;
        let start = |bit: usize| triangle(bit) + bit * outputs;
        let size = start(walk.units);
        let mut losses = vec![Wide([0.0; WIDE]); walk.units + 1];
        for mask in 0..1usize << walk.units {
            let dropped = mask.count_ones() as usize;
            let mut loss = [0.0; WIDE];
            if mask > 0 {
                let bit = mask.trailing_zeros() as usize;
                let (parent, child) = walk.states[(dropped - 1) * size..].split_at_mut(size);
                let pivot = &parent[start(bit)..start(bit + 1)];
                let mut inverse = [0.0; WIDE];
                for lane in 0..WIDE {
                    inverse[lane] = 1.0 / pivot[outputs + bit].0[lane];
                }
                loss = losses[dropped - 1].0;
                for coefficient in &pivot[..outputs] {
                    for lane in 0..WIDE {
                        loss[lane] += coefficient.0[lane] * coefficient.0[lane] * inverse[lane];
                    }
                }
                for later in 0..bit {
                    let mut ratio = [0.0; WIDE];
                    for lane in 0..WIDE {
                        ratio[lane] = pivot[outputs + later].0[lane] * inverse[lane];
                    }
                    let row = start(later)..start(later + 1);
                    let entries = child[row.clone()].iter_mut().zip(&parent[row]);
                    for ((new, old), pivot) in entries.zip(pivot) {
                        let mut swept = [0.0; WIDE];
                        for lane in 0..WIDE {
                            swept[lane] = old.0[lane] - ratio[lane] * pivot.0[lane];
                        }
                        new.0 = swept;
                    }
                }
                losses[dropped].0 = loss;
            }
            // Nearly every subset is rejected under all the prefixes, which is quick to see.
            let mut any = false;
            for lane in 0..WIDE {
                any |= loss[lane] <= walk.limits[dropped][0].0[lane];
            }
            if !any {
                continue;
            }
            for (verdict, limit) in walk.verdicts[mask].iter_mut().zip(&walk.limits[dropped]) {
                let mut within = 0;
                for lane in 0..WIDE {
                    within |= u32::from(loss[lane] <= limit.0[lane]) << lane;
                }
                *verdict = within;
            }
        }
    }
}
