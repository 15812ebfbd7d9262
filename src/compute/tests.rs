//! Each kernel, on each backend, against plain f64 loops on ragged shapes.

use std::io::Write;
use std::sync::Arc;

use proptest::prelude::*;
use rand::RngExt;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::gpu::{Gpu, Tuning};
use super::*;
use crate::base::linalg::{Matrix, dot, log_sum_exp};
use crate::base::random::{Random, normal, stream};
use crate::compute::{Head, Readout};

/// Says so when there is no adapter, and fails where one is required.
fn open_gpu(open: impl FnOnce() -> Result<Arc<Gpu>>) -> Option<Arc<Gpu>> {
    static SAID: std::sync::Once = std::sync::Once::new();
    let skip = |cause: &crate::Error| {
        assert!(std::env::var_os("PSI_REQUIRE_GPU").is_none(), "{cause}");
        SAID.call_once(|| {
            std::io::stderr()
                .write_all(format!("SKIPPED on the GPU: {cause}\n").as_bytes())
                .unwrap()
        });
    };
    open().inspect_err(skip).ok()
}

fn backends() -> Vec<Backend> {
    [None]
        .into_iter()
        .chain(open_gpu(|| Gpu::open(Tuning::default(), false).map(Arc::new)).map(Some))
        .map(|gpu| Backend::on(gpu, &Monitor::default()))
        .collect()
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    }
}

/// Values that single precision holds exactly.
fn normals(count: usize, scale: f64, random: &mut Random) -> Vec<f64> {
    (0..count)
        .map(|_| f64::from((scale * normal(random)) as f32))
        .collect()
}

fn assert_close(got: &[f64], wanted: &[f64], tolerance: f64) {
    let scale = wanted
        .iter()
        .fold(1.0f64, |most, value| most.max(value.abs()));
    assert_eq!(got.len(), wanted.len());
    for (index, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        assert!(
            (got - wanted).abs() <= tolerance * scale,
            "entry {index}: {got} against {wanted}"
        );
    }
}

/// ℓ, the gradient and the packed information.
fn reference(layout: Layout, rows: &Rows<f64>, weights: &[f64]) -> Vec<f64> {
    let (
        Layout {
            width,
            outputs,
            head,
        },
        standard,
    ) = (layout, Normal::standard());
    let mut sums = vec![0.0; 1 + layout.parameters() + layout.packed_information()];
    for ((x, &label), count) in rows
        .values
        .chunks(width)
        .zip(&rows.labels)
        .zip(&rows.counts)
    {
        let scores: Vec<f64> = [0.0]
            .into_iter()
            .chain(weights.chunks(width).map(|weights| dot(weights, x)))
            .collect();
        let (value, residuals, curvatures): (f64, Vec<f64>, Vec<f64>) = match (head, label) {
            (Head::Softmax, _) => {
                let total = log_sum_exp(scores.iter().copied());
                let p = |a: usize| (scores[a + 1] - total).exp();
                let curvatures = (0..outputs)
                    .flat_map(|a| (0..=a).map(move |b| p(a) * (f64::from(a == b) - p(b))));
                (
                    scores[label as usize] - total,
                    (0..outputs)
                        .map(|a| f64::from(a + 1 == label as usize) - p(a))
                        .collect(),
                    curvatures.collect(),
                )
            }
            (Head::Censored, 0) => (-0.5 * scores[1].powi(2), vec![-scores[1]], vec![1.0]),
            (Head::Censored, _) => {
                let sign = if label == 1 { -1.0 } else { 1.0 };
                let (t, slope) = (
                    sign * scores[1],
                    standard.pdf(scores[1]) / standard.cdf(sign * scores[1]),
                );
                (
                    standard.cdf(t).ln(),
                    vec![sign * slope],
                    vec![slope * (slope + t)],
                )
            }
        };
        let gradient = residuals
            .iter()
            .flat_map(|residual| x.iter().map(move |x| residual * x));
        let products = (0..width).flat_map(|i| (0..=i).map(move |j| x[i] * x[j]));
        let information = products
            .flat_map(|product| curvatures.iter().map(move |curvature| curvature * product));
        sums.iter_mut()
            .zip([value].into_iter().chain(gradient).chain(information))
            .for_each(|(sum, term)| *sum += count * term);
    }
    sums
}

fn store(
    backend: &Backend,
    layout: Layout,
    rows: &Rows<f64>,
    part: usize,
    budget: usize,
) -> Store<'static> {
    let rows = rows.clone();
    Store::new(
        backend,
        layout,
        crate::base::ranges::ranges(rows.len(), part).collect(),
        budget,
        move |part| Ok(rows.slice(part).to_rows()),
    )
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn likelihood_kernels_match_the_reference(
        seed: u64, count in 1..1500usize, width in 1..20usize, outputs in prop_oneof![Just(0usize), 1..4usize, Just(11)],
        members in 1..40usize, part in 50..1400usize, reach in prop_oneof![Just(0.01), Just(1.0), Just(30.0)], streamed: bool,
    ) {
        let mut random = stream(seed, &[]);
        let layout = Layout { head: if outputs == 0 { Head::Censored } else { Head::Softmax }, width, outputs: outputs.max(1) };
        let (parameters, labels, reach) = (layout.parameters(), if outputs == 0 { 3 } else { outputs as u32 + 1 }, if outputs == 0 { f64::min(reach, 1.0) } else { reach });
        let rows = Rows {
            values: normals(count * width, (width as f64).sqrt().recip(), &mut random),
            labels: (0..count).map(|_| random.random_range(0..labels)).collect(),
            counts: (0..count).map(|_| f64::from(random.random_range(1..4))).collect(),
        };
        let (anchor, steps) = (normals(parameters, 1.0, &mut random), normals(members * parameters, reach, &mut random));
        let points: Vec<f64> = steps.iter().zip(anchor.iter().cycle()).map(|(step, anchor)| step + anchor).collect();
        let at_anchor = reference(layout, &rows, &anchor);
        let wanted: Vec<Vec<f64>> = points.chunks(parameters).map(|point| reference(layout, &rows, point)).collect();
        for backend in backends() {
            let store = store(&backend, layout, &rows, part, if streamed { 0 } else { usize::MAX });
            for (precision, tolerance) in [(Precision::Single, 2e-5), (Precision::Double, 1e-8)] {
                let information = store.reduce(Pass::Information { points: &points }, precision).unwrap();
                let gradients = store.reduce(Pass::Gradient { anchor: &anchor, steps: &steps }, precision).unwrap();
                for ((wanted, information), gradient) in wanted.iter().zip(information.chunks(at_anchor.len())).zip(gradients.chunks(1 + parameters)) {
                    assert_close(&information[..1], &wanted[..1], tolerance);
                    assert_close(&information[1..], &wanted[1..], tolerance);
                    assert_close(&gradient[..1], &[wanted[0] - at_anchor[0]], 10.0 * tolerance);
                    assert_close(&gradient[1..], &wanted[1..=parameters], tolerance);
                }
                let still = store.reduce(Pass::Gradient { anchor: &anchor, steps: &vec![0.0; parameters] }, precision).unwrap();
                assert_close(&still, &[&[0.0], &at_anchor[1..=parameters]].concat(), tolerance);
            }
        }
    }

    #[test]
    fn moments_add_across_blocks_at_any_scale(seed: u64, count in 2..1300usize, width in 1..23usize, cut in 0.0..1.0f64, exponent in -200..200i32) {
        let values = Matrix::from_vec(width, count, normals(count * width, 1.0, &mut stream(seed, &[])));
        let centred = Matrix::from_fn(width, count, |i, row| values[(i, row)] - values.row(i).mean());
        let (scale, cut) = (10f64.powi(exponent), (cut * count as f64) as usize);
        let stored = values.map(|value| (value + 1000.0) * scale);
        for backend in backends() {
            let mut total = Moments::empty(width);
            for part in [0..cut, cut..count] {
                total.merge(&backend.moments(part.len(), &[(&stored.as_slice()[part.start * width..part.end * width], width)]).unwrap());
            }
            let (second, ranges) = total.second(true);
            let got = second.map_with_location(|i, j, value| value * (ranges[i] / scale) * (ranges[j] / scale));
            assert_close(got.as_slice(), (&centred * centred.transpose() / count as f64).as_slice(), 1e-8);
        }
    }

    #[test]
    fn affine_maps_match_the_matrix_product(seed: u64, count in 0..100usize, inputs in 1..40usize, width in 0..40usize, triangular: bool) {
        let mut random = stream(seed, &[]);
        let (values, centre, offset) = (normals(count * inputs, 1.0, &mut random), normals(inputs, 1.0, &mut random), normals(width, 1.0, &mut random));
        let matrix = Matrix::from_fn(inputs, width, |i, j| if triangular && i > j { 0.0 } else { normal(&mut random) });
        let entry = |row: usize, j: usize| offset[j] + (0..inputs).map(|i| (values[row * inputs + i] - centre[i]) * matrix[(i, j)]).sum::<f64>();
        let wanted = Matrix::from_fn(width, count, |j, row| entry(row, j));
        assert_close(&cpu::Affine::new(centre.clone(), &matrix, &offset).apply(count, &[(&values, inputs)]), wanted.as_slice(), 1e-13);
    }

    #[test]
    fn sweeps_find_the_minimal_masks(seed: u64, units in 1..11usize, outputs in 1..4usize, count in 1..36usize) {
        let mut random = stream(seed, &[]);
        let limits: Vec<f64> = (0..=units).map(|dropped| (1 + dropped * outputs) as f64).collect();
        let mut prefix = || {
            let factor = Matrix::from_vec(units, 3 * units + 3, normals(units * (3 * units + 3), 0.3, &mut random));
            let coefficients = Matrix::from_vec(units, outputs, normals(units * outputs, 1.5, &mut random));
            Prefix { covariance: &factor * factor.transpose(), coefficients, maybe: limits.clone(), surely: limits.clone() }
        };
        let prefixes: Vec<Prefix> = (0..count).map(|_| prefix()).collect();
        let mut wanted = Vec::new();
        for (index, prefix) in prefixes.iter().enumerate() {
            let accepted: Vec<bool> = (0..1usize << units).map(|mask| {
                let dropped: Vec<usize> = (0..units).filter(|unit| mask >> (units - 1 - unit) & 1 == 1).collect();
                let (covariance, coefficients) = (prefix.covariance.select_rows(&dropped).select_columns(&dropped), prefix.coefficients.select_rows(&dropped));
                mask == 0 || coefficients.dot(&covariance.cholesky().unwrap().solve(&coefficients)) <= limits[dropped.len()]
            }).collect();
            let minimal = |&mask: &usize| accepted[mask] && (0..units).all(|bit| mask >> bit & 1 == 1 || !accepted[mask | 1 << bit]);
            wanted.extend((0..1 << units).filter(minimal).map(|mask| (index, mask as u32)));
        }
        for backend in backends() {
            let mut found = backend.sweep(&prefixes).unwrap();
            found.sort_unstable();
            assert_eq!(found, wanted);
        }
    }

    #[test]
    fn network_gradients_match_finite_differences(seed: u64, gaussian: bool, inputs in 1..6usize, hidden in 1..7usize, outputs in 2..4usize, members in 1..20usize, count in 1..70usize) {
        let (mut random, readout) = (stream(seed, &[]), if gaussian { Readout::Normal } else { Readout::Softmax });
        let network = Network { readout, inputs, hidden, outputs };
        let mut rows = normals(count * network.row_width(), 1.0, &mut random);
        rows.iter_mut().skip(inputs).step_by(network.row_width()).filter(|_| !gaussian).for_each(|label| *label = random.random_range(0..outputs) as f64);
        let weights = normals(members * network.parameters(), 0.5, &mut random);
        let log_likelihood = |weights: &[f64]| -> f64 {
            let of_row = |row: &[f64]| {
                let units: Vec<f64> = (0..hidden).map(|h| (0..inputs).map(|j| row[j] * weights[j * hidden + h]).sum::<f64>().tanh()).chain([1.0]).collect();
                let score = |o: usize| (0..=hidden).map(|h| units[h] * weights[network.first_layer() + h * outputs + o]).sum::<f64>();
                let density = |o: usize, log_sigma: f64| -0.5 * ((row[inputs + o] - score(o)) / log_sigma.exp()).powi(2) - log_sigma;
                match gaussian {
                    true => (0..outputs).map(|o| density(o, weights[network.log_sigmas() + o])).sum(),
                    false => score(row[inputs] as usize) - log_sum_exp((0..outputs).map(score)),
                }
            };
            rows.chunks(network.row_width()).map(of_row).sum()
        };
        let last = |values: &[f64]| values.iter().skip(members - 1).step_by(members).copied().collect::<Vec<f64>>();
        let exact = cpu::network(network, &rows, &weights, true);
        assert_close(&last(&exact)[..1], &[log_likelihood(&last(&weights))], 1e-12);
        crate::base::testing::assert_gradient(&last(&weights), &last(&exact)[1..], log_likelihood);
        let narrow = |values: &[f64]| values.iter().map(|&value| value as f32).collect::<Vec<f32>>();
        for backend in backends() {
            let placed = backend.network_rows(network, narrow(&rows)).unwrap();
            for (gradient, length) in [(true, exact.len()), (false, members)] {
                let sums = backend.network(&placed, std::slice::from_ref(&(0..count)), &narrow(&weights), gradient).unwrap();
                assert_close(&sums[0].iter().map(|&sum| f64::from(sum)).collect::<Vec<_>>(), &exact[..length], 2e-5);
            }
        }
    }
}

#[test]
fn moments_stay_exact_beside_a_second_table_and_after_an_outlying_first_row() {
    let rows = 20_000;
    let (mut first, constant) = (normals(3 * rows, 1.0, &mut stream(0, &[])), vec![0.1; rows]);
    first.chunks_mut(3).for_each(|row| row[2] = row[0] + row[1]);
    (first[0], first[1], first[2]) = (1e6, 0.0, 1e6);
    let moments = cpu::moments(rows, &[(&first, 3), (&constant, 1)]);
    let (second, ranges) = moments.second(true);
    let dependence =
        crate::base::linalg::Vector::from_vec(vec![ranges[0], ranges[1], -ranges[2], 0.0]);
    assert!(dependence.dot(&(second * &dependence)).abs() < 1e-13 * moments.deviation(0).powi(2));
    assert_eq!(
        (moments.most[0], moments.mean[3], moments.deviation(3)),
        (1e6, 0.1, 0.0)
    );
}

#[test]
fn rounding_does_not_add_up_over_a_billion_identical_steps() {
    let layout = Layout {
        head: Head::Softmax,
        width: 1,
        outputs: 1,
    };
    let rows = Rows {
        values: vec![1.0; 2],
        labels: vec![0, 1],
        counts: vec![3e8, 7e8],
    };
    let (anchor, step) = (f64::from((7f64 / 3.0).ln() as f32), 1.0 / 4096.0);
    let wanted =
        reference(layout, &rows, &[anchor + step])[0] - reference(layout, &rows, &[anchor])[0];
    for backend in backends() {
        let got = store(&backend, layout, &rows, 8, 0)
            .reduce(
                Pass::Gradient {
                    anchor: &[anchor],
                    steps: &[step],
                },
                Precision::Single,
            )
            .unwrap()[0];
        assert!(
            (got - wanted).abs() < 0.03 && wanted < -6.0,
            "{got} against {wanted}"
        );
    }
}

#[test]
fn a_lost_device_is_an_error() {
    let Some(gpu) = open_gpu(|| Gpu::open(Tuning::default(), false).map(Arc::new)) else {
        return;
    };
    let backend = Backend::on(Some(gpu.clone()), &Monitor::default());
    assert!(backend.moments(2, &[(&[1.0, 2.0], 1)]).is_ok());
    gpu.lose();
    let error = backend.moments(2, &[(&[1.0, 2.0], 1)]).unwrap_err();
    assert!(
        matches!(error, crate::Error::Device(_)) && error.to_string().contains("--backend cpu"),
        "{error}"
    );
}
