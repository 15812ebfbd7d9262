//! Running means and variances, by Welford's algorithm, of scores and of the policy's actions.

/// A standard deviation is floored at this share of its dimension's largest value, since a
/// saturated action barely varies. A dimension that is always zero takes this share of the largest
/// deviation.
const MIN_DEVIATION_SHARE: f64 = 1e-4;

#[derive(Clone, Copy, Default)]
pub struct RunningMean {
    pub count: f64,
    pub mean: f64,
    /// This is Σ (x − mean)².
    squares: f64,
    pub largest: f64,
}

impl RunningMean {
    pub fn add(&mut self, value: f64) {
        self.count += 1.0;
        let delta = value - self.mean;
        self.mean += delta / self.count;
        self.squares += delta * (value - self.mean);
        self.largest = self.largest.max(value.abs());
    }

    pub fn variance(&self) -> f64 {
        self.squares / self.count.max(1.0)
    }

    /// Returns the squared standard error of the mean.
    pub fn squared_error(&self) -> f64 {
        self.variance() / (self.count - 1.0).max(1.0)
    }
}

/// How the policy's actions vary over the logged states.
#[derive(Default)]
pub struct ActionMoments {
    dimensions: Vec<RunningMean>,
    /// The floored standard deviation of each dimension, as of the last update.
    pub deviations: Vec<f64>,
    /// Each trial's mean squared distance from the mean action, in standard deviations.
    distances: RunningMean,
}

impl ActionMoments {
    /// Each trial holds `width` numbers for each of its steps.
    pub fn add(&mut self, trials: &[&[f64]], width: usize) {
        self.dimensions.resize(width, RunningMean::default());
        for row in trials.iter().flat_map(|trial| trial.chunks(width)) {
            self.dimensions
                .iter_mut()
                .zip(row)
                .for_each(|(dimension, &value)| dimension.add(value));
        }
        let deviations = self
            .dimensions
            .iter()
            .map(|dimension| dimension.variance().sqrt());
        let least = match deviations.clone().fold(0.0, f64::max) {
            0.0 => 1.0,
            widest => MIN_DEVIATION_SHARE * widest,
        };
        let floored =
            deviations
                .zip(&self.dimensions)
                .map(|(deviation, dimension)| match dimension.largest {
                    0.0 => least,
                    size => deviation.max(MIN_DEVIATION_SHARE * size),
                });
        self.deviations = floored.collect();
        for trial in trials {
            let scales = self.dimensions.iter().zip(&self.deviations).cycle();
            let squares = trial
                .iter()
                .zip(scales)
                .map(|(value, (dimension, deviation))| {
                    ((value - dimension.mean) / deviation).powi(2)
                });
            self.distances
                .add(squares.sum::<f64>() / trial.len() as f64);
        }
    }

    pub fn is_constant(&self) -> bool {
        self.dimensions
            .iter()
            .all(|dimension| dimension.variance() == 0.0)
    }

    /// Returns the squared relative standard error of the variances.
    pub fn squared_error(&self) -> f64 {
        self.distances.squared_error()
    }
}
