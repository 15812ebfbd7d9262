//! Compares the simplified and combinatorial rules on a neural agent that drives a car.

use serde_json::json;

use super::results::{Plot, Study};
use super::runs::{Estimate, Runs};
use crate::options::spelling;
use crate::report::Table;
use crate::sim::domains::Domain;
use crate::sim::{Agent, Car, Configurable, Learner, Random, log_of};
use crate::{Monitor, Policy, Result, Rule, Settings, Test, identify};

const RULES: [Rule; 2] = [Rule::Simplified, Rule::Combinatorial];

/// How one rule did on one driver.
struct RuleOutcome {
    /// Some identified set is the true one.
    is_exact: bool,
    /// Some identified set holds a feature that the agent lacks.
    has_false_claim: bool,
}

struct DriverOutcome {
    rules: Vec<RuleOutcome>,
    mean_return: f64,
    /// The share of episodes that stay on the road.
    on_road: f64,
}

/// Trains a driver, watches it, and applies each rule.
fn drive(
    episodes: usize,
    test: Test,
    monitor: &Monitor,
    mut random: Random,
) -> Result<DriverOutcome> {
    let names = Car.features();
    let visible = Car.visible(&mut random);
    let omega = Car.first_omega(&mut random);
    let truth: Vec<String> = visible.iter().map(|&at| names[at].clone()).collect();
    let mut agent = Learner::new(&Car, visible, Car.learning())?;
    agent.retrain(&omega, random.seed())?;
    let logged = agent.observe(&omega, episodes, random.seed())?;
    let seed = random.seed();
    let log = log_of(&Car, &logged)?;
    let judge = |&rule: &Rule| {
        let settings = Settings {
            rule,
            test,
            seed,
            policy: Policy::Neural,
            // The paper's test knows the agent's own shape.
            hidden: (test == Test::Lr).then_some(Car.learning().hidden),
            ..Settings::default()
        };
        let sets = identify(&log, &settings, &monitor.silent())?.identified;
        Ok(RuleOutcome {
            is_exact: sets.contains(&truth),
            has_false_claim: sets.iter().flatten().any(|name| !truth.contains(name)),
        })
    };
    let earned = Estimate::of(&logged, |episode| episode.discounted_return(Car.discount()));
    let on_road = Estimate::of(&logged, |episode| {
        f64::from(episode.rewards.last() >= Some(&0.0))
    });
    Ok(DriverOutcome {
        rules: RULES.iter().map(judge).collect::<Result<_>>()?,
        mean_return: earned.mean,
        on_road: on_road.mean,
    })
}

pub fn car(sizes: &[usize], test: Test, runs: &Runs) -> Result<Study> {
    let outcomes = runs.over(sizes, |&episodes, random| {
        drive(episodes, test, runs.monitor, random)
    })?;

    let mut table = Table::new([
        ">episodes",
        "rule",
        ">true set found",
        ">runs with a false claim",
    ]);
    let mut plot = Plot::new("episodes", "true set found");
    let mut rows = Vec::new();
    for (&episodes, outcomes) in sizes.iter().zip(&outcomes) {
        for (index, rule) in RULES.iter().map(spelling).enumerate() {
            let exact = Estimate::of(outcomes, |run| f64::from(run.rules[index].is_exact));
            let wrong = Estimate::of(outcomes, |run| f64::from(run.rules[index].has_false_claim));
            table.row([
                episodes.to_string(),
                rule.clone(),
                format!("{exact:.2}"),
                format!("{:.2}", wrong.mean),
            ]);
            plot.add(&rule, episodes as f64, exact);
            rows.push(json!({
                "episodes": episodes,
                "rule": rule,
                "exact": exact.mean,
                "exact_margin": exact.margin,
                "alpha": wrong.mean,
            }));
        }
    }
    let earned = Estimate::of(&outcomes[0], |run| run.mean_return);
    let on_road = Estimate::of(&outcomes[0], |run| run.on_road).mean;
    Ok(Study {
        text: format!(
            "{table}\nThe agents earn {earned:.1}, \
             and stay on the road in {:.0}% of their episodes.\n",
            100.0 * on_road
        ),
        json: json!({"rows": rows, "mean_return": earned.mean, "on_road": on_road}),
        plots: vec![plot],
    })
}
