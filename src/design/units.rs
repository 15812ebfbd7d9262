//! The units that are tested. Each is a set of weights that are zeroed together.

use std::collections::{BTreeSet, HashMap};

use fixedbitset::FixedBitSet;

use super::terms::Terms;
use crate::base::error::refuse;
use crate::base::words::{list, suggest};
use crate::data::{Feature, Timing, matching, rejoined};
use crate::{Result, Unit};

/// The units that are free. The weights of all others are zero.
pub type Subset = FixedBitSet;

pub struct UnitRequest<'a> {
    pub kind: Unit,
    /// Features that are tested together, under a name.
    pub groups: &'a [(String, Vec<String>)],
    /// Features that are fitted and not tested.
    pub kept: &'a [String],
    /// If not, any lags only model the agent's memory, and its earlier actions are not tested.
    pub tests_lags: bool,
}

/// An action, or a dimension of one.
pub struct Output {
    pub name: String,
    /// Its row of weights. A dimension that never varies has none.
    pub row: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct Units {
    pub names: Vec<String>,
    /// Only a log whose lags are tested has spans. They are numbered after the units, and only a
    /// longer [`Subset`] can leave them out.
    pub spans: Vec<Span>,
    /// The weights of each unit, and then of each span.
    held: Vec<HeldWeights>,
    /// Each unit's features. Empty for units of actions or parameters.
    members: Vec<BTreeSet<usize>>,
    terms: usize,
    /// It is 1 if every unit treats all outputs alike.
    distinct_outputs: usize,
}

/// All that the policy reads from some number of steps ago, or more.
#[derive(Debug, Clone, Copy)]
pub struct Span {
    /// Whether it holds earlier actions, and not earlier states.
    pub of_actions: bool,
    pub steps: usize,
}

impl Span {
    fn holds(self, feature: &Feature) -> bool {
        match (feature.timing, self.of_actions) {
            (Timing::State(steps), false) | (Timing::Action(steps), true) => steps >= self.steps,
            _ => false,
        }
    }

    /// Lists the spans of states and then those of actions, each with the deepest first.
    fn all(features: &[Feature]) -> Vec<Self> {
        let depth = |of_actions: bool| {
            let is_held = |&steps: &usize| {
                features
                    .iter()
                    .any(|feature| Self { of_actions, steps }.holds(feature))
            };
            (1..).take_while(is_held).count()
        };
        let of_kind = |of_actions| {
            (1..=depth(of_actions))
                .rev()
                .map(move |steps| Self { of_actions, steps })
        };
        [false, true].into_iter().flat_map(of_kind).collect()
    }
}

/// The weights from some terms to one output, or to all.
#[derive(Debug, Clone)]
struct HeldWeights {
    terms: Vec<usize>,
    output: Option<usize>,
}

impl HeldWeights {
    fn feeding(output: &Output, terms: &[usize]) -> Self {
        Self {
            terms: if output.row.is_some() {
                terms.to_vec()
            } else {
                Vec::new()
            },
            output: output.row,
        }
    }
}

impl Units {
    pub fn new(
        features: &[Feature],
        terms: &Terms,
        outputs: &[Output],
        request: &UnitRequest,
    ) -> Result<Self> {
        let mut kept = named(features, "--keep", request.kept)?;
        let is_memory = |&feature: &usize| matches!(features[feature].timing, Timing::Action(_));
        kept.extend(
            (0..features.len()).filter(|feature| !request.tests_lags && is_memory(feature)),
        );
        let is_tested = |&term: &usize| terms.reads(term).any(|feature| !kept.contains(&feature));
        let tested: Vec<usize> = (0..terms.len()).filter(is_tested).collect();
        let mut units: Vec<(String, HeldWeights)> = Vec::new();
        let mut all_members = Vec::new();
        let (of_state, shared) =
            tested.split_at(tested.partition_point(|&term| term < terms.shared().start));
        match request.kind {
            Unit::Action => {
                if of_state.is_empty() && !shared.is_empty() {
                    refuse!(
                        Usage,
                        "per-action features share their weights among all actions, so [--unit action] has \
                         nothing to test"
                    );
                }
                for output in outputs {
                    units.push((output.name.clone(), HeldWeights::feeding(output, of_state)));
                }
            }
            Unit::Parameter => {
                for &term in of_state {
                    for output in outputs {
                        let name = format!("{} -> {}", terms.name(term), output.name);
                        units.push((name, HeldWeights::feeding(output, &[term])));
                    }
                }
                for &term in shared {
                    units.push((
                        terms.name(term).into(),
                        HeldWeights {
                            terms: vec![term],
                            output: None,
                        },
                    ));
                }
            }
            Unit::Feature | Unit::Sensor => {
                for (name, members) in feature_sets(features, &kept, request)? {
                    let reads_one =
                        |&term: &usize| terms.reads(term).any(|read| members.contains(&read));
                    let terms = tested.iter().copied().filter(reads_one).collect();
                    all_members.push(members);
                    units.push((
                        name,
                        HeldWeights {
                            terms,
                            output: None,
                        },
                    ));
                }
            }
        }
        if tested.is_empty() {
            refuse!(
                Usage,
                "[--keep] names every feature, which leaves nothing to test"
            );
        }
        let (names, mut held): (Vec<String>, Vec<HeldWeights>) = units.into_iter().unzip();
        let spans = Span::all(if request.tests_lags { features } else { &[] });
        held.extend(spans.iter().map(|span| {
            let reads_one =
                |&term: &usize| terms.reads(term).any(|read| span.holds(&features[read]));
            HeldWeights {
                terms: (0..terms.len()).filter(reads_one).collect(),
                output: None,
            }
        }));
        let last_output = held.iter().filter_map(|weights| weights.output).max();
        Ok(Self {
            names,
            spans,
            held,
            members: all_members,
            terms: terms.len(),
            distinct_outputs: last_output.map_or(1, |last| last + 1),
        })
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn none(&self) -> Subset {
        Subset::with_capacity(self.len())
    }

    pub fn all(&self) -> Subset {
        let mut all = self.none();
        all.insert_range(..);
        all
    }

    pub fn all_but(&self, unit: usize) -> Subset {
        let mut others = self.all();
        others.remove(unit);
        others
    }

    /// The number of units and spans together.
    pub fn len_with_spans(&self) -> usize {
        self.held.len()
    }

    /// Leaves `spans` out of `kept`. They are numbered from the first span.
    pub fn without_spans(&self, kept: &Subset, spans: impl IntoIterator<Item = usize>) -> Subset {
        let mut subset = kept.clone();
        subset.grow(self.len_with_spans());
        subset.insert_range(self.len()..);
        spans
            .into_iter()
            .for_each(|span| subset.remove(self.len() + span));
        subset
    }

    /// The name of a unit or of a span.
    pub fn name(&self, unit: usize) -> String {
        match unit.checked_sub(self.len()).map(|span| self.spans[span]) {
            None => self.names[unit].clone(),
            Some(Span {
                of_actions: true, ..
            }) => "an earlier action".into(),
            Some(_) => "an earlier state".into(),
        }
    }

    /// For each name that stands for several units, such as an array's, gives those units.
    pub fn named_together(&self, features: &[Feature], typed: &[String]) -> Vec<Vec<usize>> {
        let each = typed
            .chunks(1)
            .filter_map(|name| self.named(features, "", name).ok());
        each.filter(|units| units.len() > 1).collect()
    }

    /// The units that some names stand for. A name may be a unit's, or that of its features' array.
    pub fn named(
        &self,
        features: &[Feature],
        option: &str,
        typed: &[String],
    ) -> Result<Vec<usize>> {
        let sensors: HashMap<&str, &str> = features
            .iter()
            .map(|feature| (feature.unit.as_str(), feature.sensor.as_str()))
            .collect();
        let names_of = |name| {
            [Some(name), sensors.get(name).copied()]
                .into_iter()
                .flatten()
                .collect()
        };
        let names: Vec<Vec<&str>> = self
            .names
            .iter()
            .map(String::as_str)
            .map(names_of)
            .collect();
        let mut units = BTreeSet::new();
        for name in rejoined(typed, names.iter().flatten().copied()) {
            let name = [name];
            let found = find(&names, option, &name);
            let wanted = named(features, option, &name).unwrap_or_default();
            if self.members.is_empty() || self.names.contains(&name[0]) || wanted.is_empty() {
                units.extend(found?);
                continue;
            }
            // A group counts if the name covers all of it. No feature may be passed over in silence.
            let groups = (0..self.len()).filter(|&unit| self.members[unit].is_subset(&wanted));
            let found = Vec::from_iter(found.into_iter().flatten().chain(groups));
            let is_untested = |feature: &&usize| {
                let is_held = found
                    .iter()
                    .any(|&unit| self.members[unit].contains(feature));
                !is_held && !matches!(features[**feature].timing, Timing::Action(_))
            };
            if let Some(&feature) = wanted.iter().find(is_untested) {
                refuse!(
                    Usage,
                    "[{option}] covers {}, and that feature is not tested by itself. The units are {}",
                    features[feature].name,
                    list(&self.names)
                );
            }
            units.extend(found);
        }
        Ok(units.into_iter().collect())
    }

    pub fn names_of(&self, subset: &Subset) -> Vec<String> {
        subset.ones().map(|unit| self.names[unit].clone()).collect()
    }

    pub fn terms_of(&self, unit: usize) -> &[usize] {
        &self.held[unit].terms
    }

    pub fn treat_outputs_alike(&self) -> bool {
        self.distinct_outputs == 1
    }

    /// The list of [`Self::zeroed`] that a unit adds to.
    pub fn list_of(&self, unit: usize) -> usize {
        self.held[unit].output.unwrap_or(0)
    }

    /// The terms whose weights are zero: one list for all outputs, or a list for each.
    /// A weight is zero when any unit that holds it is left out.
    pub fn zeroed(&self, subset: &Subset) -> Vec<Vec<usize>> {
        let mut lists = vec![FixedBitSet::with_capacity(self.terms); self.distinct_outputs];
        for unit in subset.zeroes() {
            let fed = self.held[unit]
                .output
                .map_or(0..lists.len(), |output| output..output + 1);
            for list in &mut lists[fed] {
                list.extend(self.terms_of(unit).iter().copied());
            }
        }
        lists.iter().map(|list| list.ones().collect()).collect()
    }

    /// For each unit, whether it shares a weight with another.
    pub fn overlapping(&self) -> Vec<bool> {
        let weights_of = |unit: usize| {
            let first = self.list_of(unit) * self.terms;
            self.terms_of(unit).iter().map(move |term| first + term)
        };
        let mut holders = vec![0; self.terms * self.distinct_outputs];
        for weight in (0..self.len()).flat_map(weights_of) {
            holders[weight] += 1;
        }
        let shares = |unit: usize| weights_of(unit).any(|weight| holders[weight] > 1);
        (0..self.len()).map(shares).collect()
    }
}

fn named(features: &[Feature], option: &str, typed: &[String]) -> Result<BTreeSet<usize>> {
    let names: Vec<Vec<&str>> = features
        .iter()
        .map(|feature| vec![feature.name.as_str(), &feature.unit, &feature.sensor])
        .collect();
    find(&names, option, typed)
}

/// The items that the `typed` names match. Each item answers to several `names`, and hints show its
/// first.
fn find(names: &[Vec<&str>], option: &str, typed: &[String]) -> Result<BTreeSet<usize>> {
    let mut found = BTreeSet::new();
    for name in &rejoined(typed, names.iter().flatten().copied()) {
        let matches = matching(name, names);
        if matches.is_empty() {
            let known: Vec<&str> = names.iter().map(|names| names[0]).collect();
            let hint = suggest(name, &known);
            refuse!(Usage, "[{option} {name}]: no feature has that name. {hint}");
        }
        found.extend(matches);
    }
    Ok(found)
}

/// The groups, and each remaining feature or sensor, in the log's order.
fn feature_sets(
    features: &[Feature],
    kept: &BTreeSet<usize>,
    request: &UnitRequest,
) -> Result<Vec<(String, BTreeSet<usize>)>> {
    let mut sets = Vec::new();
    for (name, typed) in request.groups {
        let members = named(features, "--group", typed)?;
        if let Some(&both) = members.intersection(kept).next() {
            refuse!(
                Usage,
                "{} is both in [--keep] and in the group {name}",
                features[both].name
            );
        }
        sets.push((name.clone(), members));
    }
    let groups = sets.len();
    for (index, feature) in features.iter().enumerate() {
        let is_grouped = sets[..groups]
            .iter()
            .any(|(_, members)| members.contains(&index));
        if is_grouped || kept.contains(&index) {
            continue;
        }
        let name = if request.kind == Unit::Sensor {
            &feature.sensor
        } else {
            &feature.unit
        };
        match sets[groups..].last_mut() {
            Some((last, members)) if last == name => drop(members.insert(index)),
            _ => sets.push((name.clone(), BTreeSet::from([index]))),
        }
    }
    for (name, _) in &sets[..groups] {
        if sets.iter().filter(|(other, _)| other == name).count() > 1 {
            refuse!(
                Usage,
                "two units would be called {name}; give the group another name"
            );
        }
    }
    sets.sort_by_key(|(_, members)| members.first().copied());
    Ok(sets)
}
