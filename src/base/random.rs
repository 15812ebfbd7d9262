//! Independent random streams from one seed, so that thread count never changes an answer.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

/// Its multiples spread more evenly over the unit interval than those of any other number.
pub const GOLDEN_SECTION: f64 = 0.618_033_988_749_895;

/// A named generator, since the `rand` defaults may change between versions.
pub type Random = Xoshiro256PlusPlus;

/// The stream that `path` names under `seed`.
pub fn stream(seed: u64, path: &[u64]) -> Random {
    let child = |mut parent: Random, step: &u64| Random::seed_from_u64(parent.next_u64() ^ step);
    path.iter().fold(Random::seed_from_u64(seed), child)
}

pub fn normal(random: &mut Random) -> f64 {
    random.sample(rand_distr::StandardNormal)
}

/// An index drawn with the given probabilities.
#[inline]
pub fn choose(probabilities: &[f64], random: &mut Random) -> usize {
    // Counting the boundaries below the draw has no branch to mispredict.
    let drawn = random.random::<f64>();
    let mut boundary = 0.0;
    let below = probabilities[..probabilities.len() - 1].iter().map(|p| {
        boundary += p;
        usize::from(boundary <= drawn)
    });
    below.sum()
}
