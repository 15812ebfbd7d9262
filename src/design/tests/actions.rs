use super::{assert_close, assert_refused, block_of};
use crate::compute::Side;
use crate::data::{Block, Columns};
use crate::design::choices::ActionCounts;
use crate::design::{Bounds, Choices};
use crate::{Column, Log, ReadOptions, Result};

fn bounds(low: f64, high: f64, squashed: bool, sample: Vec<f64>) -> Bounds {
    Bounds::of(&[(low, high)], squashed, &Columns::new(1, sample))[0]
}

#[test]
fn a_bound_in_single_precision_counts_as_on_it() {
    let bounds = bounds(-0.3, 0.3, false, Vec::new());
    let rounded = f64::from(0.3_f32);
    assert!(rounded > 0.3 && !bounds.excludes(rounded) && !bounds.excludes(-rounded));
    assert!(bounds.excludes(0.301) && bounds.excludes(-0.301));
    let sides = [-0.4, 0.299, 0.3 - 1e-8].map(|action| bounds.side(bounds.latent(action)));
    assert_eq!(sides, [Side::Low, Side::Inside, Side::High]);
}

#[test]
fn the_latent_action_undoes_tanh() {
    let bounds = bounds(2.0, 6.0, true, Vec::new());
    // tanh(ln 2) is 3/5.
    assert_close(&[bounds.latent(5.2)], &[2.0_f64.ln()]);
    assert_close(&[bounds.logged(-(2.0_f64.ln()))], &[2.8]);
    assert!((bounds.latent(6.0) - 7.2543).abs() < 1e-4);
}

#[test]
fn rounded_actions_are_censored_early_at_the_end_that_they_reach() {
    let rounded = (0..=1000).map(|thousandths| f64::from(thousandths) / 1000.0);
    let [low, high] = bounds(-1.0, 1.0, true, rounded.collect()).limits;
    assert_close(&[low.tanh(), high.tanh()], &[-0.999_999, 0.9895]);
}

fn choices(actions: &[f64], reference: Option<&str>) -> Result<Choices> {
    let columns = ["x", "actions"].map(|name| Column::integer(name, 1, vec![1, 2, 3]).unwrap());
    let log = Log::from_columns(columns.into(), &ReadOptions::default())?;
    let block = Block {
        actions: Columns::new(1, actions.to_vec()),
        ..block_of(1, actions)
    };
    Choices::new(ActionCounts::of(&block)?, &log, reference)
}

#[test]
fn the_reference_action_comes_first_and_the_others_stay_sorted() {
    let actions = [10.0, 2.0, 7.0, 10.0, -1.0, 10.0, 2.0];
    assert_eq!(
        choices(&actions, None).unwrap().names,
        ["-1", "2", "7", "10"]
    );
    let choices = choices(&actions, Some("7")).unwrap();
    assert_eq!(choices.names, ["7", "-1", "2", "10"]);
    assert_eq!(choices.counts, [1.0, 1.0, 2.0, 3.0]);
    assert_eq!(choices.columns, [2, 0, 1, 3]);
}

#[test]
fn each_label_leads_back_to_its_action() {
    // The search for an action changes its method above 16 of them.
    for count in [2, 16, 17, 1024] {
        let actions = Vec::from_iter((0..count).rev().map(|action| f64::from(3 * action)));
        let choices = choices(&actions, Some(&(3 * (count / 2)).to_string())).unwrap();
        for action in actions {
            assert_eq!(
                choices.names[choices.label(&[action]) as usize],
                action.to_string()
            );
        }
    }
}

#[test]
fn discrete_actions_must_be_from_2_to_1024_and_hold_the_reference() {
    assert_refused(
        choices(&[4.0, 4.0, 4.0], None),
        "all 3 steps take the same action (4)",
    );
    let many = Vec::from_iter((0..1025).map(f64::from));
    assert_refused(choices(&many, None), "more than 1024 distinct actions");
    assert_refused(choices(&[0.0, 1.0], Some("2")), "no such action occurs");
}
