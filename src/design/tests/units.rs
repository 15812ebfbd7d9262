use super::{assert_refused, block_of, colour, number};
use crate::data::{Feature, Timing};
use crate::design::units::Output;
use crate::design::{Terms, UnitRequest, Units};
use crate::{Basis, Result, Unit};

const EACH_FEATURE: UnitRequest = UnitRequest {
    kind: Unit::Feature,
    groups: &[],
    kept: &[],
    tests_lags: false,
};

fn strings(names: &[&str]) -> Vec<String> {
    names.iter().copied().map(String::from).collect()
}

/// Their terms are x, y, speed, colour=green and colour=red.
fn features() -> [Feature; 4] {
    let position = |name| Feature::new(name, "position", None);
    [position("x"), position("y"), number("speed"), colour()]
}

/// The middle output never varies, and so has no weights.
fn units_of(features: &[Feature], request: &UnitRequest) -> Result<Units> {
    let outputs = [("steer", Some(0)), ("horn", None), ("brake", Some(1))];
    let outputs = outputs.map(|(name, row)| Output {
        name: name.into(),
        row,
    });
    Units::new(features, &Terms::plain(features, true)?, &outputs, request)
}

fn of_kind(kind: Unit) -> Units {
    units_of(
        &features(),
        &UnitRequest {
            kind,
            ..EACH_FEATURE
        },
    )
    .unwrap()
}

fn grouped(name: &str, members: &[&str], kept: &[&str]) -> Result<Units> {
    let request = UnitRequest {
        groups: &[(name.into(), strings(members))],
        kept: &strings(kept),
        ..EACH_FEATURE
    };
    units_of(&features(), &request)
}

#[test]
fn a_feature_holds_all_its_levels_and_a_sensor_all_its_columns() {
    let units = of_kind(Unit::Feature);
    assert_eq!(units.names, ["x", "y", "speed", "colour"]);
    assert_eq!(units.zeroed(&units.all_but(3)), [[3, 4]]);
    assert_eq!(units.overlapping(), [false; 4]);

    let units = of_kind(Unit::Sensor);
    assert_eq!(units.names, ["position", "speed", "colour"]);
    assert_eq!(units.zeroed(&units.all_but(0)), [[0, 1]]);
}

#[test]
fn units_of_actions_and_parameters_zero_one_output() {
    let units = of_kind(Unit::Action);
    assert_eq!(units.names, ["steer", "horn", "brake"]);
    assert_eq!(
        units.zeroed(&units.all_but(2)),
        [vec![], vec![0, 1, 2, 3, 4]]
    );
    assert!(units.terms_of(1).is_empty());

    let units = of_kind(Unit::Parameter);
    assert_eq!(units.len(), 15);
    assert_eq!(units.names[6], "speed -> steer");
    assert_eq!(units.zeroed(&units.all_but(6)), [vec![2], vec![]]);
    assert_eq!(units.overlapping(), [false; 15]);
}

#[test]
fn a_group_takes_the_place_of_its_first_member_and_a_kept_feature_is_never_zeroed() {
    let units = grouped("rest", &["colour", "y"], &["x"]).unwrap();
    assert_eq!(units.names, ["rest", "speed"]);
    assert_eq!(units.terms_of(0), [1, 3, 4]);
    assert_eq!(units.zeroed(&units.none()), [[1, 2, 3, 4]]);
}

#[test]
fn contradictory_groups_and_keeps_are_refused() {
    assert_refused(grouped("g", &["position"], &["y"]), "y is both in");
    assert_refused(
        grouped("speed", &["x"], &[]),
        "two units would be called speed",
    );
    assert_refused(grouped("g", &["sped"], &[]), "no feature has that name");
    let all = UnitRequest {
        kept: &strings(&["position", "speed", "colour"]),
        ..EACH_FEATURE
    };
    assert_refused(units_of(&features(), &all), "nothing to test");
}

#[test]
fn a_product_belongs_to_each_tested_factor() {
    let features = [number("x"), number("y")];
    let sample = block_of(2, &[1.0, 0.0, 3.0, 4.0]);
    // The terms are x, y, x*x, x*y and y*y.
    let terms = Terms::with_basis(&features, true, Basis::Poly(2), &sample).unwrap();
    let units = Units::new(&features, &terms, &[], &EACH_FEATURE).unwrap();
    assert_eq!(
        [units.terms_of(0), units.terms_of(1)],
        [[0, 2, 3], [1, 3, 4]]
    );
    assert_eq!(units.overlapping(), [true, true]);

    let request = UnitRequest {
        kept: &strings(&["x"]),
        ..EACH_FEATURE
    };
    let units = Units::new(&features, &terms, &[], &request).unwrap();
    assert_eq!(units.zeroed(&units.none()), [[1, 3, 4]]);
}

#[test]
fn a_name_must_cover_whole_units() {
    let named = |units: &Units, name| units.named(&features(), "--forbid", &strings(&[name]));
    assert_eq!(named(&of_kind(Unit::Feature), "position").unwrap(), [0, 1]);
    let units = grouped("place", &["x", "y"], &[]).unwrap();
    assert_eq!(named(&units, "position").unwrap(), [0]);
    assert_refused(named(&units, "x"), "not tested by itself");
}

#[test]
fn per_action_features_have_one_parameter_and_no_unit_of_an_action() {
    let features = [Feature {
        timing: Timing::PerAction,
        ..number("price")
    }];
    let of_kind = |kind| {
        units_of(
            &features,
            &UnitRequest {
                kind,
                ..EACH_FEATURE
            },
        )
    };
    assert_eq!(of_kind(Unit::Parameter).unwrap().names, ["price"]);
    assert_refused(of_kind(Unit::Action), "share their weights");
}

#[test]
fn earlier_actions_and_spans_are_tested_only_if_lags_were_asked_for() {
    let lagged = |name, unit: &str, timing| Feature {
        unit: unit.into(),
        timing,
        ..number(name)
    };
    let features = [
        number("x"),
        lagged("x[t-1]", "x", Timing::State(1)),
        lagged("x[t-2]", "x", Timing::State(2)),
        lagged("a[t-1]", "previous actions", Timing::Action(1)),
    ];
    let units = units_of(&features, &EACH_FEATURE).unwrap();
    assert_eq!(units.names, ["x"]);
    assert_eq!(units.zeroed(&units.none()), [[0, 1, 2]]);
    assert!(units.spans.is_empty());

    let units = units_of(
        &features,
        &UnitRequest {
            tests_lags: true,
            ..EACH_FEATURE
        },
    )
    .unwrap();
    assert_eq!(units.names, ["x", "previous actions"]);
    let without = |span| {
        units
            .zeroed(&units.without_spans(&units.all(), [span]))
            .concat()
    };
    assert_eq!([0, 1, 2].map(without), [vec![2], vec![1, 2], vec![3]]);
}
