//! Tests the gradient and information kernels.

use std::sync::{Arc, LazyLock};

use proptest::prelude::*;
use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use super::Fault;
use super::support::{assert_close, backends, config, exclusive_hardware, has_matrices};
use crate::base::linalg::{dot, log_sum_exp};
use crate::base::random::stream;
use crate::compute::synthetic::{normals, random_rows};
use crate::compute::{
    Backend, Executor, Head, Layout, Pass, Precision, Preparation, Rows, Side, Store, triangle,
};
use crate::data::{Block, Selection};
use crate::{Column, Log, Monitor, ReadOptions, Result};

/// One row's ℓ, and its first two derivatives in the scores.
struct RowTerms {
    value: f64,
    residuals: Vec<f64>,
    curvatures: Vec<f64>,
}

fn softmax_terms(scores: &[f64], label: usize, barred: &[f64]) -> RowTerms {
    let mut all = [&[0.0], scores].concat();
    for (score, _) in all.iter_mut().zip(barred).filter(|(_, flag)| **flag == 1.0) {
        *score = f64::NEG_INFINITY;
    }
    let total = log_sum_exp(all.iter().copied());
    let p = |a: usize| (all[a + 1] - total).exp();
    let curvatures = |a: usize| (0..=a).map(move |b| p(a) * (f64::from(a == b) - p(b)));
    RowTerms {
        value: all[label] - total,
        residuals: (0..scores.len())
            .map(|a| f64::from(a + 1 == label) - p(a))
            .collect(),
        curvatures: (0..scores.len()).flat_map(curvatures).collect(),
    }
}

fn censored_terms(score: f64, label: usize) -> RowTerms {
    if label == Side::Inside as usize {
        return RowTerms {
            value: -0.5 * score.powi(2),
            residuals: vec![-score],
            curvatures: vec![1.0],
        };
    }
    let standard = Normal::standard();
    let sign = if label == Side::Low as usize {
        -1.0
    } else {
        1.0
    };
    let t = sign * score;
    let slope = standard.pdf(t) / standard.cdf(t);
    RowTerms {
        value: standard.cdf(t).ln(),
        residuals: vec![sign * slope],
        curvatures: vec![slope * (slope + t)],
    }
}

/// ℓ, the gradient and the packed information.
fn reference(layout: Layout, rows: &Rows<f64>, weights: &[f64]) -> Vec<f64> {
    let width = layout.width;
    let mut sums = vec![0.0; 1 + layout.parameters() + layout.packed_information()];
    let (per_output, shared) = weights.split_at(layout.per_output_weights());
    let outputs = 0..layout.outputs;
    for row in 0..rows.len() {
        let one = rows.slice(row..row + 1);
        let (x, label) = (one.values, one.labels[0] as usize);
        let z = |a: usize| &one.shared[a * layout.shared..][..layout.shared];
        let score = |a: usize| dot(&per_output[a * width..][..width], x) + dot(shared, z(a));
        let scores: Vec<f64> = outputs.clone().map(score).collect();
        let RowTerms {
            value,
            residuals,
            curvatures,
        } = match layout.head {
            Head::Softmax => softmax_terms(&scores, label, one.barred),
            Head::Censored => censored_terms(scores[0], label),
        };
        let mut terms = vec![value];
        let extend = |terms: &mut Vec<f64>, residuals: &[f64]| {
            for residual in residuals {
                terms.extend(x.iter().map(|x| residual * x));
            }
            terms.extend(
                (0..layout.shared)
                    .map(|j| outputs.clone().map(|a| residuals[a] * z(a)[j]).sum::<f64>()),
            );
        };
        extend(&mut terms, &residuals);
        for product in (0..width).flat_map(|i| (0..=i).map(move |j| x[i] * x[j])) {
            terms.extend(curvatures.iter().map(|curvature| curvature * product));
        }
        let curvature = |a: usize, b: usize| curvatures[triangle(a.max(b)) + a.min(b)];
        for j in 0..layout.shared {
            let moved = |a: usize| outputs.clone().map(|b| curvature(a, b) * z(b)[j]).sum();
            extend(
                &mut terms,
                &outputs.clone().map(moved).collect::<Vec<f64>>(),
            );
        }
        for (sum, term) in sums.iter_mut().zip(terms) {
            *sum += rows.counts[row] * term;
        }
    }
    sums
}

/// The rows are given, so the log is never read.
#[typetag::serde]
impl Preparation for Layout {
    fn layout(&self) -> Layout {
        *self
    }

    fn rows(&self, _: Block) -> Result<Rows<f64>> {
        unreachable!()
    }
}

fn store(
    backend: Backend,
    layout: Layout,
    rows: &Rows<f64>,
    part: usize,
    budget: usize,
) -> Store<'static> {
    static LOG: LazyLock<Log> = LazyLock::new(|| {
        let columns = ["x", "actions"].map(|name| Column::real(name, 1, [0.0]).unwrap());
        Log::from_columns(columns.into(), &ReadOptions::default()).unwrap()
    });
    let executor = Executor::new(&LOG, backend, usize::MAX);
    let parts = Selection::of(0..rows.len()).cut_at_multiples(part);
    Store::of_parts(
        &executor,
        Arc::new(layout),
        parts,
        Some(rows.clone()),
        budget,
    )
}

fn check_kernels(store: &Store, rows: &Rows<f64>, anchor: &[f64], steps: &[f64]) {
    let parameters = anchor.len();
    let moved = steps.iter().zip(anchor.iter().cycle());
    let points: Vec<f64> = moved.map(|(step, anchor)| step + anchor).collect();
    let at = |point: &[f64]| reference(store.layout, rows, point);
    let at_anchor = at(anchor);
    let wanted: Vec<Vec<f64>> = points.chunks(parameters).map(at).collect();
    for (precision, tolerance) in [(Precision::Single, 2e-5), (Precision::Double, 1e-8)] {
        let reduce = |pass: Pass| store.reduce(pass, precision).unwrap();
        let information = reduce(Pass::Information { points: &points });
        for (got, wanted) in information.chunks(at_anchor.len()).zip(&wanted) {
            assert_close(&got[..1], &wanted[..1], tolerance);
            assert_close(&got[1..], &wanted[1..], tolerance);
        }
        let gradients = reduce(Pass::Gradient { anchor, steps });
        for (got, wanted) in gradients.chunks(1 + parameters).zip(&wanted) {
            assert_close(&got[..1], &[wanted[0] - at_anchor[0]], 10.0 * tolerance);
            assert_close(&got[1..], &wanted[1..=parameters], tolerance);
        }
        let steps = &vec![0.0; parameters];
        let unchanged = [&[0.0], &at_anchor[1..=parameters]].concat();
        assert_close(
            &reduce(Pass::Gradient { anchor, steps }),
            &unchanged,
            tolerance,
        );
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn likelihood_kernels_match_the_reference(
        seed: u64,
        count in 1..1500usize,
        width in 1..20usize,
        outputs in prop_oneof![Just(0usize), 1..4usize, Just(11)],
        members in 1..40usize,
        part in 50..1400usize,
        reach in prop_oneof![Just(0.01), Just(1.0), Just(30.0)],
        streamed: bool,
    ) {
        let mut random = stream(seed, &[]);
        let (head, reach) = match outputs {
            0 => (Head::Censored, f64::min(reach, 1.0)),
            _ => (Head::Softmax, reach),
        };
        let layout = Layout::plain(head, width, outputs.max(1));
        let rows = random_rows(layout, count, &mut random);
        let anchor = normals(layout.parameters(), 1.0, &mut random);
        let steps = normals(members * layout.parameters(), reach, &mut random);
        let budget = if streamed { 0 } else { usize::MAX };
        for backend in backends() {
            check_kernels(&store(backend, layout, &rows, part, budget), &rows, &anchor, &steps);
        }
    }
}

/// Each shape reaches a way of sharing out the work that the random ones above may miss.
#[test]
fn many_members_and_wide_policies_match_the_reference() {
    let softmax = |width, outputs| Layout::plain(Head::Softmax, width, outputs);
    let censored = Layout {
        head: Head::Censored,
        ..softmax(18, 1)
    };
    for (layout, members, count, part) in [
        (softmax(17, 3), 250, 70, 30),
        (softmax(3, 7), 130, 70, 30),
        (censored, 300, 70, 30),
        (softmax(65, 7), 9, 150, 90),
        (softmax(5, 63), 2, 150, 90),
        (softmax(301, 2), 3, 300, 70),
        (softmax(3, 2), 2, 2100, 2100),
    ] {
        let mut random = stream(3, &[]);
        let rows = random_rows(layout, count, &mut random);
        let anchor = normals(layout.parameters(), 1.0, &mut random);
        let steps = normals(members * layout.parameters(), 0.5, &mut random);
        for backend in backends() {
            let store = store(backend, layout, &rows, part, usize::MAX);
            check_kernels(&store, &rows, &anchor, &steps);
        }
    }
}

/// Steps that lose much take cheaper arithmetic, and steps that lose little must not.
#[test]
fn long_and_short_steps_over_single_rows_match_the_reference() {
    for (outputs, reach) in [(1, 2.0), (3, 1.0), (3, 8.0), (3, 1e-3), (6, 1.0)] {
        let layout = Layout::plain(Head::Softmax, 11, outputs);
        let mut random = stream(6, &[]);
        let mut rows = random_rows(layout, 700, &mut random);
        rows.counts.fill(1.0);
        let anchor = normals(layout.parameters(), 0.1, &mut random);
        let steps = normals(60 * layout.parameters(), reach, &mut random);
        for backend in backends() {
            let store = store(backend, layout, &rows, 700, usize::MAX);
            check_kernels(&store, &rows, &anchor, &steps);
        }
    }
}

#[test]
fn masks_and_shared_weights_match_the_reference() {
    for (width, outputs, shared, masked, members, reach) in [
        (3, 2, 0, true, 130, 0.5),
        (5, 4, 0, true, 3, 30.0),
        (0, 1, 1, false, 50, 0.5),
        (0, 19, 17, true, 18, 30.0),
        (1, 199, 2, false, 2, 0.5),
        (0, 199, 2, false, 2, 0.5),
        (10, 2, 3, true, 35, 1.0),
    ] {
        let layout = Layout {
            shared,
            masked,
            ..Layout::plain(Head::Softmax, width, outputs)
        };
        let mut random = stream(4, &[]);
        let rows = random_rows(layout, 150, &mut random);
        let anchor = normals(layout.parameters(), 1.0, &mut random);
        let steps = normals(members * layout.parameters(), reach, &mut random);
        for backend in backends() {
            let store = store(backend, layout, &rows, 90, usize::MAX);
            check_kernels(&store, &rows, &anchor, &steps);
        }
    }
}

#[test]
fn cooperative_matrices_run_where_they_hold_the_numbers_and_match_the_reference() {
    let Some((_, gpu)) = exclusive_hardware().filter(|(_, gpu)| has_matrices(gpu)) else {
        return;
    };
    let backend = Backend::on(Some(gpu.clone()), &Monitor::default());
    let layout = Layout::plain(Head::Softmax, 131, 3);
    let mut random = stream(5, &[]);
    for (reach, count, is_held) in [(0.5, 2.0, true), (1e-5, 3e4, true), (0.5, 1e6, false)] {
        let mut rows = random_rows(layout, 203, &mut random);
        rows.counts[7] = count;
        let anchor = &normals(layout.parameters(), 1.0, &mut random);
        let steps = &normals(25 * layout.parameters(), reach, &mut random);
        let store = store(backend.clone(), layout, &rows, 90, usize::MAX);
        check_kernels(&store, &rows, anchor, steps);
        for kernel in ["cooperative_scores", "cooperative_gradient"] {
            gpu.inject(Fault::Skipped(kernel), 0);
            let outcome = store.reduce(Pass::Gradient { anchor, steps }, Precision::Single);
            assert_eq!(outcome.is_err(), is_held, "{kernel}");
            gpu.clear_failure();
        }
    }
    assert!(backend.refused_matrices().is_none());
    gpu.inject(
        Fault::Miscompiled("(left_high, right_high,", "(left_high, right_low,"),
        0,
    );
    let layout = Layout::plain(Head::Softmax, 133, 3);
    let rows = random_rows(layout, 203, &mut random);
    let [anchor, steps] =
        [1, 25].map(|members| normals(members * layout.parameters(), 0.5, &mut random));
    check_kernels(
        &store(backend.clone(), layout, &rows, 90, usize::MAX),
        &rows,
        &anchor,
        &steps,
    );
    assert!(backend.refused_matrices().is_some());
}

#[test]
fn rounding_does_not_add_up_over_a_billion_identical_steps() {
    let layout = Layout::plain(Head::Softmax, 1, 1);
    let rows = Rows {
        values: vec![1.0; 2],
        labels: vec![0, 1],
        counts: vec![3e8, 7e8],
        ..Rows::default()
    };
    let anchor = f64::from((7f64 / 3.0).ln() as f32);
    let step = 1.0 / 4096.0;
    let at = |weight: f64| reference(layout, &rows, &[weight])[0];
    let wanted = at(anchor + step) - at(anchor);
    let pass = Pass::Gradient {
        anchor: &[anchor],
        steps: &[step],
    };
    for backend in backends() {
        let store = store(backend, layout, &rows, 8, 0);
        let got = store.reduce(pass, Precision::Single).unwrap()[0];
        assert!(
            (got - wanted).abs() < 0.03 && wanted < -6.0,
            "{got} against {wanted}"
        );
    }
}
