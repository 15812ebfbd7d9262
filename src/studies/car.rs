//! The two rules on a neural agent that drives a car.

use serde_json::json;

use super::{Estimate, Plot, Runs, Study};
use crate::options::spelling;
use crate::report::Table;
use crate::sim::domains::Domain;
use crate::sim::{Agent, Car, Configurable, Learner, log_of};
use crate::{Policy, Result, Rule, Settings, Test, identify};

const RULES: [Rule; 2] = [Rule::Simplified, Rule::Combinatorial];

struct Run {
    /// For each rule: whether some set is the true one, and whether any holds a feature that the agent lacks.
    outcomes: Vec<[bool; 2]>,
    mean_return: f64,
    on_road: f64,
}

pub fn car(sizes: &[usize], test: Test, runs: &Runs) -> Result<Study> {
    let names = Car.features();
    let outcomes = runs.over(sizes, |&episodes, mut random| {
        let (visible, omega) = (Car.visible(&mut random), Car.first_omega(&mut random));
        let truth: Vec<String> = visible
            .iter()
            .map(|&feature| names[feature].clone())
            .collect();
        let mut agent = Learner::new(&Car, visible, Car.learning())?;
        agent.retrain(&omega, random.seed())?;
        let (shown, seed) = (
            agent.observe(&omega, episodes, random.seed())?,
            random.seed(),
        );
        let log = log_of(&Car, &shown)?;
        let judge = |&rule: &Rule| {
            let settings = Settings {
                rule,
                test,
                seed,
                policy: Policy::Neural,
                hidden: Some(Car.learning().hidden),
                ..Settings::default()
            };
            let sets = identify(&log, &settings, &runs.monitor.silent())?.identified;
            Ok([
                sets.contains(&truth),
                sets.iter().flatten().any(|name| !truth.contains(name)),
            ])
        };
        Ok(Run {
            outcomes: RULES.iter().map(judge).collect::<Result<_>>()?,
            mean_return: Estimate::of(&shown, |episode| episode.discounted_return(Car.discount()))
                .mean,
            on_road: Estimate::of(&shown, |episode| {
                f64::from(episode.rewards.last() >= Some(&0.0))
            })
            .mean,
        })
    })?;

    let (mut table, mut plot) = (
        Table::new([
            ">episodes",
            "rule",
            ">true set found",
            ">runs with a false claim",
        ]),
        Plot::new("episodes", "true set found"),
    );
    let mut rows = Vec::new();
    for (&episodes, outcomes) in sizes.iter().zip(&outcomes) {
        for (index, rule) in RULES.iter().map(spelling).enumerate() {
            let [exact, wrong] = [0, 1].map(|measure| {
                Estimate::of(outcomes, |run| f64::from(run.outcomes[index][measure]))
            });
            table.row([
                episodes.to_string(),
                rule.clone(),
                format!("{exact:.2}"),
                format!("{:.2}", wrong.mean),
            ]);
            plot.add(&rule, episodes as f64, exact);
            rows.push(json!({"episodes": episodes, "rule": rule, "exact": exact.mean, "exact_margin": exact.margin, "alpha": wrong.mean}));
        }
    }
    let (earned, on_road) = (
        Estimate::of(&outcomes[0], |run| run.mean_return),
        Estimate::of(&outcomes[0], |run| run.on_road).mean,
    );
    Ok(Study {
        text: format!(
            "{table}\nThe agents earn {earned:.1}, and stay on the road in {:.0}% of their episodes.\n",
            100.0 * on_road
        ),
        json: json!({"rows": rows, "mean_return": earned.mean, "on_road": on_road}),
        plots: vec![plot],
    })
}
