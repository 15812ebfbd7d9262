//! Policies with hundreds or thousands of weights.

use policyspace::sim::Random;

use crate::reference;
use crate::support::*;

fn agent(rows: usize, count: usize, outputs: usize, size: f64) -> Steps {
    let mut random = Random::new(3);
    let x = features(rows, count, 0.0, &mut random);
    Steps::linear(x, &[size, 0.0, size], outputs, true, &mut random)
}

/// Testing only the first three features saves time, and the fits are just as wide.
fn keeping_the_rest(count: usize) -> String {
    let names: Vec<String> = (3..count).map(|j| format!("x{j}")).collect();
    format!("--keep {}", names.join(","))
}

#[test]
fn a_fit_that_starts_on_gradients_alone_matches_the_reference() {
    let steps = agent(1500, 40, 7, 0.8);
    let without = |dropped: usize| reference::test(&steps, true, |j, _| j != dropped).0;
    let wanted = [without(0), without(1)];
    for backend in backends() {
        let flags = format!("--backend {backend} --test lr {}", keeping_the_rest(40));
        assert_statistics(&statistics(&steps.run(&flags))[..2], &wanted, 1.0);
    }
}

#[test]
fn over_four_thousand_weights_give_one_answer_from_any_reference_action() {
    let steps = agent(15_000, 128, 32, 0.4);
    let flags = format!("--backend cpu --test lr {}", keeping_the_rest(128));
    let first = steps.run(&flags);
    assert!(first.complete && first.identified == [["x0", "x2"]]);
    let second = steps.run(&format!("{flags} --reference-action 5"));
    assert_statistics(&statistics(&second), &statistics(&first), 1.0);
}

#[test]
fn two_pairs_of_twins_are_found_among_many_features() {
    let mut random = Random::new(4);
    let mut x = noise(3000, 90, 0.0, &mut random);
    for (main, twin) in [(0, 71), (2, 40)] {
        let nearly = x.column(main) + x.column(twin) * 0.002;
        x.set_column(twin, &nearly);
    }
    let report = Steps::linear(x, &[0.8, 0.0, 0.5], 2, true, &mut random).run("--backend cpu");
    assert_eq!(report.one_of, [["x0", "x71"], ["x2", "x40"]]);
}

#[test]
fn no_pair_of_twins_goes_unnamed_where_fits_are_dear() {
    let mut random = Random::new(4);
    let mut x = noise(12_000, 130, 0.0, &mut random);
    for main in 0..10 {
        let nearly = x.column(main) + x.column(60 + main) * 0.002;
        x.set_column(60 + main, &nearly);
    }
    let steps = Steps::linear(x, &[0.25; 10], 17, true, &mut random);
    let report = steps.run("--backend cpu --test lr");
    for main in 0..10 {
        let pair = [format!("x{main}"), format!("x{}", 60 + main)];
        let holds_it = |group: &Vec<String>| pair.iter().all(|name| group.contains(name));
        assert!(report.one_of.iter().any(holds_it), "{:?}", report.one_of);
    }
}

#[test]
fn a_policy_past_a_limit_is_refused_with_the_cause() {
    let boltzmann = "--policy boltzmann --backend cpu";
    assert_refused(
        agent(3000, 300, 63, 0.8).try_run(boltzmann),
        &["18963 parameters", "16384"],
    );
    assert_refused(
        agent(3000, 100, 63, 0.8).try_run(boltzmann),
        &["6363 parameters", "3000 rows", "4096"],
    );
    assert_refused(
        agent(7000, 100, 63, 0.8).try_run(&format!("{boltzmann} --memory 200M")),
        &["6363 parameters", "--memory"],
    );
}

#[test]
fn a_vast_policy_whose_weights_diverge_is_refused() {
    let mut random = Random::new(3);
    let x = features(4500, 128, 0.0, &mut random);
    let greedy = Steps::acting(x.clone(), x.columns(0, 33) * 1e6, true, &mut random);
    assert_refused(
        greedy.try_run("--policy boltzmann --backend cpu"),
        &["perfectly predictable", "--policy neural"],
    );
}
