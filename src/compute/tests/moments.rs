//! Tests the moments kernel and the affine maps.

use proptest::prelude::*;

use super::support::{assert_close, backends, config, round_tripped};
use crate::base::linalg::{Matrix, Vector};
use crate::base::random::{normal, stream};
use crate::compute::synthetic::normals;
use crate::compute::{Affine, Moments, cpu};

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn moments_add_across_blocks_at_any_scale(
        seed: u64,
        count in 2..1300usize,
        width in prop_oneof![3 => 1..23usize, 1 => Just(261)],
        cut in 0.0..1.0f64,
        exponent in -200..200i32,
    ) {
        let drawn = normals(count * width, 1.0, &mut stream(seed, &[]));
        let values = Matrix::from_vec(width, count, drawn);
        let means = values.column_mean();
        let centred = values.map_with_location(|i, _, value| value - means[i]);
        let wanted = &centred * centred.transpose() / count as f64;
        let scale = 10f64.powi(exponent);
        let stored = values.map(|value| (value + 1000.0) * scale);
        let (first, rest) = stored.as_slice().split_at((cut * count as f64) as usize * width);
        for backend in backends() {
            let mut total = Moments::empty(width);
            for part in [first, rest] {
                total.merge(&backend.moments(part.len() / width, &[(part, width)]).unwrap());
            }
            let (second, ranges) = total.second(true);
            let unit = |i: usize| ranges[i] / scale;
            let got = second.map_with_location(|i, j, value| value * unit(i) * unit(j));
            assert_close(got.as_slice(), wanted.as_slice(), 1e-8);
        }
    }

    #[test]
    fn affine_maps_match_the_matrix_product(
        seed: u64,
        count in 0..100usize,
        inputs in 1..40usize,
        width in 0..40usize,
        triangular: bool,
    ) {
        let mut random = stream(seed, &[]);
        let values = normals(count * inputs, 1.0, &mut random);
        let centre = normals(inputs, 1.0, &mut random);
        let offset = normals(width, 1.0, &mut random);
        let draw = |i, j| if triangular && i > j { 0.0 } else { normal(&mut random) };
        let matrix = Matrix::from_fn(inputs, width, draw);
        let wanted = Matrix::from_fn(width, count, |j, row| {
            let term = |i: usize| (values[row * inputs + i] - centre[i]) * matrix[(i, j)];
            offset[j] + (0..inputs).map(term).sum::<f64>()
        });
        let map = round_tripped(&Affine::new(centre, &matrix, &offset));
        let got = map.apply(count, &[(&values, inputs)]);
        assert_close(&got, wanted.as_slice(), 1e-13);
    }
}

#[test]
fn moments_stay_exact_beside_a_second_table_and_after_an_outlying_first_row() {
    let rows = 20_000;
    let mut first = normals(3 * rows, 1.0, &mut stream(0, &[]));
    first.chunks_mut(3).for_each(|row| row[2] = row[0] + row[1]);
    first[..3].copy_from_slice(&[1e6, 0.0, 1e6]);
    let moments = cpu::moments(rows, &[(&first, 3), (&vec![0.1; rows], 1)]);
    let (second, ranges) = moments.second(true);
    let dependence = Vector::from_vec(vec![ranges[0], ranges[1], -ranges[2], 0.0]);
    assert!(dependence.dot(&(second * &dependence)).abs() < 1e-13 * moments.deviation(0).powi(2));
    assert_eq!(moments.most[0], 1e6);
    assert_eq!((moments.mean[3], moments.deviation(3)), (0.1, 0.0));
}
