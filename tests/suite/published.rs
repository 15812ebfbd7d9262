//! Logs with the shapes of published ones. Each must give the answer of its clean twin.

use policyspace::sim::Random;
use policyspace::{Log, Monitor, Report, Result, Verdict, identify};

use crate::support::*;

const ROWS: usize = 1200;
const LENGTH: usize = 20;

/// Two features, and a choice among three that follows the first.
fn choices(random: &mut Random) -> [Matrix; 3] {
    let [x, y] = [(); 2].map(|()| noise(ROWS, 1, 0.0, random));
    let action = chosen(
        &Matrix::from_fn(ROWS, 3, |row, own| x[row] * own as f64),
        random,
    );
    [x, y, action]
}

fn flags(is_set: impl Fn(usize) -> bool) -> Matrix {
    column_of(ROWS, |row| is_set(row).into())
}

fn used(report: &Report) -> Vec<&str> {
    let units = report
        .units
        .iter()
        .filter(|unit| unit.verdict == Verdict::Used);
    units.map(|unit| unit.name.as_str()).collect()
}

fn assert_same(got: &Report, wanted: &Report) {
    assert_eq!(got.rows, wanted.rows);
    assert_statistics(&statistics(got), &statistics(wanted), 1.0);
}

fn run_text(text: &str, flags: &str) -> Result<Report> {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    std::fs::write(&file, text).unwrap();
    run_file(file.path(), flags)
}

/// Each array has a row for each step, and is given these leading axes.
fn run_batch(arrays: &[(&str, &Matrix)], axes: &[u64]) -> Report {
    let folded = arrays.iter().map(|(name, own)| {
        let dimensions = [
            &axes[..axes.len() - usize::from(own.nrows() < ROWS)],
            &[own.ncols() as u64],
        ]
        .concat();
        let rows =
            Matrix::from_row_slice(axes[0] as usize, own.len() / axes[0] as usize, &by_row(own));
        as_columns(&[(name, &rows)])
            .remove(0)
            .with_dimensions(dimensions)
    });
    let Flags { settings, reading } = parse("--test lr");
    identify(
        &Log::from_columns(folded.collect(), &reading).unwrap(),
        &settings,
        &Monitor::default(),
    )
    .unwrap()
}

#[test]
fn rows_that_are_no_decisions_are_left_out() {
    for seed in 0..5 {
        let mut random = Random::new(seed);
        let [x, y, action] = choices(&mut random);
        let lengths =
            Vec::from_iter((0..ROWS / LENGTH).map(|_| random.uniform(5.0, 18.0) as usize));
        let after_end = |row: usize| (row % LENGTH) as isize - lengths[row / LENGTH] as isize;
        let episode = column_of(ROWS, |row| (row / LENGTH) as f64);
        let run = |columns: &[(&str, &Matrix)], keeps: &dyn Fn(usize) -> bool| {
            let rows = Vec::from_iter((0..ROWS).filter(|&row| keeps(row)));
            let kept = Vec::from_iter(columns.iter().map(|(_, own)| own.select_rows(&rows)));
            run_table(
                &Vec::from_iter(columns.iter().map(|own| own.0).zip(&kept)),
                "--test lr",
            )
            .unwrap()
        };
        let clean = run(&[("x", &x), ("y", &y), ("action", &action)], &|row| {
            after_end(row) < 0
        });
        let dummy = column_of(
            ROWS,
            |row| if after_end(row) < 0 { action[row] } else { 7.0 },
        );
        let moving = [("x", &x), ("y", &y), ("action", &dummy)];

        let is_last = flags(|row| after_end(row) == 0);
        let rlds = run(&[&moving[..], &[("is_last", &is_last)]].concat(), &|row| {
            after_end(row) <= 0
        });
        let filled = flags(|row| after_end(row) < 0);
        let padded = run(
            &[&moving[..], &[("episode", &episode), ("filled", &filled)]].concat(),
            &|_| true,
        );
        let is_pad = filled.map(|own| 1.0 - own);
        let masked = run(
            &[
                &moving[..],
                &[("episode", &episode), ("loss_mask", &is_pad)],
            ]
            .concat(),
            &|_| true,
        );
        let [x, y] =
            [&x, &y].map(|own| column_of(ROWS, |row| own[row - after_end(row).max(0) as usize]));
        let frozen = |done: Matrix, name: &str| {
            run(
                &[
                    ("x", &x),
                    ("y", &y),
                    ("action", &dummy),
                    ("done", &done),
                    (name, &episode),
                ],
                &|_| true,
            )
        };
        let unflagged = run(
            &[
                ("x", &x),
                ("y", &y),
                ("action", &dummy),
                ("episode", &episode),
            ],
            &|_| true,
        );
        let waiting = [
            frozen(flags(|row| after_end(row) >= -1), "index"),
            frozen(flags(|row| after_end(row) >= 0), "index"),
            frozen(flags(|row| after_end(row) == -1), "episode"),
        ];
        for report in [rlds, padded, masked, unflagged].iter().chain(&waiting) {
            assert_same(report, &clean);
            assert_eq!(report.episodes, Some(ROWS / LENGTH));
        }
    }
}

#[test]
fn short_episodes_and_scattered_flags_keep_their_rows() {
    let mut random = Random::new(0);
    let [x, y, action] = choices(&mut random);
    let often = column_of(ROWS, |_| (random.normal() > 0.0).into());
    let episode = column_of(ROWS, |row| (row / LENGTH) as f64);
    let run = |more: &[(&str, &Matrix)], flags| {
        run_table(
            &[&[("x", &x), ("y", &y), ("action", &action)], more].concat(),
            flags,
        )
    };
    for (more, units) in [
        (&[("done", &often)][..], 2),
        (&[("is_last", &flags(|_| true))], 2),
        (&[("filled", &often), ("episode", &episode)], 3),
        (&[("terminal", &often), ("episode", &episode)], 3),
        (
            &[
                ("valid", &flags(|row| row % LENGTH < 12)),
                ("episode", &episode),
            ],
            3,
        ),
        (&[("timeout", &episode)], 3),
    ] {
        let report = run(more, "--test lr").unwrap();
        assert_eq!(
            (report.rows, report.units.len()),
            (ROWS, units),
            "{}",
            more[0].0
        );
    }
    let terminal = [("terminal", &often)];
    assert_refused(
        run(&terminal, ""),
        &["--episodes=terminal", "--categorical=terminal"],
    );
    let units = |flags| run(&terminal, flags).unwrap().units.len();
    assert_eq!(
        ["--episodes=terminal", "--categorical=terminal"].map(units),
        [2, 3]
    );
}

#[test]
fn a_mask_is_known_by_its_values() {
    let mut random = Random::new(1);
    let [x, y, _] = choices(&mut random);
    let mask = Matrix::from_fn(ROWS, 3, |row, own| {
        f64::from(own == 0 || y[row] + random.normal() > 0.0)
    });
    let scores = Matrix::from_fn(ROWS, 3, |row, own| {
        x[row] * own as f64 + mask[(row, own)].ln()
    });
    let action = chosen(&scores, &mut random);
    let one_hot = Matrix::from_fn(ROWS, 3, |row, own| f64::from(action[row] == own as f64));
    let run = |action, mask, flags| {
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
    let [a, b, c] = [0, 1, 2].map(|own| mask.columns(own, 1).into_owned());
    let columns = [
        ("x", &x),
        ("y", &y),
        ("action", &action),
        ("ok_2", &c),
        ("ok_0", &a),
        ("ok_1", &b),
    ];
    assert_same(&run_table(&columns, "").unwrap(), &wanted);
    let state = Matrix::from_fn(ROWS, 2, |row, own| [&x, &y][own][row]);
    for barred in [mask.map(|own| 1.0 - own), mask.map(f64::ln)] {
        let arrays = [("obs", &state), ("actions", &action), ("barred", &barred)];
        let held = policyspace::Held::Arrays(
            as_columns(&arrays)
                .into_iter()
                .zip(arrays)
                .map(|(column, (_, own))| {
                    column.with_dimensions(vec![ROWS as u64, own.ncols() as u64])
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
    // Flags that ever rule out what was chosen are features.
    let mut obeyed = mask.clone();
    obeyed[(900, action[900] as usize)] = 0.0;
    assert_eq!(run(&action, &obeyed, "--test lr").units.len(), 5);
}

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
fn a_batch_is_unfolded_along_time_and_its_agents() {
    let mut random = Random::new(3);
    let moves = column_of(ROWS, |_| (random.normal() > 0.0).into());
    let (mut cells, mut cell) = (Matrix::zeros(ROWS, 12), 0);
    for row in 0..ROWS {
        if row % LENGTH == 0 {
            cell = random.uniform(0.0, 12.0) as usize;
        }
        cells[(row, cell)] = 1.0;
        cell = (cell + 11 + 2 * moves[row] as usize) % 12;
    }
    assert_eq!(
        run_batch(&[("obs", &cells), ("actions", &moves)], &[60, 20]).episodes,
        Some(60)
    );
    let by_time = Vec::from_iter((0..ROWS).map(|row| row % 60 * LENGTH + row / 60));
    let [cells, moves] = [cells, moves].map(|own| own.select_rows(&by_time));
    assert_eq!(
        run_batch(&[("obs", &cells), ("actions", &moves)], &[20, 60]).episodes,
        Some(60)
    );

    let [x, y, action] = choices(&mut random);
    let arrays = [
        (
            "obs",
            &Matrix::from_fn(ROWS, 2, |row, own| [&x, &y][own][row]),
        ),
        ("actions", &action),
    ];
    let ends = column_of(ROWS / 3, |step| (step % 10 == 9).into());
    let report = run_batch(
        &[&arrays[..], &[("terminated", &ends)]].concat(),
        &[40, 10, 3],
    );
    assert_same(&report, &run_arrays(&arrays, "--test lr").unwrap());
    assert_eq!(report.episodes, Some(120));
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
    let shuffled = amount.map(|own| (own + 100.0) * 11.0 % 29.0);
    assert_eq!(run(&shuffled, "--test lr").policy, "boltzmann");
    let levels = amount.map(|own| (own / 20.0).round() / 4.0);
    assert_eq!(
        run(&levels, "--test lr --categorical actions").policy,
        "boltzmann"
    );

    let scores = Matrix::from_fn(ROWS, 5, |row, own| 0.3 * x[row] * own as f64);
    let each = [(); 5].map(|()| chosen(&scores, &mut random));
    let report = run(
        &Matrix::from_fn(ROWS, 5, |row, own| each[own][row]),
        "--backend cpu",
    );
    assert!(used(&report) == ["x"] && warns(&report, "separate_choices"));
}

#[test]
fn an_action_may_come_in_parts() {
    let mut random = Random::new(5);
    let [x, y, _] = choices(&mut random);
    let [one, other] = [&x, &y].map(|own| own + noise(ROWS, 1, 0.0, &mut random));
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
        let [a, b, c] = [0, 1, 2].map(|own| price.columns(own, 1).into_owned());
        let [a, b, c, age, action] =
            [&a, &b, &c, &age, action].map(|own| own.rows_range(from..).into_owned());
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
fn dropping_rows_is_advised_only_where_enough_are_left() {
    let [x, y, action] = choices(&mut Random::new(7));
    let only = |own: &Matrix, parity: usize| {
        column_of(ROWS, |row| {
            if row % 2 == parity {
                own[row]
            } else {
                f64::NAN
            }
        })
    };
    let columns = [
        ("x", &only(&x, 0)),
        ("y", &only(&y, 0)),
        ("action", &only(&action, 1)),
    ];
    let message = run_table(&columns, "").unwrap_err().to_string();
    assert!(
        message.contains("other rows than action") && !message.contains("--drop-missing"),
        "{message}"
    );
    let columns = [("x", &x), columns[1], columns[2]];
    assert_refused(run_table(&columns, ""), &["--exclude=y --drop-missing"]);
    assert_eq!(
        run_table(&columns, "--exclude=y --drop-missing")
            .unwrap()
            .rows,
        ROWS / 2
    );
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
