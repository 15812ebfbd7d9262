//! Which columns are features, and what their text says.

use super::*;

#[test]
fn identifiers_and_clocks_are_no_numbers() {
    let [x, y, action] = choices(&mut Random::new(2));
    let episode = column_of(ROWS, |row| (row / LENGTH) as f64);
    let df_of = |name: &str, value: fn(usize) -> usize| {
        let column = column_of(ROWS, |row| value(row) as f64);
        let columns = [
            ("x", &x),
            ("y", &y),
            ("action", &action),
            ("episode", &episode),
            (name, &column),
        ];
        run_table(&columns, "--test lr")
            .unwrap()
            .units
            .get(2)
            .and_then(|unit| unit.df)
    };
    for name in [
        "person_id",
        "requestId",
        "__time",
        "header.stamp",
        "wall_time_ms",
    ] {
        assert_eq!(df_of(name, |row| row / 3), None, "{name}");
    }
    assert_eq!(df_of("goal_id", |row| row % 4), Some(6));
    assert_eq!(df_of("time", |row| row % LENGTH), Some(2));
    assert_eq!(df_of("reaction_time", |row| row), Some(2));
}

#[test]
fn text_is_read_as_people_write_it() {
    let [x, _, action] = choices(&mut Random::new(8));
    let table = |header: &str, cell: &dyn Fn(usize) -> String| {
        let rows = (0..ROWS).map(|row| format!("{},{},\"{}\"\n", x[row], action[row], cell(row)));
        format!("x,action,\"{header}\"\n{}", String::from_iter(rows))
    };
    let accents = table("town", &|row| {
        ["Orl\u{e9}ans", "Orle\u{301}ans", "Paris"][row % 3].into()
    });
    assert_eq!(
        run_text(&accents, "--test lr").unwrap().units[1].df,
        Some(2)
    );
    let comma = table("speed,km/h", &|row| (row % 3).to_string());
    assert_eq!(
        run_text(&comma, "--exclude speed,km/h")
            .unwrap()
            .units
            .len(),
        1
    );
    assert_eq!(
        run_text(&comma, "--categorical speed,km/h --keep speed,km/h")
            .unwrap()
            .units
            .len(),
        1
    );
    for spelling in [
        "D Mar 2024",
        "March D, 2024",
        "D-Mar-24",
        "Fri Mar D 12:00:00 2024",
        "2024-03-DT12:00",
        "D.3.2024",
        "3/D/2024 9:30",
    ] {
        let dates = table("when", &|row| {
            spelling.replace('D', &(1 + row % 28).to_string())
        });
        assert_eq!(
            run_text(&dates, "--test lr").unwrap().units.len(),
            1,
            "{spelling}"
        );
    }
    let months = table("month", &|row| ["March", "May"][row % 2].into());
    assert_eq!(run_text(&months, "--test lr").unwrap().units.len(), 2);
}

#[test]
fn files_are_read_as_their_libraries_write_them() {
    let report = run_file(&fixture("foreign/annotated.hdf5"), "--test lr").unwrap();
    assert_eq!(
        Vec::from_iter(report.units.iter().map(|unit| (&*unit.name, unit.df))),
        [("obs/goal", Some(1)), ("obs/town", Some(1))]
    );
    let report = run_file(&fixture("foreign/contact.zarr.zip"), "--test lr").unwrap();
    assert_eq!((report.rows, report.units.len()), (120, 2));
}

#[test]
fn a_target_that_holds_the_action_is_never_called_used() {
    let mut random = Random::new(2);
    let [goal, pose, shake] = [(); 3].map(|()| noise(ROWS, 1, 0.0, &mut random));
    let action = &goal + shake;
    let target = (&pose + &action).map(|value| f64::from(value as f32));
    let columns = [
        ("goal", &goal),
        ("pose", &pose),
        ("target", &target),
        ("action", &action),
    ];
    let run = |flags| run_table(&columns, flags).unwrap();
    let report = run("");
    assert!(used(&report).is_empty() && report.to_string().contains("--exclude target"));
    assert_eq!(used(&run("--exclude target")), ["goal"]);
    assert_eq!(
        used(&run("--features goal,pose,target")),
        ["pose", "target"]
    );
}

/// An arm's log. Each step moves the pose by `gain` times the action, which `policy` gives from the goal
/// and the pose.
fn arm(goal: &Matrix, gain: f64, mut policy: impl FnMut(f64, f64) -> f64) -> [Matrix; 2] {
    let shocks = noise(ROWS, 1, 0.0, &mut Random::new(3));
    let [mut pose, mut action] = [(); 2].map(|()| Matrix::zeros(ROWS, 1));
    for row in 0..ROWS {
        if row > 0 {
            pose[row] = pose[row - 1] + gain * (action[row - 1] + 0.2 * shocks[row]);
        }
        action[row] = policy(goal[row], pose[row]);
    }
    [pose, action]
}

#[test]
fn a_target_is_caught_at_any_gain_and_under_a_basis() {
    let mut random = Random::new(4);
    let goal = noise(ROWS, 1, 0.9, &mut random);
    for (gain, flags) in [(1.0, ""), (0.05, ""), (1.0, "--basis poly:2")] {
        let policy = |goal, pose| 0.3 * goal - 0.8 * pose + random.normal();
        let [pose, action] = arm(&goal, gain, policy);
        let target = &pose + gain * &action;
        let columns = [
            ("goal", &goal),
            ("pose", &pose),
            ("target", &target),
            ("action", &action),
        ];
        let report = run_table(&columns, flags).unwrap();
        assert!(used(&report).is_empty() && report.to_string().contains("--exclude target"));
    }
}

#[test]
fn a_set_point_is_not_taken_for_a_target() {
    let levels = noise(ROWS, 1, 0.0, &mut Random::new(5));
    let goal = Matrix::from_fn(ROWS, 1, |row, _| levels[row / 20]);
    let [pose, action] = arm(&goal, 0.2, |goal, pose| 2.0 * (goal - pose));
    let columns = [("goal", &goal), ("pose", &pose), ("action", &action)];
    assert_eq!(used(&run_table(&columns, "").unwrap()), ["goal", "pose"]);
}
