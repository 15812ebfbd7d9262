//! Generates random inputs of any shape, on which kernels are tested and timed.

use rand::RngExt;

use super::rows::{Head, Layout, Rows};
use super::sweep::Prefix;
use super::training::{Arena, Likelihood, Perceptron};
use crate::base::linalg::Matrix;
use crate::base::random::{Random, normal};

/// Draws normal values that f32 holds exactly.
pub fn normals(count: usize, scale: f64, random: &mut Random) -> Vec<f64> {
    let draw = |_| f64::from((scale * normal(random)) as f32);
    (0..count).map(draw).collect()
}

/// The rows are scaled so that weights of unit variance give scores of unit variance.
pub fn random_rows(layout: Layout, count: usize, random: &mut Random) -> Rows<f64> {
    let labels = match layout.head {
        Head::Softmax => layout.outputs as u32 + 1,
        Head::Censored => 3,
    };
    let scale = ((layout.width + layout.shared) as f64).sqrt().recip();
    let mut rows = Rows {
        values: normals(count * layout.width, scale, random),
        labels: (0..count).map(|_| random.random_range(0..labels)).collect(),
        counts: (0..count)
            .map(|_| f64::from(random.random_range(1..4)))
            .collect(),
        shared: normals(count * layout.outputs * layout.shared, scale, random),
        barred: Vec::new(),
    };
    for &label in &rows.labels {
        let classes = 0..layout.mask_width() as u32;
        rows.barred
            .extend(classes.map(|class| f64::from(class != label && random.random_bool(0.4))));
    }
    rows
}

pub fn random_prefix(units: usize, outputs: usize, random: &mut Random) -> Prefix {
    let limits: Vec<f64> = (0..=units)
        .map(|dropped| (1 + dropped * outputs) as f64)
        .collect();
    let mut matrix = |columns: usize, scale: f64| {
        Matrix::from_vec(units, columns, normals(units * columns, scale, random))
    };
    let factor = matrix(3 * units + 3, 0.3);
    Prefix {
        covariance: &factor * factor.transpose(),
        coefficients: matrix(outputs, 1.5),
        maybe: limits.clone(),
        surely: limits,
    }
}

pub fn network_rows(perceptron: Perceptron, count: usize, random: &mut Random) -> Vec<f32> {
    let mut rows = Vec::new();
    for _ in 0..count {
        rows.extend((0..perceptron.inputs).map(|_| normal(random) as f32));
        rows.push(1.0);
        match perceptron.likelihood {
            Likelihood::Discrete(actions) => rows.push(random.random_range(0..actions) as f32),
            Likelihood::Offered(actions) => {
                let label = random.random_range(0..actions);
                rows.push(label as f32);
                rows.extend(
                    (0..actions).map(|action| f32::from(action == label || random.random())),
                );
            }
            Likelihood::Continuous(dimensions) => {
                for _ in 0..dimensions {
                    rows.extend([
                        0.5 * normal(random) as f32,
                        random.random_range(-1..=1) as f32,
                    ]);
                }
            }
        }
    }

    rows
}

pub fn random_state(arena: &Arena, random: &mut Random) -> Vec<f32> {
    let weight = |layer| (0.6 * normal(random) / (arena.weights(layer).rows as f64).sqrt()) as f32;
    arena.start(&vec![1.0; arena.perceptron.inputs], weight)
}
