//! Standardised rows for networks: the training rows shuffled, and then each held-out cluster.

use std::f64::consts::TAU;
use std::ops::Range;

use rand::seq::SliceRandom;

use crate::Result;
use crate::base::error::refuse;
use crate::base::linalg::Matrix;
use crate::base::random::stream;
use crate::compute::Network;
use crate::compute::NetworkRows;
use crate::fit::{Clusters, Space, Steps, Survey};

/// Training revisits rows at random, so they must be in memory, and within one GPU buffer.
const MAX_VALUES: usize = 1 << 24;
/// With fewer episodes, too few would be held out to estimate a variance.
const MIN_EPISODES: usize = 24;
const MAX_CLUSTERS: usize = 300;

pub struct Data {
    pub placed: NetworkRows,
    pub rows: usize,
    pub training_rows: usize,
    pub held_out: Vec<Range<usize>>,
    /// Of the continuous outputs.
    pub deviations: Vec<f64>,
    /// What the kernels' log-likelihood leaves out.
    pub constant_per_row: f64,
}

impl Data {
    pub fn new(
        steps: &Steps,
        survey: &Survey,
        space: &Space,
        network: Network,
        hold_out: bool,
    ) -> Result<Self> {
        let (log, design, width, terms) = (
            steps.log,
            &space.design,
            network.row_width(),
            steps.terms.len(),
        );
        let clusters = match log.episodes() {
            Some(episodes) if episodes >= MIN_EPISODES => {
                Clusters::of_episodes(log, episodes, MAX_CLUSTERS)
            }
            _ => Clusters::of_blocks(log, (log.rows() / 100).clamp(MIN_EPISODES, MAX_CLUSTERS)),
        };
        let deviations: Vec<f64> = survey
            .varying
            .iter()
            .map(|dimension| survey.moments.deviation(terms + dimension))
            .collect();
        let every = (survey.rows() * width).div_ceil(MAX_VALUES.min(log.options.budget() / 16));

        // The first group trains, and each later one is a held-out cluster.
        let mut groups: Vec<Vec<f32>> = vec![Vec::new(); 1 + clusters.len()];
        steps.pass(
            "reading",
            2 * rayon::current_num_threads(),
            |block| steps.prepare(block.filtered(|row| row % every == 0)),
            |block| {
                for (position, features, actions) in block.iter() {
                    let cluster = clusters.of(log, position);
                    let group = &mut groups[if hold_out && cluster % 3 == 1 {
                        1 + cluster
                    } else {
                        0
                    }];
                    let standardised = |term: usize| {
                        if design.is_live(term) {
                            (features[term] - design.centre[term]) / design.scale[term]
                        } else {
                            0.0
                        }
                    };
                    group.extend(
                        (0..terms)
                            .map(standardised)
                            .chain([1.0])
                            .map(|value| value as f32),
                    );
                    match &survey.choices {
                        Some(choices) => group.push(choices.label(actions) as f32),
                        None => group.extend(survey.varying.iter().zip(&deviations).map(
                            |(&i, deviation)| {
                                ((actions[i] - survey.moments.mean[terms + i]) / deviation) as f32
                            },
                        )),
                    }
                }
                Ok(())
            },
        )?;
        let mut training: Vec<&[f32]> = groups[0].chunks_exact(width).collect();
        training.shuffle(&mut stream(steps.settings.seed, &[0]));
        let (training_rows, mut values, mut held_out) =
            (training.len(), training.concat(), Vec::new());
        for cluster in groups[1..].iter().filter(|cluster| !cluster.is_empty()) {
            held_out.push(values.len() / width..(values.len() + cluster.len()) / width);
            values.extend(cluster);
        }
        if training_rows == 0 || (hold_out && held_out.len() < 4) {
            refuse!(
                Input,
                "too few rows: the complete ones do not spread over enough of the log to hold some out"
            );
        }
        Ok(Self {
            rows: values.len() / width,
            placed: steps.backend.network_rows(network, values)?,
            training_rows,
            held_out,
            constant_per_row: deviations
                .iter()
                .map(|deviation| -0.5 * TAU.ln() - deviation.ln())
                .sum(),
            deviations,
        })
    }

    /// First-layer weights (hidden × inputs) on the features as logged.
    pub fn in_log_units(&self, space: &Space, mut weights: Matrix) -> Matrix {
        let (design, bias) = (&space.design, weights.ncols() - 1);
        for (hidden, term) in
            (0..weights.nrows()).flat_map(|hidden| (0..bias).map(move |term| (hidden, term)))
        {
            weights[(hidden, term)] = if design.is_live(term) {
                weights[(hidden, term)] / design.scale[term]
            } else {
                0.0
            };
            weights[(hidden, bias)] -= weights[(hidden, term)] * design.centre[term];
        }
        weights
    }
}
