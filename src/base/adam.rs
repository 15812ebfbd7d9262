//! Adam ascent, with β₁ = 0.9 and β₂ = 0.99.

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
        let (first_bias, second_bias) = (
            1.0 - 0.9f64.powi(self.steps),
            1.0 - 0.99f64.powi(self.steps),
        );
        for ((parameter, slope), (first, second)) in
            parameters.iter_mut().zip(gradient).zip(&mut self.moments)
        {
            *first += 0.1 * (slope - *first);
            *second += 0.01 * (slope * slope - *second);
            *parameter +=
                self.rate * (*first / first_bias) / ((*second / second_bias).sqrt() + 1e-8);
        }
    }
}
