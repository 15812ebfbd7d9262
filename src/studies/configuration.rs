//! Measures how many of an agent's features each strategy misses, and how often it claims one
//! falsely.

use serde_json::json;

use super::results::{Plot, Study};
use super::runs::{Estimate, Runs};
use crate::options::spelling;
use crate::report::Table;
use crate::sim::domains::Domain;
use crate::sim::{CachedLearner, Learner, ProbeSettings, Strategy, probe};
use crate::{Result, Test};

struct Errors {
    false_claims: f64,
    misses: f64,
    retrainings: f64,
}

pub fn configuration<D: Domain>(
    domain: &D,
    sizes: &[usize],
    strategies: &[Strategy],
    runs: &Runs,
) -> Result<Study> {
    let names = domain.features();
    let cases: Vec<(usize, Strategy)> = sizes
        .iter()
        .flat_map(|&episodes| strategies.iter().map(move |&strategy| (episodes, strategy)))
        .collect();
    let by_run = runs.over(&[()], |(), mut random| {
        let visible = domain.visible(&mut random);
        let omega = domain.first_omega(&mut random);
        let seed = random.seed();
        let mut agent =
            CachedLearner::new(Learner::new(domain, visible.clone(), domain.learning())?);
        let errors = |&(episodes, strategy): &(usize, Strategy)| {
            let settings = ProbeSettings {
                strategy,
                episodes,
                test: Test::Lr,
                seed,
                ..ProbeSettings::default()
            };
            let monitor = runs.monitor.silent();
            let found = probe(domain, &mut agent, &omega, &settings, &monitor)?;
            let right = visible
                .iter()
                .filter(|&&feature| found.identified.contains(&names[feature]))
                .count();
            Ok(Errors {
                false_claims: (found.identified.len() - right) as f64,
                misses: (visible.len() - right) as f64,
                retrainings: found.retrainings as f64,
            })
        };
        cases.iter().map(errors).collect::<Result<Vec<Errors>>>()
    })?;
    let outcomes: Vec<Vec<&Errors>> = (0..cases.len())
        .map(|case| by_run[0].iter().map(|run| &run[case]).collect())
        .collect();

    let mut table = Table::new([
        ">episodes",
        "strategy",
        ">miss rate",
        ">false rate",
        ">runs with a miss",
        ">with a false claim",
        ">retrainings",
    ]);
    let mut plots = [
        Plot::new("episodes", "miss rate"),
        Plot::new("episodes", "false rate"),
    ];
    let mut rows = Vec::new();
    for (&(episodes, strategy), errors) in cases.iter().zip(&outcomes) {
        let name = spelling(&strategy);
        let features = names.len() as f64;
        let missed = Estimate::of(errors, |run| run.misses / features);
        let claimed = Estimate::of(errors, |run| run.false_claims / features);
        let alpha = Estimate::of(errors, |run| run.false_claims.min(1.0)).mean;
        let beta = Estimate::of(errors, |run| run.misses.min(1.0)).mean;
        let retrainings = Estimate::of(errors, |run| run.retrainings).mean;
        table.row([
            episodes.to_string(),
            name.clone(),
            missed.to_string(),
            claimed.to_string(),
            format!("{beta:.2}"),
            format!("{alpha:.2}"),
            format!("{retrainings:.1}"),
        ]);
        plots[0].add(&name, episodes as f64, missed);
        plots[1].add(&name, episodes as f64, claimed);
        rows.push(json!({
            "episodes": episodes,
            "strategy": name,
            "alpha": alpha,
            "beta": beta,
            "false_rate": claimed.mean,
            "miss_rate": missed.mean,
            "retrainings": retrainings,
            "false_rate_margin": claimed.margin,
            "miss_rate_margin": missed.margin,
        }));
    }
    Ok(Study {
        text: table.to_string(),
        json: json!({"rows": rows}),
        plots: plots.into(),
    })
}
