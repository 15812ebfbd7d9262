//! `--where`, and patterns of names.

use policyspace::sim::Random;
use policyspace::{Report, Ruling, Verdict};
use proptest::prelude::*;

use crate::support::*;

pub fn verdicts(report: &Report) -> Vec<Verdict> {
    report.units.iter().map(|unit| unit.verdict).collect()
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn a_condition_gives_the_statistics_of_the_rows_that_it_keeps(seed: u64, discrete: bool, length in 20..60usize, from in 0..10usize) {
        let random = &mut Random::new(seed);
        let steps = Steps::linear(features(1500, 3, 0.5, random), &[0.5, 0.2], 1, discrete, random);
        let episodes = column_of(1500, |row| (row / length) as f64);
        let is_kept = |row: &usize| row / length >= from && row % length != 3 && steps.x[(*row, 2)] < 1.0;
        let kept = Vec::from_iter((0..1500).filter(is_kept));
        let run = |rows: &[usize], flags: &str| {
            let [x, actions, episodes] = [&steps.x, &steps.actions, &episodes].map(|matrix| matrix.select_rows(rows));
            run_arrays(&[("x", &x), ("actions", &actions), ("episodes", &episodes)], flags).unwrap()
        };
        let wanted = run(&kept, "--test lr");
        for backend in backends() {
            let flags = format!("--test lr --backend {backend} --where episodes>={from} --where @step!=3 --where x[2]<1");
            let got = run(&Vec::from_iter(0..1500), &flags);
            assert_eq!((got.rows, got.episodes), (wanted.rows, wanted.episodes));
            assert_statistics(&statistics(&got), &statistics(&wanted), 1.0);
        }
    }
}

#[test]
fn history_comes_from_the_rows_that_were_left_out() {
    let [x, noise] = [0, 1].map(|seed| noise(2000, 1, 0.0, &mut Random::new(seed)));
    let actions = column_of(2000, |row| x[row.max(1) - 1] + noise[row]);
    let odd = column_of(2000, |row| (row % 2) as f64);
    let report = run_table(
        &[("x", &x), ("odd", &odd), ("action", &actions)],
        "--where odd==true --lags 1",
    )
    .unwrap();
    assert_eq!(
        (report.rows, report.history.unwrap().observations),
        (1000, 1)
    );
}

#[test]
fn a_condition_follows_its_row_through_a_shift() {
    let text = String::from_iter(
        (0..400).map(|row| format!("{},{},{}\n", (row * 7 % 11), row, f64::from(row % 5) + 0.5)),
    );
    let rows = |flags: &str| {
        run_text(
            format!("x,id,action\n{text}"),
            &format!("--test lr --shift 1 {flags}"),
        )
        .unwrap()
        .rows
    };
    // Row 0 gives the first state, and no action.
    assert_eq!(
        [rows("--where id<100"), rows("--where x<4")],
        [99, (0..399).filter(|row| row * 7 % 11 < 4).count()]
    );
}

#[test]
fn long_ids_versions_and_dates_are_compared_exactly() {
    let line = |row: usize| {
        let [id, version] = [(1 << 60) + row % 3, row % 2];
        let (version, day) = (["1.1", "1.10"][version], 1 + row % 10);
        format!(
            "{},{id},{version},2024-02-{day:02} 12:00,{}\n",
            row % 7,
            row as f64 * 0.37 % 1.0
        )
    };
    let text = format!(
        "x,serial,version,date,action\n{}",
        String::from_iter((0..300).map(line))
    );
    for (condition, rows) in [
        ("serial==1152921504606846977", 100),
        ("serial>=1152921504606846977", 200),
        ("version==1.10", 150),
        ("version==1.1", 150),
        ("date<=2024-02-03", 90),
        ("date>2024-02-03T11:00", 240),
    ] {
        let report = run_text(&text, &format!("--features x --where {condition}")).unwrap();
        assert_eq!(report.rows, rows, "{condition}");
    }
    assert_eq!(
        run_text(&text, "--exclude serial,version --where date>=2024-02-02")
            .unwrap()
            .units
            .len(),
        1
    );
}

#[test]
fn a_forbidden_name_passes_over_none_of_its_features() {
    let random = &mut Random::new(0);
    let steps = Steps::linear(noise(3000, 3, 0.0, random), &[1.0], 1, false, random);
    let gate = |flags: &str| steps.try_run(&format!("--forbid x[0-1] --min-effect 0.02 {flags}"));
    for flags in ["--keep x0", "--group g=x0,x2"] {
        assert_refused(gate(flags), &["x0", "not tested by itself"]);
    }
    assert_eq!(
        gate("--group g=x0").unwrap().gate.unwrap().ruling,
        Ruling::Used
    );
}

#[test]
fn the_advice_for_a_changing_policy_names_a_stretch_that_passes() {
    let [x, noise] = [0, 1].map(|seed| noise(6000, 1, 0.0, &mut Random::new(seed)));
    let actions = column_of(
        6000,
        |row| if row < 2500 { -x[row] } else { x[row] } + noise[row],
    );
    let run = |flags: &str| {
        run_table(
            &[("x", &x), ("action", &actions)],
            &format!("--policy gaussian {flags}"),
        )
        .unwrap()
    };
    let warning = run("")
        .warnings
        .into_iter()
        .find(|warning| warning.code == "changing_policy")
        .unwrap();
    let later = run(&format!(
        "--where {}",
        warning.message.split('\'').nth(1).unwrap()
    ));
    assert!(later.rows > 2500 && !later.doubtful && verdicts(&later) == [Verdict::Used]);
}

#[test]
fn conditions_on_text_and_their_mistakes() {
    let line = |row: usize| {
        format!(
            "{},{},{}\n",
            row % 7,
            ["Reach", "grasp", ""][row % 3],
            row as f64 * 0.37 % 1.0
        )
    };
    let text = format!("x,phase,action\n{}", String::from_iter((0..300).map(line)));
    for flags in [
        "--where phase==reach",
        "--where phase!='grasp'",
        "--where PHASE=Reach",
    ] {
        let report = run_text(&text, flags).unwrap();
        assert_eq!((report.rows, report.units.len()), (100, 1));
    }
    for (flags, words) in [
        ("--where phase==grsp", "Did you mean grasp"),
        ("--where phase", "a name, one of"),
        ("--where x>fast", "no number"),
        ("--where x>9", "leaves no rows"),
        ("--where @episode>1", "marks no episodes"),
        ("--where y>1", "nothing of that name"),
    ] {
        assert_refused(run_text(&text, flags), &[words]);
    }
}

#[test]
fn patterns_and_ranges_stand_for_names_that_the_log_lacks() {
    let x = noise(300, 12, 0.0, &mut Random::new(0));
    let [actions, star, other] = [1, 2, 3].map(|seed| noise(300, 1, 0.0, &mut Random::new(seed)));
    let units = |flags: &str| {
        let report = run_arrays(
            &[
                ("obs", &x),
                ("a*", &star),
                ("ab", &other),
                ("actions", &actions),
            ],
            flags,
        )
        .unwrap();
        Vec::from_iter(report.units.into_iter().map(|unit| unit.name)).join(" ")
    };
    assert_eq!(units("--features obs[9:11],a*"), "obs[9] obs[10] a*");
    assert_eq!(units("--exclude obs[1-11],*B"), "obs[0] a*");
    assert_eq!(units("--group arm=obs[:6] --keep obs[6:]"), "arm a* ab");
}
