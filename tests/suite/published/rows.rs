//! Which rows are steps, and in which order.

use super::*;

/// Each array has a row for each step, and is given these leading axes.
fn run_batch(arrays: &[(&str, &Matrix)], axes: &[u64]) -> Report {
    let folded = arrays.iter().map(|(name, matrix)| {
        let dimensions = [
            &axes[..axes.len() - usize::from(matrix.nrows() < ROWS)],
            &[matrix.ncols() as u64],
        ]
        .concat();
        let rows = Matrix::from_row_slice(
            axes[0] as usize,
            matrix.len() / axes[0] as usize,
            &by_row(matrix),
        );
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
            let kept = Vec::from_iter(columns.iter().map(|(_, matrix)| matrix.select_rows(&rows)));
            run_table(
                &Vec::from_iter(columns.iter().map(|column| column.0).zip(&kept)),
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
        let is_pad = filled.map(|flag| 1.0 - flag);
        let masked = run(
            &[
                &moving[..],
                &[("episode", &episode), ("loss_mask", &is_pad)],
            ]
            .concat(),
            &|_| true,
        );
        let [x, y] = [&x, &y]
            .map(|feature| column_of(ROWS, |row| feature[row - after_end(row).max(0) as usize]));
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
fn a_rare_timeout_ends_episodes_only_if_the_state_is_reset() {
    let mut random = Random::new(3);
    let [x, y, action] = choices(&mut random);
    let rare = column_of(ROWS, |_| (random.uniform(0.0, 1.0) < 0.03).into());
    let run = |x: &Matrix| {
        run_table(
            &[("x", x), ("timeout", &rare), ("action", &action)],
            "--test lr",
        )
    };
    assert_refused(run(&(&x + &rare * 5.0)), &["--categorical=timeout"]);
    let mut walk = x.clone();
    for row in (1..ROWS).filter(|row| rare[row - 1] == 0.0) {
        walk[row] = walk[row - 1] + 0.1 * y[row];
    }
    assert_eq!(
        run(&walk).unwrap().episodes,
        Some(rare.rows(0, ROWS - 1).sum() as usize + 1)
    );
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
    let [cells, moves] = [cells, moves].map(|matrix| matrix.select_rows(&by_time));
    assert_eq!(
        run_batch(&[("obs", &cells), ("actions", &moves)], &[20, 60]).episodes,
        Some(60)
    );

    let [x, y, action] = choices(&mut random);
    let arrays = [
        (
            "obs",
            &Matrix::from_fn(ROWS, 2, |row, at| [&x, &y][at][row]),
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
fn dropping_rows_is_advised_only_where_enough_are_left() {
    let [x, y, action] = choices(&mut Random::new(7));
    let only = |matrix: &Matrix, parity: usize| {
        column_of(ROWS, |row| {
            if row % 2 == parity {
                matrix[row]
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
