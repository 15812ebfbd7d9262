//! Masks, per-action features, and tables with a row for each alternative.

use nalgebra::DVector;
use policyspace::sim::Random;
use policyspace::{Column, Log, Monitor, Report, Result, Verdict, identify};
use proptest::prelude::*;

use crate::support::*;

/// Income raises every price and rules out the last action, and plays no part in the choice.
struct Market {
    income: Matrix,
    price: Matrix,
    colour: Matrix,
    offered: Matrix,
    chosen: Matrix,
}

impl Market {
    fn new(seed: u64, rows: usize, actions: usize) -> Self {
        Self::valuing(seed, rows, actions, |price, _| -price)
    }

    /// `value` takes a price and the income.
    fn valuing(seed: u64, rows: usize, actions: usize, value: fn(f64, f64) -> f64) -> Self {
        let mut random = Random::new(seed);
        let income = noise(rows, 1, 0.0, &mut random);
        let price = Matrix::from_fn(rows, actions, |row, _| income[row] + random.normal());
        let colour = noise(rows, actions, 0.0, &mut random);
        let offered = Matrix::from_fn(rows, actions, |row, action| {
            f64::from(
                action == 1
                    || random.normal() + 1.0 > income[row] * f64::from(action == actions - 1),
            )
        });
        let scores = price.map_with_location(|row, action, price| {
            value(price, income[row]) + offered[(row, action)].ln()
        });
        Self {
            chosen: chosen(&scores, &mut random),
            income,
            price,
            colour,
            offered,
        }
    }

    fn wide(&self, flags: &str) -> Result<Report> {
        let arrays = [
            ("income", &self.income),
            ("prices", &self.price),
            ("colours", &self.colour),
            ("action_mask", &self.offered),
            ("actions", &self.chosen),
        ];
        run_arrays(
            &arrays,
            &format!("--per-action price=prices --per-action colour=colours {flags}"),
        )
    }

    /// Case, item, price, colour, income and the flag, for each action on offer.
    fn long_rows(&self) -> Vec<[f64; 6]> {
        let cells = (0..self.price.nrows())
            .flat_map(|row| (0..self.price.ncols()).map(move |action| (row, action)));
        let row = |cell @ (row, action): (usize, usize)| {
            let flag = f64::from(self.chosen[row] == action as f64);
            [
                row as f64,
                action as f64,
                self.price[cell],
                self.colour[cell],
                self.income[row],
                flag,
            ]
        };
        cells
            .filter(|&cell| self.offered[cell] == 1.0)
            .map(row)
            .collect()
    }

    /// The supremum of ℓ by Newton's method. `design` gives an action's value for each weight.
    fn best_log_likelihood(&self, design: impl Fn(usize, usize) -> Vec<f64>) -> f64 {
        let size = design(0, 0).len();
        let mut weights = DVector::zeros(size);
        let mut total = 0.0;
        for _ in 0..12 {
            let mut gradient = DVector::zeros(size);
            let mut information = Matrix::identity(size, size) * 1e-9;
            total = 0.0;
            for row in 0..self.price.nrows() {
                let offered =
                    (0..self.price.ncols()).filter(|&action| self.offered[(row, action)] == 1.0);
                let rows: Vec<DVector<f64>> =
                    offered.map(|action| design(row, action).into()).collect();
                let sum: f64 = rows
                    .iter()
                    .map(|alternative| alternative.dot(&weights).exp())
                    .sum();
                let p = |alternative: &DVector<f64>| alternative.dot(&weights).exp() / sum;
                let mean: DVector<f64> = rows
                    .iter()
                    .map(|alternative| alternative * p(alternative))
                    .sum();
                let taken = DVector::from(design(row, self.chosen[row] as usize));
                total += p(&taken).ln();
                gradient += taken - &mean;
                for alternative in &rows {
                    information +=
                        (alternative - &mean) * (alternative - &mean).transpose() * p(alternative);
                }
            }
            weights += information.cholesky().unwrap().solve(&gradient);
        }
        total
    }

    /// λ of income, price and colour.
    fn statistics(&self, are_named: bool) -> Vec<f64> {
        let fit = |dropped: usize| {
            self.best_log_likelihood(|row, action| {
                let intercepts = (1..self.price.ncols())
                    .filter(|_| are_named)
                    .map(|other| f64::from(other == action));
                let income = intercepts
                    .clone()
                    .map(|flag| flag * self.income[row])
                    .collect();
                let mut blocks = vec![
                    income,
                    vec![self.price[(row, action)]],
                    vec![self.colour[(row, action)]],
                    intercepts.collect(),
                ];
                blocks.drain(dropped..3.min(dropped + 1));
                blocks.concat()
            })
        };
        let full = fit(3);
        (0..3).map(|dropped| 2.0 * (full - fit(dropped))).collect()
    }
}

fn run_long(rows: &[[f64; 6]], flags: &str) -> Result<Report> {
    let names = ["case", "item", "price", "colour", "income", "choice"];
    let columns: [Matrix; 6] =
        std::array::from_fn(|column| column_of(rows.len(), |row| rows[row][column]));
    let named: Vec<(&str, &Matrix)> = names.into_iter().zip(&columns).collect();
    run_table(&named, &format!("--actions choice {flags}"))
}

fn in_order(report: &Report, names: [&str; 3]) -> Vec<f64> {
    names
        .map(|name| {
            report
                .units
                .iter()
                .find(|unit| unit.name == name)
                .unwrap()
                .statistic
        })
        .into()
}

proptest! {
    #![proptest_config(config(4))]

    #[test]
    fn every_layout_gives_a_conditional_logit(seed: u64, actions in 3..6usize) {
        let market = Market::new(seed, 300, actions);
        let [unnamed, named] = [false, true].map(|are_named| market.statistics(are_named));
        let names = ["income", "price", "colour"];
        let rows = market.long_rows();
        let mut by_item = rows.clone();
        by_item.sort_by(|a, b| a[1].total_cmp(&b[1]));
        for backend in backends() {
            let flags = format!("--test lr --backend {backend}");
            assert_statistics(&in_order(&market.wide(&flags).unwrap(), names), &named, 1.0);
            for rows in [&rows, &by_item] {
                let report = run_long(rows, &format!("--decision case --alternative item {flags}")).unwrap();
                assert_statistics(&in_order(&report, names), &named, 1.0);
                let report = run_long(rows, &format!("--decision case --exclude item {flags}")).unwrap();
                assert_statistics(&in_order(&report, names), &unnamed, 1.0);
                assert_eq!((report.rows, report.units[2].df), (300, Some(0)));
            }
        }
    }
}

#[test]
fn every_rule_and_test_finds_the_price_alone() {
    let market = Market::new(1, 1500, 4);
    for flags in [
        "",
        "--test robust",
        "--rule combinatorial",
        "--rule combinatorial --search exhaustive",
        "--rule bayesian",
        "--unit parameter",
        "--basis poly:2",
        "--memory 1M",
        "--policy neural",
        "--policy neural --test lr",
    ] {
        let report = market.wide(flags).unwrap();
        assert_eq!(report.identified, [["price"]], "{flags}");
        assert!(!report.doubtful, "{flags}");
    }
}

#[test]
fn a_mask_clears_whatever_sets_it() {
    let mut random = Random::new(2);
    let x = noise(3000, 2, 0.0, &mut random);
    let offered = Matrix::from_fn(3000, 3, |row, action| {
        f64::from(action < 2 || x[(row, 1)] + random.normal() > 0.0)
    });
    let shapes: [(Curve, &str); 2] = [(|x| x, "boltzmann"), (|x| 2.0 * (2.0 * x).sin(), "neural")];
    for (shape, family) in shapes {
        let scores = offered.map_with_location(|row, action, flag| {
            [0.0, 1.0, -1.0][action] * shape(x[(row, 0)]) + flag.ln()
        });
        let arrays = [
            ("x", &x),
            ("action_masks", &offered),
            ("actions", &chosen(&scores, &mut random)),
        ];
        let report = run_arrays(&arrays, "").unwrap();
        assert_eq!(
            (&*report.policy, &report.identified[0][..]),
            (family, &["x[0]".to_owned()][..])
        );
        assert_eq!(
            run_arrays(&arrays, "--exclude action_masks")
                .unwrap()
                .identified,
            [["x[0]", "x[1]"]]
        );
    }
}

#[test]
fn an_agent_that_falls_back_on_one_action_is_not_said_to_see_why() {
    let mut random = Random::new(3);
    let x = noise(4000, 2, 0.0, &mut random);
    let offered = Matrix::from_fn(4000, 3, |row, action| {
        f64::from(action < 2 || x[(row, 1)] + random.normal() > 0.0)
    });
    let wanted = chosen(
        &Matrix::from_fn(4000, 3, |row, action| {
            [0.0, 1.0, -1.0][action] * x[(row, 0)]
        }),
        &mut random,
    );
    let taken = column_of(4000, |row| {
        wanted[row] * offered[(row, wanted[row] as usize)]
    });
    let report = run_arrays(
        &[("x", &x), ("action_mask", &offered), ("actions", &taken)],
        "",
    )
    .unwrap();
    assert_eq!(report.identified, [["x[0]"]]);
}

#[test]
fn weights_that_the_menu_hides_count_for_nothing() {
    let mut market = Market::new(4, 800, 3);
    // The last action is offered exactly where the income is 0, and a colour repeats the intercepts.
    market.income = market.offered.columns(2, 1).map(|flag| 1.0 - flag);
    market.colour = market
        .colour
        .map_with_location(|_, action, _| (action * action) as f64);
    for backend in backends() {
        let report = market
            .wide(&format!("--test lr --backend {backend}"))
            .unwrap();
        let dfs: Vec<_> = report.units.iter().map(|unit| unit.df.unwrap()).collect();
        assert_eq!(
            (dfs, report.units[2].verdict),
            (vec![1, 1, 0], Verdict::Redundant)
        );
        assert_statistics(&statistics(&report), &market.statistics(true), 1.0);
    }
}

#[test]
fn a_curve_in_a_per_action_feature_is_not_credited_to_a_decoy() {
    let bends: [fn(f64, f64) -> f64; 2] = [
        |price, _| -price - 0.4 * price * price,
        |price, _| -price - 0.1 * price * price,
    ];
    for bend in bends {
        let mut market = Market::valuing(5, 3000, 4, bend);
        market.colour = market
            .price
            .zip_map(&market.colour, |price, noise| price * price + 0.3 * noise);
        assert_eq!(
            market.wide("--policy boltzmann").unwrap().identified,
            [["price", "colour"]]
        );
        assert_eq!(market.wide("").unwrap().identified, [["price"]]);
    }
}

#[test]
fn an_array_may_hold_more_features_for_each_action_than_a_picture_has_pixels() {
    let (rows, actions, width) = (400, 130, 8);
    let mut random = Random::new(6);
    let items = noise(rows, actions * width, 0.0, &mut random);
    let scores = Matrix::from_fn(rows, actions, |row, action| {
        items[(row, action * width + 3)]
    });
    let array = Column::real("items", actions * width, by_row(&items)).unwrap();
    let mut columns = as_columns(&[("actions", &chosen(&scores, &mut random))]);
    columns.push(array.with_dimensions([rows, actions, width].map(|size| size as u64).into()));
    let Flags { settings, reading } = parse("--per-action item=items --no-intercept");
    let report = identify(
        &Log::from_columns(columns, &reading).unwrap(),
        &settings,
        &Monitor::default(),
    )
    .unwrap();
    assert_eq!(report.identified, [["item[3]"]]);
    // Some are never taken, and still count.
    assert_eq!(report.fitted_policy().unwrap().actions().len(), actions);
}

#[test]
fn the_order_of_the_rows_in_a_decision_says_nothing() {
    let mut rows = Market::new(7, 1500, 4).long_rows();
    rows.sort_by(|a, b| a[0].total_cmp(&b[0]).then(b[5].total_cmp(&a[5])));
    let report = run_long(&rows, "--decision case --exclude item --policy neural").unwrap();
    assert_eq!(report.identified, [["price"]]);
}

#[test]
fn faulty_choice_sets_are_refused_by_their_place() {
    let mut market = Market::new(8, 200, 3);
    let rows = market.long_rows();
    assert_refused(run_long(&rows, ""), &["--decision=case"]);
    assert_refused(run_long(&rows, "--alternative item"), &["needs --decision"]);
    assert_refused(
        run_long(&rows, "--decision case --policy gaussian"),
        &["describe choices"],
    );
    let changed = |change: fn(&mut [f64; 6])| {
        let mut rows = rows.clone();
        rows.iter_mut()
            .filter(|row| row[0] == 17.0)
            .for_each(change);
        run_long(&rows, "--decision case --alternative item")
    };
    assert_refused(changed(|row| row[5] = 0.0), &["case 17", "0 chosen rows"]);
    assert_refused(changed(|row| row[5] = 2.0), &["flags the chosen row"]);
    assert_refused(
        changed(|row| row[2] = f64::NAN),
        &["price is missing (empty or NaN) in the decision of line"],
    );
    assert_refused(market.wide("--mask income"), &["income is for 1 action"]);
    // What is not on offer may lack its features.
    market.price =
        market.price.zip_map(
            &market.offered,
            |price, flag| if flag == 1.0 { price } else { f64::NAN },
        );
    assert!(market.wide("").is_ok());
    market.offered[(123, market.chosen[123] as usize)] = 0.0;
    assert_refused(market.wide(""), &["row 123", "not on offer"]);
}

#[test]
fn each_agent_keeps_its_own_menus() {
    let market = Market::new(9, 1200, 3);
    let agent = column_of(1200, |row| (row % 2) as f64);
    let columns = as_columns(&[
        ("prices", &market.price),
        ("action_mask", &market.offered),
        ("agent", &agent),
        ("actions", &market.chosen),
    ]);
    let Flags { settings, reading } = parse("--per-action price=prices --by agent");
    let log = Log::from_columns(columns, &reading).unwrap();
    let agents = policyspace::identify_agents(&log, &settings, &Monitor::default())
        .unwrap()
        .agents;
    let odd: Vec<usize> = (1..1200).step_by(2).collect();
    let [prices, offered, taken] =
        [&market.price, &market.offered, &market.chosen].map(|matrix| matrix.select_rows(&odd));
    let alone = run_arrays(
        &[
            ("prices", &prices),
            ("action_mask", &offered),
            ("actions", &taken),
        ],
        "--per-action price=prices",
    );
    assert_statistics(
        &statistics(agents[1].1.as_ref().unwrap()),
        &statistics(&alone.unwrap()),
        1.0,
    );
}

#[test]
fn columns_that_name_their_actions_must_be_in_their_order() {
    let mut random = Random::new(8);
    let [a, b] = [(); 2].map(|()| noise(200, 1, 0.0, &mut random));
    let action = column_of(200, |row| f64::from(b[row] - a[row] > random.normal()));
    let run = |flags| run_table(&[("p_0", &a), ("p_1", &b), ("action", &action)], flags);
    assert_refused(run("--per-action p=p_1,p_0"), &["order of the actions"]);
    assert_eq!(run("--per-action p=p_0,p_1").unwrap().identified, [["p"]]);
}

#[test]
fn alternatives_that_differ_by_case_alone_are_not_guessed_at() {
    let trips = include_str!("../../data/commute.csv").replacen("bike", "BIKE", 1);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, trips).unwrap();
    let flags = "--decision trip --alternative mode --actions chosen";
    assert_refused(run_file(file.path(), flags), &["mode", "BIKE", "bike"]);
    let declared = run_file(file.path(), &format!("{flags} --categorical mode"));
    assert_eq!(declared.unwrap().rows, 1000);
}
