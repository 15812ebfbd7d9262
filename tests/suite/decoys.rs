//! Features that only copy what the agent works out from the others.

use policyspace::Verdict;
use policyspace::sim::Random;

use crate::rivals::decoys_and_finds;
use crate::support::*;

#[test]
fn a_flag_that_marks_where_the_agent_swerves_is_used_only_if_it_varies_there() {
    // Each gives a distance, which is below 1 in the flag's region.
    let regions: [fn(f64, f64) -> f64; 4] = [
        |x, y| (x.abs() - 0.8).hypot(y.abs() - 0.8) / 0.3,
        |x, y| (x - y - 1.0).abs() / 0.04,
        |x, y| (x - 0.5).hypot(y) / 0.25,
        |x, _| (1.0 + 20.0 * (2.2 - x)).max(0.0),
    ];
    for (distance, is_read) in regions
        .into_iter()
        .flat_map(|case| [(case, false), (case, true)])
    {
        let [flags, finds] = decoys_and_finds(|random| {
            let mut x = noise(900, 3, 0.0, random);
            let actions = column_of(900, |row| {
                let distance = distance(x[(row, 0)], x[(row, 1)]);
                let flag = f64::from(distance < 1.0 || is_read && random.uniform(0.0, 1.0) < 0.05);
                x[(row, 2)] = flag;
                let swerve = if is_read {
                    flag
                } else {
                    (-distance * distance).exp()
                };
                x[(row, 0)] + 0.5 * x[(row, 1)] + 2.0 * swerve + 0.3 * random.normal()
            });
            Steps {
                x,
                actions,
                discrete: false,
                episode_length: None,
            }
        });
        let is_right = if is_read { flags >= 9 } else { flags <= 1 };
        assert!(is_right && finds >= 9, "{flags} and {finds}");
    }
}

#[test]
fn a_distance_that_the_agent_works_out_for_itself_is_not_used() {
    let [decoys, _] = decoys_and_finds(|random| {
        let mut x = 2.0 * noise(950, 3, 0.0, random);
        let actions = column_of(950, |row| {
            let shrunk = random.uniform(0.0, 1.0).powi(2);
            x.row_mut(row).scale_mut(shrunk);
            let distance = x[(row, 0)].hypot(x[(row, 1)]);
            x[(row, 2)] = distance + 0.1 * random.normal();
            (distance / 3.0).tanh() + 0.03 * random.normal()
        });
        Steps {
            x,
            actions,
            discrete: false,
            episode_length: None,
        }
    });
    assert_eq!(decoys, 0);
}

/// The last feature is a noisy copy of a curve, and the agent reads the curve or the copy.
fn beside_a_curve(curve: fn([f64; 3]) -> f64, reads_copy: bool, random: &mut Random) -> Steps {
    // Only the copy's own noise tells the two apart, and that takes more rows.
    let rows = if reads_copy { 8000 } else { 2500 };
    let mut x = noise(rows, 6, 0.0, random);
    let scores = column_of(rows, |row| {
        let exact = curve([x[(row, 1)], x[(row, 2)], x[(row, 3)]]);
        x[(row, 5)] = exact + 0.5 * random.normal();
        x[(row, 0)] + 2.0 * if reads_copy { x[(row, 5)] } else { exact }
    });
    let discrete = random.normal() > 0.0;
    Steps::acting(x, scores, discrete, random)
}

#[test]
#[ignore = "a long error-rate run; see benches/error_rates.sh"]
fn a_noisy_copy_of_an_interaction_is_used_only_if_the_agent_reads_the_copy() {
    let curves: [fn([f64; 3]) -> f64; 3] = [
        |[a, b, c]| a * b * c,
        |[a, b, c]| (a * b * c).signum(),
        |[a, b, _]| 2.0 * (2.0 * a).cos() * (2.0 * b).cos(),
    ];
    for curve in curves {
        let [decoys, finds] = decoys_and_finds(|random| beside_a_curve(curve, false, random));
        let [copies, _] = decoys_and_finds(|random| beside_a_curve(curve, true, random));
        assert!(
            decoys == 0 && finds >= 9 && copies >= 8,
            "{decoys}, {finds} and {copies}"
        );
    }
}

#[test]
#[ignore = "a long error-rate run; see benches/error_rates.sh"]
fn a_flag_that_marks_many_regions_or_tiny_ones_is_not_used() {
    for (regions, radius) in [(12, 0.2), (3, 0.1)] {
        let [flags, finds] = decoys_and_finds(|random| {
            let mut draw = || random.uniform(-1.2, 1.2);
            let centres = Vec::from_iter((0..regions).map(|_| [draw(), draw()]));
            let mut x = noise(2500, 4, 0.0, random);
            let scores = column_of(2500, |row| {
                let is_near = |[a, b]: &[f64; 2]| (x[(row, 1)] - a).hypot(x[(row, 2)] - b) < radius;
                x[(row, 3)] = f64::from(centres.iter().any(is_near));
                x[(row, 0)] + 4.0 * x[(row, 3)]
            });
            Steps::acting(x, scores, false, random)
        });
        assert!(flags <= 1 && finds >= 9, "{regions}: {flags} and {finds}");
    }
}

#[test]
fn a_copy_of_an_interaction_across_actions_is_not_used() {
    for seed in 0..4 {
        let mut random = Random::new(seed);
        let [price, size, blur] = [(); 3].map(|()| noise(2000, 4, 0.0, &mut random));
        let curve = Matrix::from_fn(2000, 4, |row, item| {
            price[(row, item)] * size[(row, (item + 1) % 4)]
        });
        let actions = chosen(&(1.5 * &curve - &price), &mut random);
        let copy = curve + 0.4 * blur;
        let arrays = [
            ("prices", &price),
            ("sizes", &size),
            ("copies", &copy),
            ("actions", &actions),
        ];
        let flags = "--per-action price=prices --per-action size=sizes --per-action copy=copies";
        let report = run_arrays(&arrays, flags).unwrap();
        let is_used = |name: &str| report.identified[0].iter().any(|unit| unit == name);
        assert!(is_used("price") && !is_used("copy"), "{report}");
    }
}

#[test]
fn copies_of_an_interaction_are_not_used_in_a_wide_log_with_uneven_episodes() {
    for seed in 0..3 {
        let mut random = Random::new(seed);
        let x = noise(3000, 55, 0.0, &mut random);
        let curve = column_of(3000, |row| x[(row, 0)] * x[(row, 1)] * x[(row, 2)]);
        let copies = Matrix::from_fn(3000, 2, |row, _| curve[row] + 0.3 * random.normal());
        let actions = column_of(3000, |row| {
            curve[row] + x.view((row, 0), (1, 3)).sum() + 0.5 * random.normal()
        });
        let episodes = column_of(3000, |row| (row / 40).min(8) as f64);
        let arrays = [
            ("x", &x),
            ("copies", &copies),
            ("actions", &actions),
            ("episodes", &episodes),
        ];
        let flags = "--policy gaussian --features x,copies --group both=copies[0],copies[1]";
        let report = run_arrays(&arrays, flags).unwrap();
        let both = report
            .units
            .iter()
            .find(|unit| unit.name == "both")
            .unwrap();
        assert_eq!(both.verdict, Verdict::Unconfirmed, "{report}");
    }
}
