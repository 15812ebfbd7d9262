//! Chooses a putter for an agent, after finding out what it perceives.
//!
//! Agent A1 sees the distance x and the friction f, and agent A2 only x.

use serde_json::{Map, json};

use super::results::{Plot, Study};
use super::runs::{Estimate, Runs};
use crate::report::Table;
use crate::sim::domains::Domain;
use crate::sim::{Agent, Configurable, Episode, Learner, Minigolf, Random, log_of};
use crate::{Monitor, Result, Settings, Test, identify};

const LENGTHS: std::ops::RangeInclusive<usize> = 1..=15;
const AGENTS: [[bool; 2]; 2] = [[true, true], [true, false]];
const EVALUATION_EPISODES: usize = 2000;

struct PutterOutcome {
    /// Each agent's return with each putter.
    curves: [Vec<f64>; 2],
    told_apart: bool,
    /// These two are the positions of the chosen putters in `LENGTHS`.
    random: usize,
    identified: usize,
}

fn trained_episodes(
    perceived: [bool; 2],
    length: f64,
    episodes: usize,
    random: &mut Random,
) -> Result<Vec<Episode>> {
    let mut agent = Learner::new(&Minigolf, Minigolf::seeing(perceived), Minigolf.learning())?;
    agent.retrain(&[length], random.seed())?;
    agent.observe(&[length], episodes, random.seed())
}

fn curve(perceived: [bool; 2], random: &mut Random) -> Result<Vec<f64>> {
    let earned = |length: usize| {
        let episodes = trained_episodes(perceived, length as f64, EVALUATION_EPISODES, random)?;
        let discount = Minigolf.discount();
        Ok(Estimate::of(&episodes, |episode| episode.discounted_return(discount)).mean)
    };
    LENGTHS.map(earned).collect()
}

/// Says whether the log shows that the agent perceives x, and f. Each is tested as the group of the
/// features that depend on it.
fn perceives(episodes: &[Episode], monitor: &Monitor) -> Result<[bool; 2]> {
    let names = Minigolf.features();
    let quantities = ["distance", "friction"];
    let group = |quantity: usize| {
        let readers = (0..names.len()).filter(|&feature| Minigolf::READS[feature][quantity]);
        let members = readers.map(|feature| names[feature].clone()).collect();
        (quantities[quantity].to_owned(), members)
    };
    let settings = Settings {
        group: vec![group(0), group(1)],
        test: Test::Lr,
        ..Settings::default()
    };
    let report = identify(&log_of(&Minigolf, episodes)?, &settings, monitor)?;
    Ok(quantities.map(|quantity| report.identified[0].iter().any(|name| name == quantity)))
}

fn best(curve: impl Iterator<Item = f64>) -> usize {
    curve
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(0, |(position, _)| position)
}

fn length_at(position: usize) -> f64 {
    (LENGTHS.start() + position) as f64
}

fn choose_putter(episodes: usize, monitor: &Monitor, mut random: Random) -> Result<PutterOutcome> {
    // The observer first sees each agent with a putter picked at random.
    let position = random.uniform(0.0, LENGTHS.count() as f64) as usize;
    let mut found = AGENTS;
    for perceived in &mut found {
        let logged = trained_episodes(*perceived, length_at(position), episodes, &mut random)?;
        *perceived = perceives(&logged, &monitor.silent())?;
    }
    // It then trains policies of its own in A2's identified space, to see which putter suits that.
    let identified = best(curve(found[1], &mut random)?.into_iter());
    let curves = [
        curve(AGENTS[0], &mut random)?,
        curve(AGENTS[1], &mut random)?,
    ];
    let [a1_sees_friction, a2_sees_friction] = found.map(|[_, friction]| friction);
    Ok(PutterOutcome {
        curves,
        told_apart: a1_sees_friction && !a2_sees_friction,
        random: position,
        identified,
    })
}

pub fn minigolf(episodes: usize, runs: &Runs) -> Result<Study> {
    let outcomes = runs.over(&[()], |(), random| {
        choose_putter(episodes, runs.monitor, random)
    })?;
    let outcomes = &outcomes[0];

    let curves = [0, 1].map(|agent| {
        (0..LENGTHS.count())
            .map(|position| Estimate::of(outcomes, |run| run.curves[agent][position]))
            .collect::<Vec<_>>()
    });
    let mut by_length = Table::new([">putter", ">A1's return", ">A2's return"]);
    let mut plot = Plot::new("putter length", "return");
    let mut points = Vec::new();
    for (length, (first, second)) in LENGTHS.zip(curves[0].iter().zip(&curves[1])) {
        by_length.row([
            length.to_string(),
            format!("{first:.2}"),
            format!("{second:.2}"),
        ]);
        plot.add("A1: distance and friction", length as f64, *first);
        plot.add("A2: distance only", length as f64, *second);
        points.push(json!({
            "omega": length,
            "a1": first.mean,
            "a2": second.mean,
            "a1_margin": first.margin,
            "a2_margin": second.margin,
        }));
    }
    let favourites = [0, 1].map(|agent| best(curves[agent].iter().map(|earned| earned.mean)));
    type Choice<'a> = &'a dyn Fn(&PutterOutcome) -> usize;
    let choices: [(&str, Choice); 4] = [
        ("random", &|run| run.random),
        ("best_for_a1", &|_| favourites[0]),
        ("identified", &|run| run.identified),
        ("best_for_a2", &|_| favourites[1]),
    ];
    let mut by_choice = Table::new(["choice of putter", ">mean length", ">A2's return"]);
    let mut returns = Map::new();
    for (name, choice) in choices {
        let earned = Estimate::of(outcomes, |run| run.curves[1][choice(run)]);
        let length = Estimate::of(outcomes, |run| length_at(choice(run))).mean;
        by_choice.row([name.into(), format!("{length:.1}"), format!("{earned:.2}")]);
        returns.insert(name.into(), json!(earned.mean));
    }
    let accuracy = Estimate::of(outcomes, |run| f64::from(run.told_apart)).mean;
    Ok(Study {
        text: format!(
            "{by_length}\n{by_choice}\nThe agents were told apart in {:.0}% of the runs.\n",
            100.0 * accuracy
        ),
        json: json!({"returns": returns, "accuracy": accuracy, "curves": points}),
        plots: vec![plot],
    })
}
