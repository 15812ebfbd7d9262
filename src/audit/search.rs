//! Runs an audit as a hierarchical test: each unit, then groups of the units that showed nothing,
//! then the regions of used images.

use super::calls::Batcher;
use super::findings::{Findings, HeatMap, Outcome};
use super::rounds::SequentialTest;
use super::subject::{Region, Subject};
use super::target::Target;
use crate::base::error::refuse;
use crate::base::linalg::Matrix;
use crate::base::words::count;
use crate::data::Feature;
use crate::design::{Terms, UnitRequest, Units};
use crate::options::AuditSettings;
use crate::rules::{Dendrogram, Needed, Remainder};
use crate::{Monitor, Result};

/// Groups get this share of the significance. Single units get the rest, and the regions of a used
/// one inherit its level.
const GROUP_SHARE: f64 = 0.1;
/// More features than this get no dendrogram, and are tried only all together.
const MAX_CORRELATED: usize = 2048;

pub fn run(
    subject: &mut dyn Subject,
    settings: &AuditSettings,
    monitor: &Monitor,
) -> Result<Findings> {
    let setup = subject.setup().clone();
    if setup.steps() < 2 {
        refuse!(
            Input,
            "too few rows: nothing can be swapped among {}",
            count(setup.steps(), "row")
        );
    }
    let features = Vec::from_iter(
        setup
            .features()
            .map(|(input, label)| Feature::new(label, &input.name, None)),
    );
    let names = Vec::from_iter(features.iter().map(|feature| feature.name.clone()));
    let request = UnitRequest {
        kind: settings.unit,
        groups: &settings.group,
        kept: &settings.keep,
        tests_lags: false,
    };
    let units = Units::new(&features, &Terms::of_columns(&names), &[], &request)?;
    let forbidden = units.named(&features, "--forbid", &settings.forbid)?;
    let together = units.named_together(&features, &settings.forbid);

    monitor.begin("swapping each unit, call", None);
    let mut test = SequentialTest::new(Batcher::new(subject, settings, monitor), settings)?;
    let tests = units.len() + together.len();
    let ln_level = ((1.0 - GROUP_SHARE) * settings.significance / tests as f64).ln();
    let varies =
        |feature: &usize| setup.extremes[*feature].is_none_or(|[least, most]| least != most);
    let target = |unit: usize| Target {
        is_forbidden: forbidden.contains(&unit),
        ..Target::new(
            units
                .terms_of(unit)
                .iter()
                .copied()
                .filter(varies)
                .collect(),
            ln_level,
        )
    };
    let mut targets = Vec::from_iter((0..units.len()).map(target));
    targets.extend(together.iter().map(|members| {
        Target {
            features: members
                .iter()
                .flat_map(|&unit| target(unit).features)
                .collect(),
            ..target(members[0])
        }
    }));
    test.run_rounds(&mut targets)?;
    let joint = targets.split_off(units.len());

    monitor.begin("swapping the other units together, call", None);
    let correlation = correlation(&mut test.batcher, features.len())?;
    let remainder = groups(&mut test, &units, &targets, &correlation, settings)?;

    let mut maps = Vec::new();
    let is_image = Vec::from_iter(setup.features().map(|(input, _)| input.is_image));
    for (unit, target) in targets.iter().enumerate() {
        if let [feature] = target.features[..]
            && is_image[feature]
            && settings.regions > 1
            && target.is_used(settings.min_effect, &test.scale())
        {
            monitor.begin(
                &format!("swapping the regions of {}, call", units.names[unit]),
                None,
            );
            let regions = regions(&mut test, target, settings)?;
            let frame = test.batcher.subject.thumbnail(feature)?;
            maps.push(HeatMap {
                unit,
                frame,
                regions,
            });
        }
    }
    let scale = test.scale();
    let outcome = |target| Outcome::new(target, settings.min_effect, &scale);
    Ok(Findings {
        outcomes: targets.iter().map(outcome).collect(),
        forbidden_together: together
            .into_iter()
            .zip(joint.iter().map(outcome))
            .collect(),
        returns: test.batcher.returns,
        calls: test.batcher.calls,
        batch: test.batcher.batch,
        is_random: test.is_random,
        turned_random: test.turned_random,
        is_spent: test.is_spent,
        is_constant: test.moments.is_constant(),
        setup,
        units,
        forbidden,
        remainder,
        maps,
        correlation,
    })
}

/// Estimates the features' correlations on one batch of steps. It is empty for too many features.
fn correlation(batcher: &mut Batcher, features: usize) -> Result<Matrix> {
    if features > MAX_CORRELATED {
        return Ok(Matrix::zeros(0, 0));
    }
    let steps = Vec::from_iter((0..batcher.batch).map(|_| batcher.draw().donor));
    let mut columns =
        Matrix::from_row_slice(steps.len(), features, &batcher.subject.features(&steps)?);
    for mut column in columns.column_iter_mut() {
        column.add_scalar_mut(-column.mean());
        if column
            .try_normalize_mut(0.0)
            .is_none_or(|norm| !norm.is_finite())
        {
            column.fill(0.0);
        }
    }
    Ok(columns.transpose() * columns)
}

/// Tests groups down the dendrogram, since redundant copies, or weak inputs in noise, show only
/// together. The largest groups that hold no used unit do not overlap, so their levels add up.
fn groups(
    test: &mut SequentialTest,
    units: &Units,
    singles: &[Target],
    correlation: &Matrix,
    settings: &AuditSettings,
) -> Result<Remainder> {
    let is_open = |&unit: &usize| singles[unit].has_differed && !singles[unit].is_significant();
    let open = Vec::from_iter((0..units.len()).filter(is_open));
    let mut remainder = Remainder::default();
    let tree = (open.len() > 1 && !correlation.is_empty())
        .then(|| Dendrogram::new(units, correlation, &open));
    let members = |node: Option<usize>| {
        tree.as_ref()
            .zip(node)
            .map_or(&open[..], |(tree, node)| tree.units(node))
    };
    let mut nodes = Vec::from_iter((open.len() > 1).then(|| tree.as_ref().map(Dendrogram::root)));
    while !nodes.is_empty() {
        let target = |&node: &Option<usize>| {
            let features = members(node)
                .iter()
                .flat_map(|&unit| singles[unit].features.clone());
            let share = GROUP_SHARE * members(node).len() as f64 / open.len() as f64;
            Target::new(features.collect(), (share * settings.significance).ln())
        };
        let mut targets = Vec::from_iter(nodes.iter().map(target));
        test.run_rounds(&mut targets)?;
        let (scale, mut below) = (test.scale(), Vec::new());
        for (&node, target) in nodes
            .iter()
            .zip(&targets)
            .filter(|(_, target)| target.is_used(settings.min_effect, &scale))
        {
            let mut group = units.none();
            group.extend(members(node).iter().copied());
            remainder.one_of.retain(|earlier| !group.is_subset(earlier));
            remainder.one_of.push(group.clone());
            remainder.needed.push(Needed {
                units: group,
                effect: target.effect(&scale).estimate,
            });
            below.extend(
                tree.iter()
                    .zip(node)
                    .flat_map(|(tree, node)| tree.below(node))
                    .map(Some),
            );
        }
        nodes = below;
    }
    remainder.one_of.sort_by_key(|group| group.minimum());
    let is_sufficient = remainder.one_of.is_empty();
    remainder.sufficient =
        (!is_sufficient || !test.is_spent || open.len() < 2).then_some(is_sufficient);
    Ok(remainder)
}

/// Splits each used region into quarters, and tests each at a quarter of its level. Returns the
/// regions that tile the image.
fn regions(
    test: &mut SequentialTest,
    image: &Target,
    settings: &AuditSettings,
) -> Result<Vec<(Region, Outcome)>> {
    let mut tiles = Vec::new();
    let mut used = vec![(
        Region::WHOLE,
        Outcome::new(image, settings.min_effect, &test.scale()),
    )];
    while used
        .first()
        .is_some_and(|(region, _)| region.size * settings.regions as f64 > 1.0)
        && !test.is_spent
    {
        let target = |region: Region| Target {
            region: Some(region),
            ..Target::new(
                image.features.clone(),
                image.ln_level + 2.0 * region.size.ln(),
            )
        };
        let mut targets = Vec::from_iter(
            used.iter()
                .flat_map(|(region, _)| region.quarters())
                .map(target),
        );
        test.run_rounds(&mut targets)?;
        let scale = test.scale();
        for (whole, quarters) in std::mem::take(&mut used).into_iter().zip(targets.chunks(4)) {
            let outcomes = quarters
                .iter()
                .map(|quarter| Outcome::new(quarter, settings.min_effect, &scale));
            let (found, rest): (Vec<_>, Vec<_>) = whole
                .0
                .quarters()
                .into_iter()
                .zip(outcomes)
                .partition(|(_, outcome)| outcome.is_used);
            match found.is_empty() || rest.iter().any(|(_, outcome)| outcome.swaps == 0) {
                true => tiles.push(whole),
                false => {
                    used.extend(found);
                    tiles.extend(rest);
                }
            }
        }
    }
    tiles.extend(used);
    Ok(tiles)
}
