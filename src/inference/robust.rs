//! The robust test: chooses the clusters, gathers the scores of what is dropped, and flips them.

use rayon::prelude::*;

use super::evidence::{ClusterUse, Request};
use super::flips::{Forms, clusters_needed};
use super::intervals::{Scatter, student_critical};
use crate::Result;
use crate::base::chi_square::normal_critical;
use crate::base::random::stream;
use crate::design::{Clusters, Dataset, Subset};
use crate::diagnostics::trusted_blocks;
use crate::families::{At, Scored, Scores};

/// More clusters add little power, unless the level needs them, and every flip costs their square.
const MAX_CLUSTERS: usize = 96;
/// This many clusters are added to those that can just reach the level, so that a weaker effect can
/// too.
const SPARE_CLUSTERS: usize = 8;
/// The block length that is aimed for, in autocorrelation times.
const LONG_BLOCK: f64 = 20.0;

/// Sign flips over one way of clustering a log.
pub struct Robust<'a> {
    data: &'a Dataset<'a>,
    scored: &'a dyn Scored,
    request: Request,
    clusters: Clusters,
}

impl<'a> Robust<'a> {
    /// `time` is the scores' autocorrelation time, in steps. The clusters are episodes if there are
    /// enough. Otherwise they are blocks that are long compared with that time, even if that leaves
    /// too few to reach the level, since shorter blocks would make false claims.
    pub fn new(data: &'a Dataset, scored: &'a dyn Scored, request: Request, time: f64) -> Self {
        let log = data.executor.log;
        let needed = clusters_needed(request.unit_level);
        let most = MAX_CLUSTERS.max(2 * needed);
        let long_blocks = (data.records() as f64 / (LONG_BLOCK * time)) as usize;
        let wanted = long_blocks.max(needed + SPARE_CLUSTERS);
        let trusted = wanted.min(trusted_blocks(data.records(), time));
        let blocks = trusted.clamp(2, most).min(log.kept().rows());
        let clusters = if log.episodes().unwrap_or(0) >= needed.min(blocks) {
            Clusters::of_episodes(log, most)
        } else {
            Clusters::of_blocks(log, blocks)
        };
        Self {
            data,
            scored,
            request,
            clusters,
        }
    }

    /// Whether a unit could reach the level, if its own weights use up `spent` of the clusters.
    pub fn is_able(&self, spent: usize) -> bool {
        self.clusters.len() + 1 >= clusters_needed(self.request.unit_level) + spent
    }

    pub fn cluster_use(&self) -> ClusterUse {
        ClusterUse {
            count: self.clusters.len(),
            needed: clusters_needed(self.request.unit_level),
            block_steps: (!self.clusters.are_episodes).then(|| self.clusters.steps_in(0)),
        }
    }

    /// Returns each subset's ln p, resolved as finely as `level` needs, and how its scores scatter.
    pub fn test(&self, subsets: &[Subset], level: f64) -> Result<Vec<(f64, Scatter)>> {
        let monitor = self.data.executor.monitor();
        let flip = |(scores, subset): (&Vec<Scores>, &Subset)| {
            let first_dropped = subset.zeroes().next().unwrap_or(0);
            let random = stream(self.request.seed, &[3, first_dropped as u64]);
            let ln_p = Forms::new(scores, self.clusters.len()).test(level, random, monitor);
            monitor.advance(1);
            Ok((ln_p?, self.scatter(scores, level)))
        };
        let mut ln_p = Vec::new();
        for some in subsets.chunks(self.subsets_at_once()) {
            monitor.begin("fitting without each unit, for its scores", None);
            let scores = self.scored.scores(some, &self.clusters, At::Restricted)?;
            monitor.begin("flipping signs, unit", Some(some.len() as u64));
            let flipped = scores.par_iter().zip(some).map(flip);
            ln_p.extend(flipped.collect::<Result<Vec<_>>>()?);
        }
        Ok(ln_p)
    }

    /// The scatter is estimated from the clusters, so Student's t takes the place of the normal.
    fn scatter(&self, scores: &[Scores], level: f64) -> Scatter {
        let clusters = self.clusters.len();
        let rows = self.data.executor.log.kept().rows() as f64;
        let shares: Vec<f64> = (0..clusters)
            .map(|cluster| self.clusters.steps_in(cluster) as f64 / rows)
            .collect();
        let [mean, along] = Scores::scatter(scores, &shares).map(|ratio| ratio.max(1.0));
        let ln_tail = (level / 2.0).ln();
        let widening = student_critical(clusters, ln_tail) / normal_critical(ln_tail);
        Scatter {
            mean,
            scale: mean.max(along) * widening.powi(2).max(1.0),
        }
    }

    /// Returns the largest design effect that any of the subsets shows, and at least 1.
    pub fn design_effect(&self, subsets: &[Subset]) -> Result<f64> {
        let mut largest = 1.0;
        for some in subsets.chunks(self.subsets_at_once()) {
            for scores in self.scored.scores(some, &self.clusters, At::Full)? {
                largest = Scores::design_effect(&scores).max(largest);
            }
        }
        Ok(largest)
    }

    fn subsets_at_once(&self) -> usize {
        let bytes = size_of::<f64>() * self.clusters.len() * self.scored.score_size();
        (self.data.memory.scores / bytes).max(1)
    }
}
