//! Closed loops in which the agent's noise persists, and moves features that it does not see.

use policyspace::sim::Random;

use crate::rivals::decoys_and_finds;
use crate::support::*;

/// White noise through a filter, at unit variance.
fn filtered(filter: &[f64], rows: usize, random: &mut Random) -> Matrix {
    let white = noise(rows + filter.len(), 1, 0.0, random);
    let size = filter.iter().map(|tap| tap * tap).sum::<f64>().sqrt();
    column_of(rows, |row| {
        let each = filter.iter().rev().zip(&white.as_slice()[row..]);
        each.map(|(a, b)| a * b).sum::<f64>() / size
    })
}

/// Two masses on a spring. The agent pushes the first by its speed and place, x0 and x1, and is blind to
/// the second. Its noise is white noise through a `filter`, and the plant has `shocks` of this size.
fn two_masses(random: &mut Random, filter: &[f64], shocks: f64) -> Steps {
    const STEPS: usize = 120;
    let rows = 25 * STEPS;
    let sway = filtered(filter, rows, random);
    let (mut x, mut actions) = (Matrix::zeros(rows, 4), Matrix::zeros(rows, 1));
    let mut state = [0.0; 4];
    for row in 0..rows {
        if row % STEPS == 0 {
            state = state.map(|_| random.normal());
        }
        let [v, p, w, q] = state;
        let force = -1.5 * p - v + 0.7 * sway[row];
        x.row_mut(row).copy_from_slice(&state);
        actions[row] = force;
        let v = v + 0.15 * (force + 2.0 * (q - p)) + shocks * random.normal();
        let w = w + 0.15 * (2.0 * (p - q) - 0.1 * w) + shocks * random.normal();
        state = [v, p + 0.15 * v, w, q + 0.15 * w];
    }
    Steps {
        x,
        actions,
        discrete: false,
        episode_length: Some(STEPS),
    }
}

#[test]
fn noise_of_any_colour_gives_no_claim_on_what_it_has_moved() {
    let filter = |weight: fn(f64) -> f64| Vec::from_iter((0..40).map(|lag| weight(lag.into())));
    let moving_average = vec![1.0; 6];
    let ringing = filter(|lag| 0.9_f64.powf(lag) * (0.45 * (lag + 1.0)).sin());
    let pink = filter(|lag| (lag + 0.4).powf(-0.5));
    for filter in [moving_average, ringing, pink] {
        let [decoys, finds] = decoys_and_finds(|random| two_masses(random, &filter, 0.05));
        assert!(decoys == 0 && finds >= 9, "{decoys} and {finds}");
    }
}

/// A cart that the agent steers by its place, x0, with a `command` of that and of filtered noise. It is
/// blind to x1, a `decoy` of that one's last value, the cart's last move and the last command.
fn cart(
    random: &mut Random,
    filter: &[f64],
    command: fn(f64) -> f64,
    decoy: fn([f64; 3]) -> f64,
) -> Steps {
    const STEPS: usize = 120;
    let rows = 60 * STEPS;
    let sway = filtered(filter, rows, random);
    let (mut x, mut actions) = (Matrix::zeros(rows, 2), Matrix::zeros(rows, 1));
    let [mut place, mut speed, mut record] = [0.0; 3];
    for row in 0..rows {
        if row % STEPS == 0 {
            [place, speed, record] = [(); 3].map(|_| random.normal());
        }
        let action = command(0.8 * sway[row] - place);
        (x[(row, 0)], x[(row, 1)], actions[row]) = (place, record, action);
        speed = 0.5 * speed + 0.3 * action + 0.3 * random.normal();
        (place, record) = (0.97 * place + 0.4 * speed, decoy([record, speed, action]));
    }
    Steps {
        x,
        actions,
        discrete: true,
        episode_length: Some(STEPS),
    }
}

#[test]
fn persistent_noise_behind_a_choice_gives_no_claim_on_what_it_has_moved() {
    let filter = |weight: fn(f64) -> f64| Vec::from_iter((0..60).map(|lag| weight(lag.into())));
    let fading = filter(|lag| 0.85_f64.powf(lag));
    let dither = filter(|lag| 0.98_f64.powf(lag) * (0.35 * lag).cos());
    let five_levels: fn(f64) -> f64 = |value| value.round().clamp(-2.0, 2.0) + 0.0;
    let speed: fn([f64; 3]) -> f64 = |[_, speed, _]| speed;
    let effort: fn([f64; 3]) -> f64 = |[last, _, action]| 0.9 * last + 0.2 * action;
    for (filter, command, decoy) in [
        (&fading, f64::signum as fn(f64) -> f64, speed),
        (&fading, five_levels, speed),
        (&dither, f64::signum, effort),
    ] {
        let [decoys, finds] = decoys_and_finds(|random| cart(random, filter, command, decoy));
        // A speed leaves little evidence on the place whose difference it is.
        assert!(decoys == 0 && finds >= 5, "{decoys} and {finds}");
    }
}

#[test]
fn persistent_noise_is_modelled_across_unmarked_resets() {
    let fading = Vec::from_iter((0..40).map(|lag| 0.8_f64.powi(lag)));
    let [decoys, finds] = decoys_and_finds(|random| Steps {
        episode_length: None,
        ..two_masses(random, &fading, 0.0)
    });
    assert!(decoys == 0 && finds >= 9, "{decoys} and {finds}");
}
