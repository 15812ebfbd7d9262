//! Builds a report from the findings of an audit.

use std::f64::consts::LN_10;

use super::audit::{Audit, Map, Swapped, Tile, percent};
use super::command::{command_for, quoted};
use super::gate::{Forbidden, Gate, HIDING_SHARE, Ruling, closest_trackers};
use super::groups;
use super::log_summary::LogSummary;
use super::result::{BackendUsed, Report, SCHEMA, UnitResult, Verdict, Weights};
use super::warning::Warning;
use crate::ReadOptions;
use crate::audit::{Findings, HeatMap, Outcome};
use crate::base::words::{count, names, nats};
use crate::families::Description;
use crate::inference::TestDescription;
use crate::options::AuditSettings;

const TEST: &str = "swap";

impl Report {
    pub(crate) fn of_audit(
        found: Findings,
        settings: &AuditSettings,
        reading: &ReadOptions,
    ) -> Self {
        let Findings {
            setup,
            units,
            outcomes,
            remainder,
            ..
        } = &found;
        let audit = audit(&found);
        let mut used = units.none();
        used.extend((0..units.len()).filter(|&unit| outcomes[unit].is_used));
        let forbidden = |&unit: &usize| {
            let (ruling, reason) = rule(&found, unit, settings.min_effect, audit.effect_unit());
            Forbidden {
                name: units.names[unit].clone(),
                tracked_by: trackers(&found, unit),
                steps_needed: None,
                ruling,
                reason,
            }
        };
        let start = format!(
            "audit {}",
            quoted(setup.policy_path.as_deref().unwrap_or("POLICY.onnx"))
        );
        Self {
            schema: SCHEMA,
            rows: setup.steps(),
            episodes: setup.has_episodes.then_some(setup.lengths.len()),
            policy: "asked".into(),
            families: Vec::new(),
            rule: "simplified".into(),
            test: TEST.into(),
            backend: BackendUsed {
                kind: if setup.device == "cpu" { "cpu" } else { "gpu" },
                device: setup.device.clone(),
            },
            log_likelihood: f64::NAN,
            units: (0..units.len())
                .map(|unit| unit_result(&found, unit))
                .collect(),
            identified: vec![units.names_of(&used)],
            sufficient: remainder.sufficient,
            one_of: remainder
                .one_of
                .iter()
                .map(|group| units.names_of(group))
                .collect(),
            groups: groups::tree(remainder, units),
            close_groups: Vec::new(),
            actions: Vec::new(),
            sample: None,
            history: None,
            memory: None,
            checks: Vec::new(),
            gate: Gate::of(
                found.forbidden.iter().map(forbidden).collect(),
                settings.min_effect,
            ),
            complete: !found.is_spent,
            doubtful: false,
            subsets_fitted: 0,
            warnings: warnings(&found),
            significance: settings.significance,
            design_effect: None,
            reference_action: None,
            posterior: None,
            weights: Weights::default(),
            log: LogSummary {
                paths: setup.paths.clone(),
                layout: setup.layout,
                features: setup.features().map(|(_, label)| label.clone()).collect(),
                actions: Vec::new(),
                left_out: setup.left_out.clone(),
                has_decisions: false,
                beside: Vec::new(),
            },
            command: command_for(&start, &setup.paths, reading, settings),
            audit: Some(audit),
            doubts: Vec::new(),
            panel_margin: 0.0,
            inflation: 1.0,
            family: Description::default(),
            method: TestDescription {
                name: TEST,
                phrase: "swaps",
                symbol: "ln e",
                has_df: false,
                clusters: None,
                flipped: Vec::new(),
                caveats: Vec::new(),
            },
            settings: settings.shared(),
            subsets: Vec::new(),
            answer_masks: vec![used],
            space: None,
            responses: None,
        }
    }
}

fn audit(found: &Findings) -> Audit {
    let tile = |(region, outcome): &(_, Outcome)| Tile {
        region: *region,
        used: outcome.is_used,
        effect: outcome.effect.estimate,
        effect_low: outcome.effect.low,
        effect_high: outcome.effect.high,
    };
    let maps = found.maps.iter().map(
        |HeatMap {
             unit,
             frame,
             regions,
         }| Map {
            unit: found.units.names[*unit].clone(),
            regions: regions.iter().map(tile).collect(),
            frame: frame.clone(),
        },
    );
    Audit {
        subject: found.setup.policy.clone(),
        returns: found.returns,
        samples: found.is_random,
        has_memory: found.setup.has_memory,
        calls: found.calls,
        batch_size: found.batch,
        maps: maps.collect(),
    }
}

fn unit_result(found: &Findings, unit: usize) -> UnitResult {
    let outcome = &found.outcomes[unit];
    UnitResult {
        name: found.units.names[unit].clone(),
        statistic: outcome.ln_p.abs(),
        df: None,
        p_value: outcome.ln_p.exp(),
        log10_p: outcome.ln_p / LN_10 + 0.0,
        effect: outcome.effect.estimate,
        effect_low: outcome.effect.low,
        effect_high: outcome.effect.high,
        verdict: match outcome {
            Outcome { is_used: true, .. } => Verdict::Used,
            Outcome {
                is_constant: true, ..
            } => Verdict::Constant,
            _ => Verdict::NoEvidence,
        },
        change: outcome.change,
        change_by_action: Vec::new(),
        share: None,
        within_misfit: false,
        steps_needed: None,
        reason: None,
        test: TEST.into(),
        level: outcome.ln_level.exp(),
        inclusion: None,
        swapped: Some(Swapped {
            swaps: outcome.swaps,
            read: outcome.is_read,
            share_high: outcome.share_high,
            along_episode: found.setup.has_episodes.then_some(outcome.by_phase),
        }),
    }
}

fn rule(found: &Findings, unit: usize, least: f64, effect_unit: &str) -> (Ruling, String) {
    let outcome = &found.outcomes[unit];
    let high = nats(outcome.effect.high);
    let unsure = |reason: &str| (Ruling::CannotTell, reason.to_owned());
    // If the policy takes a majority of three copies, any two form a group, which may lack this unit.
    let is_close = |other: usize| other == unit || r_squared(found, unit, other) > HIDING_SHARE;
    let mut groups = found.remainder.one_of.iter();
    let mut together = found.forbidden_together.iter();
    let together =
        together.find(|(members, joint)| members.contains(&unit) && joint.effect.high >= least);
    match groups.find(|group| group.ones().any(is_close)) {
        _ if outcome.is_used => (
            Ruling::Used,
            format!("its effect is above {least} {effect_unit}"),
        ),
        Some(group) => (
            match group.contains(unit)
                && group.ones().all(|member| found.forbidden.contains(&member))
            {
                true => Ruling::Used,
                false => Ruling::CannotTell,
            },
            format!(
                "the policy reads at least one of {}",
                names(found.units.names_of(group))
            ),
        ),
        None if outcome.is_constant => unsure("it never varies in a way that could show"),
        None if found.is_constant => unsure("the policy gave every state the same action"),
        None if outcome.effect.high >= least && found.is_spent => unsure("the calls ran out"),
        None if outcome.effect.high >= least => {
            unsure(&format!("its effect may be up to {high} {effect_unit}"))
        }
        None if outcome.equivalent_shift > least => {
            unsure("it changes how widely the actions scatter")
        }
        // The ruling on a used member already fails the gate.
        None if let Some((members, joint)) = together.filter(|(members, _)| {
            members
                .iter()
                .all(|&member| !found.outcomes[member].is_used)
        }) =>
        {
            let names = names(members.iter().map(|&member| &found.units.names[member]));
            match joint.is_used {
                true => (
                    Ruling::Used,
                    format!("the joint effect of {names} is above {least} {effect_unit}"),
                ),
                false => unsure(&format!(
                    "the joint effect of {names} may be up to {} {effect_unit}",
                    nats(joint.effect.high)
                )),
            }
        }
        None if found.remainder.sufficient.is_none() => unsure("the calls ran out"),
        None => {
            let swaps = count(outcome.swaps, "random swap");
            let unchanged = outcome.share_high.map(|share| {
                format!(
                    "{swaps} changed no action, so it matters in under {} of states and ",
                    percent(share)
                )
            });
            (
                Ruling::Absent,
                format!(
                    "{}its effect is at most {high} {effect_unit}, below {least}",
                    unchanged.unwrap_or_default()
                ),
            )
        }
    }
}

/// Gives the largest squared correlation between two units' features, less what chance would give.
fn r_squared(found: &Findings, one: usize, other: usize) -> f64 {
    let units = &found.units;
    let by_chance = 2.0 * (units.len() as f64).ln() / found.batch.min(found.setup.steps()) as f64;
    let pairs = units
        .terms_of(one)
        .iter()
        .flat_map(|&i| units.terms_of(other).iter().map(move |&j| (i, j)));
    pairs
        .filter_map(|at| found.correlation.get(at))
        .fold(0.0, |most, correlation| correlation.powi(2).max(most))
        - by_chance
}

fn trackers(found: &Findings, forbidden: usize) -> Vec<String> {
    let used =
        (0..found.units.len()).filter(|&unit| unit != forbidden && found.outcomes[unit].is_used);
    let shares = used.map(|unit| (&found.units.names[unit], r_squared(found, forbidden, unit)));
    closest_trackers(shares)
}

fn warnings(found: &Findings) -> Vec<Warning> {
    let untried = found
        .outcomes
        .iter()
        .filter(|outcome| outcome.swaps == 0 && !outcome.is_constant)
        .count();
    let untried =
        (untried > 0).then(|| format!(", and {} were never swapped", count(untried, "unit")));
    let all = [
        ("out_of_calls", found.is_spent.then(|| {
            message!("The calls ran out before every verdict was settled{}. The claims hold. Raise [--max-calls] for the rest.", untried.unwrap_or_default())
        })),
        ("turned_random", found.turned_random.map(|call| {
            message!(
                "The policy seemed deterministic, but by call {call} it had answered one state in two ways. It was audited as a \
                 random one. If it should not be, look for batch statistics, or for memory without a reset method."
            )
        })),
        ("constant_action", found.is_constant.then(|| {
            "The policy gave every logged state the same action. Check that the log is scaled and ordered as the policy expects.".into()
        })),
        ("no_episodes", (found.setup.has_memory && !found.setup.has_episodes).then(|| {
            message!("The policy has memory, and no episodes are marked, so it was reset every few hundred steps. Name their marks with [--episodes].")
        })),
    ];
    all.into_iter()
        .filter_map(|(code, message)| Some(Warning::new(code, message?)))
        .collect()
}
