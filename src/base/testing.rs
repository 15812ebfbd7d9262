//! Helpers that unit tests share.

/// Central differences of `function` must match `gradient`. NaN fails.
pub fn assert_gradient(point: &[f64], gradient: &[f64], mut function: impl FnMut(&[f64]) -> f64) {
    const STEP: f64 = 1e-6;
    let largest = gradient
        .iter()
        .fold(0.0f64, |largest, slope| largest.max(slope.abs()));
    assert_eq!(point.len(), gradient.len());
    for (index, slope) in gradient.iter().enumerate() {
        let [above, below] = [STEP, -STEP].map(|change| {
            let mut moved = point.to_vec();
            moved[index] += change;
            function(&moved)
        });
        let numeric = (above - below) / (2.0 * STEP);
        assert!(
            (numeric - slope).abs() <= 1e-5 * largest + 1e-8,
            "component {index}: {slope} against {numeric}"
        );
    }
}
