//! Adam ascent, with β₁ = 0.9 and β₂ = 0.99.

/// How much of each moment survives a step.
const FIRST_DECAY: f64 = 0.9;
const SECOND_DECAY: f64 = 0.99;
/// One less each decay. They are written out, since the subtraction would round differently.
const FIRST_GAIN: f64 = 0.1;
const SECOND_GAIN: f64 = 0.01;
/// Keeps the step finite where the gradient has always been zero.
const EPSILON: f64 = 1e-8;

pub struct Adam {
    rate: f64,
    moments: Vec<(f64, f64)>,
    steps: i32,
}

impl Adam {
    pub fn new(parameters: usize, rate: f64) -> Self {
        Self {
            rate,
            moments: vec![(0.0, 0.0); parameters],
            steps: 0,
        }
    }

    pub fn ascend(&mut self, parameters: &mut [f64], gradient: &[f64]) {
        self.steps += 1;
        let first_bias = 1.0 - FIRST_DECAY.powi(self.steps);
        let second_bias = 1.0 - SECOND_DECAY.powi(self.steps);
        let slopes = parameters.iter_mut().zip(gradient);
        for ((parameter, slope), (first, second)) in slopes.zip(&mut self.moments) {
            *first += FIRST_GAIN * (slope - *first);
            *second += SECOND_GAIN * (slope * slope - *second);
            let mean = *first / first_bias;
            let scale = (*second / second_bias).sqrt();
            *parameter += self.rate * mean / (scale + EPSILON);
        }
    }
}
