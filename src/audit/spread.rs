//! Running means: of any numbers, and of each dimension of the action.

/// A dimension that varies by less than this share of its size, as a saturated one does, is measured as
/// if it varied so much. One that is always zero takes the size of the widest.
const LEAST_DEVIATION_SHARE: f64 = 1e-4;

#[derive(Clone, Copy, Default)]
pub struct Mean {
    pub count: f64,
    pub mean: f64,
    /// Σ (x − mean)², by Welford's update.
    squares: f64,
    pub largest: f64,
}

impl Mean {
    pub fn add(&mut self, value: f64) {
        self.count += 1.0;
        let apart = value - self.mean;
        self.mean += apart / self.count;
        self.squares += apart * (value - self.mean);
        self.largest = self.largest.max(value.abs());
    }

    pub fn variance(&self) -> f64 {
        self.squares / self.count.max(1.0)
    }

    /// Of the mean.
    pub fn squared_error(&self) -> f64 {
        self.variance() / (self.count - 1.0).max(1.0)
    }
}

/// How the policy's actions vary over the logged states.
#[derive(Default)]
pub struct Spread {
    dimensions: Vec<Mean>,
    /// Of each dimension, as of the last update.
    pub deviations: Vec<f64>,
    /// Each trial's squared distance from the mean, in deviations.
    distances: Mean,
}

impl Spread {
    /// Each trial has a row of `width` for each of its steps.
    pub fn add(&mut self, trials: &[&[f64]], width: usize) {
        self.dimensions.resize(width, Mean::default());
        for row in trials.iter().flat_map(|own| own.chunks(width)) {
            self.dimensions
                .iter_mut()
                .zip(row)
                .for_each(|(own, &value)| own.add(value));
        }
        let deviations = self.dimensions.iter().map(|own| own.variance().sqrt());
        let least = match deviations.clone().fold(0.0, f64::max) {
            0.0 => 1.0,
            widest => LEAST_DEVIATION_SHARE * widest,
        };
        let floored = deviations
            .zip(&self.dimensions)
            .map(|(deviation, own)| match own.largest {
                0.0 => least,
                size => deviation.max(LEAST_DEVIATION_SHARE * size),
            });
        self.deviations = floored.collect();
        for trial in trials {
            let scales = self.dimensions.iter().zip(&self.deviations).cycle();
            let squares = trial
                .iter()
                .zip(scales)
                .map(|(value, (own, deviation))| ((value - own.mean) / deviation).powi(2));
            self.distances
                .add(squares.sum::<f64>() / trial.len() as f64);
        }
    }

    pub fn is_constant(&self) -> bool {
        self.dimensions.iter().all(|own| own.variance() == 0.0)
    }

    /// The squared relative error of the variances.
    pub fn squared_error(&self) -> f64 {
        self.distances.squared_error()
    }
}
