//! Intervals for the effects, and the gate that rests on them.

use policyspace::Ruling;
use policyspace::sim::Random;

use crate::support::*;

#[test]
fn intervals_cover_the_effect_even_if_the_noise_persists() {
    let truth = 0.5 * 1.25f64.ln();
    for memory in [0.0, 0.9] {
        let mut covered = 0;
        for seed in 0..60 {
            let mut random = Random::new(seed);
            let x = noise(4000, 2, memory, &mut random);
            let actions = x.columns(0, 1) * 0.5 + noise(4000, 1, memory, &mut random);
            let steps = Steps {
                x,
                actions,
                discrete: false,
                episode_length: Some(100),
            };
            let units = steps
                .run("--policy gaussian --significance 0.05 --correction none")
                .units;
            covered += usize::from((units[0].effect_low..units[0].effect_high).contains(&truth));
            assert!(
                units
                    .iter()
                    .all(|unit| (unit.effect_low..=unit.effect_high).contains(&unit.effect))
            );
            assert!(units[0].effect_high - units[0].effect_low < 0.04 / (1.0 - memory));
        }
        assert!(covered >= 54, "{covered} of 60 at {memory}");
    }
}

/// From the income, the postcode, the gender and some noise.
type Decide = fn(f64, f64, f64, f64) -> f64;

/// The postcode tracks the gender.
fn applicants(rows: usize, action: Decide) -> tempfile::NamedTempFile {
    let mut random = Random::new(1);
    let [income, gender, other] = [(); 3].map(|()| noise(rows, 1, 0.0, &mut random));
    let postcode = &gender + other;
    let taken = column_of(rows, |row| {
        action(income[row], postcode[row], gender[row], random.normal())
    });
    table_file(&[
        ("income", &income),
        ("postcode", &postcode),
        ("gender", &gender),
        ("action", &taken),
    ])
}

#[test]
fn the_gate_exits_with_its_ruling_and_prints_the_report() {
    let indirect = |income, postcode, _, noise| income + postcode + noise;
    for (log, code, words) in [
        (applicants(20_000, indirect), 0, "shown absent"),
        (applicants(100, indirect), 4, "cannot tell"),
        (
            applicants(20_000, |_, postcode, gender, noise| {
                postcode + 0.4 * gender + noise
            }),
            3,
            "used",
        ),
    ] {
        let path = log.path().to_str().unwrap();
        let output = psi(&["identify", path, "--forbid=gender", "--min-effect=0.005"])
            .output()
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(code), "{text}");
        assert!(
            [
                &format!("gender: {words}"),
                "tracked by postcode,",
                "direct use"
            ]
            .iter()
            .all(|words| text.contains(words)),
            "{text}"
        );
    }
}

#[test]
fn no_shape_that_a_fit_misses_passes_the_gate() {
    let shapes: [Decide; 3] = [
        |income, _, gender, noise| income + 0.17 * (9.0 * gender).cos() + noise,
        |income, _, gender, noise| income + 0.2 * income * gender + noise,
        |income, _, gender, noise| income + noise * (0.15 * gender).exp(),
    ];
    for shape in shapes {
        let log = applicants(20_000, shape);
        for flags in ["--test lr", "--policy neural", ""] {
            let report = run_file(
                log.path(),
                &format!("--forbid gender --min-effect 0.005 {flags}"),
            )
            .unwrap();
            assert_ne!(report.gate.unwrap().ruling, Ruling::Absent, "{flags}");
        }
    }
}

#[test]
fn twins_that_hide_each_other_do_not_pass() {
    let mut random = Random::new(2);
    let sex = noise(20_000, 1, 0.0, &mut random);
    let action = &sex + noise(20_000, 1, 0.0, &mut random);
    for blur in [0.0, 0.005] {
        let gender = &sex + noise(20_000, 1, 0.0, &mut random) * blur;
        let ruling = |forbidden: &str| {
            let flags = format!("--forbid {forbidden} --min-effect 0.005");
            run_arrays(
                &[("sex", &sex), ("gender", &gender), ("actions", &action)],
                &flags,
            )
            .unwrap()
            .gate
            .unwrap()
            .ruling
        };
        assert_eq!(
            [ruling("sex"), ruling("sex,gender")],
            [Ruling::CannotTell, Ruling::Used]
        );
    }
}

#[test]
fn a_gate_needs_a_least_effect_and_a_known_name() {
    let log = applicants(50, |income, _, _, noise| income + noise);
    assert_refused(run_file(log.path(), "--forbid gender"), &["--min-effect"]);
    assert_refused(
        run_file(log.path(), "--forbid gendre --min-effect 0.1"),
        &["Did you mean gender"],
    );
    assert_refused(
        run_file(
            log.path(),
            "--forbid gender --exclude gender --min-effect 0.1",
        ),
        &["no feature has"],
    );
}

#[test]
fn a_per_action_feature_whose_weights_cancel_does_not_pass() {
    let mut random = Random::new(3);
    let prices = noise(8000, 3, 0.0, &mut random);
    for (weights, may_pass) in [([1.0, -1.0, 0.0], false), ([0.0; 3], true)] {
        let scores = prices.map_with_location(|_, action, price| weights[action] * price);
        let arrays = [
            ("prices", &prices),
            ("actions", &chosen(&scores, &mut random)),
        ];
        let report = run_arrays(
            &arrays,
            "--per-action p=prices --forbid p --min-effect 0.005",
        )
        .unwrap();
        assert_eq!(report.gate.unwrap().ruling == Ruling::Absent, may_pass);
    }
}
