//! What the action is, and which actions were on offer.

use super::*;

#[test]
fn a_mask_is_known_by_its_values() {
    let mut random = Random::new(1);
    let [x, y, _] = choices(&mut random);
    let mask = Matrix::from_fn(ROWS, 3, |row, at| {
        f64::from(at == 0 || y[row] + random.normal() > 0.0)
    });
    let scores = Matrix::from_fn(ROWS, 3, |row, at| x[row] * at as f64 + mask[(row, at)].ln());
    let action = chosen(&scores, &mut random);
    let one_hot = Matrix::from_fn(ROWS, 3, |row, at| f64::from(action[row] == at as f64));
    let run = |action: &Matrix, mask: &Matrix, flags| {
        run_arrays(
            &[("x", &x), ("y", &y), ("actions", action), ("may", mask)],
            flags,
        )
        .unwrap()
    };
    let wanted = run(&action, &mask, "--mask may");
    assert_eq!(used(&wanted), ["x"]);
    assert_same(&run(&action, &mask, ""), &wanted);
    assert_same(&run(&one_hot, &mask, ""), &wanted);
    let [a, b, c] = [0, 1, 2].map(|at| mask.columns(at, 1).into_owned());
    let columns = [
        ("x", &x),
        ("y", &y),
        ("action", &action),
        ("ok_2", &c),
        ("ok_0", &a),
        ("ok_1", &b),
    ];
    assert_same(&run_table(&columns, "").unwrap(), &wanted);
    let state = Matrix::from_fn(ROWS, 2, |row, at| [&x, &y][at][row]);
    for barred in [mask.map(|flag| 1.0 - flag), mask.map(f64::ln)] {
        let arrays = [("obs", &state), ("actions", &action), ("barred", &barred)];
        let held = policyspace::Held::Arrays(
            as_columns(&arrays)
                .into_iter()
                .zip(arrays)
                .map(|(column, (_, matrix))| {
                    column.with_dimensions(vec![ROWS as u64, matrix.ncols() as u64])
                })
                .collect(),
        );
        let Flags { settings, reading } = parse("");
        let (engine, monitor) = (policyspace::Engine::default(), Monitor::default());
        let log = engine.from_held(held, &reading, &monitor).unwrap();
        assert_same(
            &engine.identify(&log, &settings, &monitor).unwrap(),
            &wanted,
        );
    }
    for filler in [-1.0, f64::NAN] {
        let lists =
            mask.map_with_location(|_, at, flag| if flag == 1.0 { at as f64 } else { filler });
        assert_same(&run(&action, &lists, ""), &wanted);
        assert_same(&run(&action, &lists, "--mask may"), &wanted);
    }
    // A survey counts its choices from 1, and has 0 for no answer.
    let answers = action.map_with_location(|row, _, label| if row < 5 { 0.0 } else { label + 1.0 });
    let asked = run_arrays(&[("x", &x), ("actions", &answers), ("may", &mask)], "");
    assert_refused(asked, &["--mask=may[0],may[1],may[2]"]);
    let surveyed = run(&answers, &mask, "--mask=may[0],may[1],may[2]");
    assert_eq!((surveyed.rows, used(&surveyed)), (ROWS - 5, vec!["x"]));
    // Flags that ever rule out what was chosen are features.
    let mut obeyed = mask.clone();
    obeyed[(900, action[900] as usize)] = 0.0;
    assert_eq!(run(&action, &obeyed, "--test lr").units.len(), 5);
}

#[test]
fn whole_numbers_are_read_as_what_they_are() {
    let mut random = Random::new(4);
    let [x, y, _] = choices(&mut random);
    let amount = column_of(ROWS, |row| (10.0 * (x[row] + random.normal())).round());
    let run = |action: &Matrix, flags| {
        run_arrays(&[("x", &x), ("y", &y), ("actions", action)], flags).unwrap()
    };
    assert_same(&run(&amount, ""), &run(&amount.add_scalar(0.5), ""));
    let shuffled = amount.map(|value| (value + 100.0) * 11.0 % 29.0);
    assert_eq!(run(&shuffled, "--test lr").policy, "boltzmann");
    let levels = amount.map(|value| (value / 20.0).round() / 4.0);
    assert_eq!(
        run(&levels, "--test lr --categorical actions").policy,
        "boltzmann"
    );

    let scores = Matrix::from_fn(ROWS, 5, |row, at| 0.3 * x[row] * at as f64);
    let each = [(); 5].map(|()| chosen(&scores, &mut random));
    let report = run(
        &Matrix::from_fn(ROWS, 5, |row, at| each[at][row]),
        "--backend cpu",
    );
    assert!(used(&report) == ["x"] && warns(&report, "separate_choices"));
}

#[test]
fn an_action_may_come_in_parts() {
    let mut random = Random::new(5);
    let [x, y, _] = choices(&mut random);
    let [one, other] = [&x, &y].map(|feature| feature + noise(ROWS, 1, 0.0, &mut random));
    let run = |names: [&str; 2]| {
        run_table(
            &[("x", &x), ("y", &y), (names[0], &one), (names[1], &other)],
            "",
        )
        .unwrap()
    };
    for names in [
        ["action.arm", "action.hand"],
        ["actions_left", "actions_right"],
    ] {
        assert_same(&run(names), &run(["action_0", "action_1"]));
    }
}

#[test]
fn a_survey_may_have_an_opt_out_and_a_code_for_no_answer() {
    let mut random = Random::new(6);
    let mut price = noise(ROWS, 3, 0.0, &mut random);
    price.column_mut(2).fill(0.0);
    let (age, mut action) = (
        noise(ROWS, 1, 0.0, &mut random),
        chosen(&-&price, &mut random).add_scalar(1.0),
    );
    let wide = |price: &Matrix, action: &Matrix, from: usize| {
        let [a, b, c] = [0, 1, 2].map(|at| price.columns(at, 1).into_owned());
        let [a, b, c, age, action] =
            [&a, &b, &c, &age, action].map(|matrix| matrix.rows_range(from..).into_owned());
        run_table(
            &[
                ("a", &a),
                ("b", &b),
                ("c", &c),
                ("age", &age),
                ("action", &action),
            ],
            "--per-action price=a,b,c",
        )
    };
    let [wanted, answered] = [0, 5].map(|from| wide(&price, &action, from).unwrap());
    price.column_mut(2).fill(f64::NAN);
    assert_same(&wide(&price, &action, 0).unwrap(), &wanted);

    let long =
        |value: &dyn Fn(usize, usize) -> f64| column_of(3 * ROWS, |row| value(row / 3, row % 3));
    let columns = [
        ("case", &long(&|case, _| case as f64)),
        ("item", &long(&|_, item| item as f64)),
        (
            "age",
            &long(&|case, item| if item == 2 { f64::NAN } else { age[case] }),
        ),
        ("price", &long(&|case, item| price[(case, item)])),
        (
            "action",
            &long(&|case, item| f64::from(action[case] == 1.0 + item as f64)),
        ),
    ];
    assert_same(
        &run_table(&columns, "--decision case --alternative item").unwrap(),
        &wanted,
    );
    assert_refused(run_table(&columns, "--decision case"), &["--alternative"]);

    for code in [0.0, -9.0, 99.0] {
        action.rows_mut(0, 5).fill(code);
        assert_same(&wide(&price, &action, 0).unwrap(), &answered);
    }
    action.rows_mut(0, 400).fill(0.0);
    assert_refused(wide(&price, &action, 0), &["4 values"]);
}

#[test]
fn a_sign_that_the_agent_obeys_is_no_list_of_actions() {
    let mut random = Random::new(8);
    let [x, ..] = choices(&mut random);
    let table = |signs: [&str; 3]| {
        let line = |row: usize| {
            let is_left = [true, false, x[row] > 0.0][row % 3];
            format!(
                "{},{},{}\n",
                x[row],
                signs[row % 3],
                if is_left { "left" } else { "right" }
            )
        };
        format!("x,sign,action\n{}", String::from_iter((0..ROWS).map(line)))
    };
    let units = |signs| run_text(table(signs), "--test lr").unwrap().units.len();
    assert_eq!(units(["turn left", "turn right", "turn left or right"]), 2);
    assert_eq!(units(["left", "right", "left|right"]), 1);
}
