//! The network kernel.

use proptest::prelude::*;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::support::{assert_close, backends, config, normals};
use crate::Result;
use crate::base::linalg::log_sum_exp;
use crate::base::random::stream;
use crate::base::testing::assert_gradient;
use crate::compute::job;
use crate::compute::{Job, Network, Readout, Resident, Rowset, cpu};

fn row_likelihood(network: Network, weights: &[f64], row: &[f64]) -> f64 {
    let Network {
        readout,
        inputs,
        hidden,
        outputs,
    } = network;
    let unit = |h: usize| {
        (0..inputs)
            .map(|j| row[j] * weights[j * hidden + h])
            .sum::<f64>()
            .tanh()
    };
    let units: Vec<f64> = (0..hidden).map(unit).chain([1.0]).collect();
    let second_layer = &weights[network.first_layer()..];
    let score = |o: usize| {
        (0..=hidden)
            .map(|h| units[h] * second_layer[h * outputs + o])
            .sum::<f64>()
    };
    let density = |o: usize| {
        let log_sigma = weights[network.log_sigmas() + o];
        -0.5 * ((row[inputs + o] - score(o)) / log_sigma.exp()).powi(2) - log_sigma
    };
    match readout {
        Readout::Normal => (0..outputs).map(density).sum(),
        Readout::Softmax => score(row[inputs] as usize) - log_sum_exp((0..outputs).map(score)),
    }
}

fn narrow(values: &[f64]) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}

/// Each network's log-likelihood, and then the gradients.
#[derive(Clone, Serialize, Deserialize)]
struct Measure {
    network: Network,
    weights: Vec<f32>,
    rows: usize,
}

job!(Measure);

impl Job for Measure {
    type Item = f64;

    fn run(self, rows: &Rowset) -> Result<Vec<f64>> {
        let all = 0..self.rows;
        let mut sums = rows
            .likelihoods(self.network, std::slice::from_ref(&all), &self.weights)?
            .concat();
        sums.extend(rows.gradient(self.network, all, &self.weights)?);
        Ok(sums.into_iter().map(f64::from).collect())
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn network_gradients_match_finite_differences(
        seed: u64,
        gaussian: bool,
        inputs in 1..6usize,
        hidden in 1..7usize,
        outputs in 2..4usize,
        members in 1..20usize,
        count in 1..70usize,
    ) {
        let mut random = stream(seed, &[]);
        let readout = if gaussian { Readout::Normal } else { Readout::Softmax };
        let network = Network { readout, inputs, hidden, outputs };
        let mut rows = normals(count * network.row_width(), 1.0, &mut random);
        for row in rows.chunks_mut(network.row_width()).filter(|_| !gaussian) {
            row[inputs] = random.random_range(0..outputs) as f64;
        }
        let weights = normals(members * network.parameters(), 0.5, &mut random);
        let log_likelihood = |weights: &[f64]| -> f64 {
            rows.chunks(network.row_width()).map(|row| row_likelihood(network, weights, row)).sum()
        };
        let of_last = |values: &[f64]| -> Vec<f64> {
            values.iter().skip(members - 1).step_by(members).copied().collect()
        };
        let exact = cpu::network(network, &rows, &weights, true);
        assert_close(&of_last(&exact)[..1], &[log_likelihood(&of_last(&weights))], 1e-12);
        assert_gradient(&of_last(&weights), &of_last(&exact)[1..], log_likelihood);
        for backend in backends() {
            let resident = Resident::new(&backend, narrow(&rows)).unwrap();
            let measure = Measure { network, weights: narrow(&weights), rows: count };
            let got = resident.run(measure).unwrap();
            assert_close(&got, &exact, 2e-5);
            assert_close(&got[..members], &exact[..members], 2e-5);
        }
    }
}
