//! Turns a log with a row for each alternative into one with a row for each decision.
//!
//! The values stay where they are, unless the rows of a decision lie apart.

use std::collections::HashMap;

use std::sync::Arc;

use bytesize::ByteSize;
use rand::seq::SliceRandom;

use super::choice_set::{ChoiceSet, MAX_ACTIONS};
use super::decision_index::{DecisionIndex, NO_SLOT, View, columns_where};
use super::definition::{Feature, Input, Log, Sources, Timing, width_of};
use super::inputs::Chosen;
use super::long_table::Groups;
use super::marks::check_id;
use super::read::gather;
use super::recipe::link_of;
use super::scans::differing_columns;
use crate::base::error::refuse;
use crate::base::random::stream;
use crate::base::words::count;
use crate::data::formats::array::{Kind, read_all};
use crate::data::formats::memory::held;
use crate::data::formats::picked::picked;
use crate::{Monitor, Result};

/// The columns that say how the rows make decisions.
pub struct Keys {
    pub decision: Chosen,
    /// Its values are read as levels.
    pub alternative: Option<Chosen>,
    /// It is empty if every row was on offer.
    pub mask: Vec<Input>,
}

impl Log {
    /// Makes each decision one row. Returns the features that differ among a decision's
    /// alternatives, and leaves the others as the state.
    pub(super) fn gather_decisions(
        &mut self,
        keys: &Keys,
        monitor: &Monitor,
    ) -> Result<Vec<Feature>> {
        let Some(flags) = self.flags(self.rows)? else {
            refuse!(
                Input,
                "with [--decision], the action must be one column that flags the chosen row: 1 and 0, or yes and no"
            );
        };
        let groups = self.grouped(&keys.decision, &flags)?;
        let decision_index = Arc::new(self.indexed(keys, &groups, &flags)?);
        let stored = |&place: &usize| groups.order.get(place).copied().unwrap_or(place);
        let chosen_rows = Arc::new(decision_index.chosen.iter().map(stored).collect());
        let features = self.in_order(&self.feature_inputs, &groups.order)?;
        let weights = self.in_order(&self.weight_inputs, &groups.order)?;
        let differs = match keys.alternative {
            Some(_) => differing_columns(
                &decision_index.view(View::Chosen, features.clone()),
                monitor,
            )?,
            None => vec![true; self.features.len()],
        };
        let action_of = |(decision, &row): (usize, &usize)| {
            let has_gap = groups.rows_of(decision).any(|other| flags[other].is_nan());
            if has_gap {
                f64::NAN
            } else {
                f64::from(decision_index.slots[row])
            }
        };
        let actions: Vec<f64> = decision_index
            .chosen
            .iter()
            .enumerate()
            .map(action_of)
            .collect();
        let offered = decision_index
            .slots
            .iter()
            .filter(|&&slot| slot != NO_SLOT)
            .count();
        let is_masked = offered < groups.len() * decision_index.actions;
        self.set_inputs([
            decision_index.view(
                View::Chosen,
                columns_where(&features, |column| !differs[column]),
            ),
            vec![Input::whole(held(actions, 1, Kind::Integer))],
            decision_index.view(View::Chosen, weights),
            if is_masked {
                decision_index.view(View::Offered, Vec::new())
            } else {
                Vec::new()
            },
            decision_index.view(
                View::PerAction,
                columns_where(&features, |column| differs[column]),
            ),
            Vec::new(),
        ]);
        // Each decision takes the episode and the agent of its chosen row.
        self.agents = self.agents.as_ref().map(|ids| picked(ids, &chosen_rows));
        self.follow(Sources::of(chosen_rows));
        self.actions[0].levels = keys
            .alternative
            .as_ref()
            .and_then(|alternative| alternative.described[0].levels.clone());
        let mut differs = differs.into_iter();
        let mut per_action: Vec<Feature> = self
            .features
            .extract_if(.., |_| differs.next() == Some(true))
            .collect();
        per_action
            .iter_mut()
            .for_each(|feature| feature.timing = Timing::PerAction);
        self.choice_set = Some(Arc::new(ChoiceSet {
            actions: (0..decision_index.actions)
                .map(|slot| slot as f64)
                .collect(),
            are_named: keys.alternative.is_some(),
            mask: is_masked.then(|| "the table".into()),
            features: per_action.len(),
            order: Vec::new(),
            is_inverted: false,
            never_apply: Vec::new(),
        }));
        Ok(per_action)
    }

    /// Groups the rows by decision. Ids may count afresh for each respondent or file, and rows may
    /// be sorted by anything.
    fn grouped(&self, decision: &Chosen, flags: &[f64]) -> Result<Groups> {
        let name = &decision.described[0].name;
        let ids = gather(&decision.inputs, 0..self.rows)?;
        if let Some(row) = ids.iter().position(|id| id.is_nan()) {
            refuse!(
                Input,
                "{name} is missing in {}, so that row belongs to no decision",
                self.place(row)
            );
        }
        ids.iter().try_for_each(|&id| check_id(name, id))?;
        let id = |row: usize| (ids[row] + 0.0).to_bits();
        let runs = Groups::of_runs(self.rows, id);
        if runs.first_fault(flags).is_none() {
            return Ok(runs);
        }
        let groups = Groups::of_keys(self.rows, id);
        let Some((faulty, chosen)) = groups.first_fault(flags) else {
            return Ok(groups);
        };
        let agents = self
            .agents
            .as_deref()
            .map(read_all)
            .transpose()?
            .unwrap_or_default();
        let respondent = |row: usize| {
            let episode = self
                .stretches(row..row + 1)
                .next()
                .map(|(_, episode)| episode);
            (episode, agents.get(row).map(|id| id.to_bits()))
        };
        let by_respondent = Groups::of_keys(self.rows, |row| (id(row), respondent(row)));
        if by_respondent.first_fault(flags).is_none() {
            return Ok(by_respondent);
        }
        let row = groups.rows_of(faulty).next().unwrap_or(0);
        let remedy = match chosen {
            0 => "If nothing was chosen, add a row for that alternative".into(),
            _ => message!(
                "If its values count afresh for each respondent, name those with [--episodes]"
            ),
        };
        refuse!(
            Input,
            "{name} {}, first in {}, has {}, and a decision needs exactly one. {remedy}",
            decision.described[0].show(ids[row]),
            self.place(row),
            count(chosen, "chosen row")
        )
    }

    fn indexed(&self, keys: &Keys, groups: &Groups, flags: &[f64]) -> Result<DecisionIndex> {
        let offered = gather(&keys.mask, 0..self.rows)?;
        let names = keys
            .alternative
            .as_ref()
            .map(|alternative| gather(&alternative.inputs, 0..self.rows))
            .transpose()?;
        let levels = keys
            .alternative
            .as_ref()
            .and_then(|alternative| alternative.described[0].levels.as_ref());
        let longest = groups.starts.windows(2).map(|pair| pair[1] - pair[0]).max();
        let actions = levels.map(Vec::len).or(longest).unwrap_or(0);
        if !(2..=MAX_ACTIONS).contains(&actions) {
            refuse!(
                Input,
                "decisions must be among 2 to {MAX_ACTIONS} alternatives, and these are among {actions}"
            );
        }
        let mut decision_index = DecisionIndex {
            starts: groups.starts.clone(),
            slots: Vec::with_capacity(self.rows),
            chosen: Vec::new(),
            actions,
        };
        let mut random = stream(0, &[]);
        let mut holders = HashMap::new();
        for decision in 0..groups.len() {
            let first = decision_index.slots.len();
            let rows = groups.rows_of(decision);
            match &names {
                Some(names) => {
                    holders.clear();
                    for row in rows.clone() {
                        if names[row].is_nan() || holders.insert(names[row] as u16, row).is_some() {
                            refuse!(
                                Input,
                                "the alternative in {} has no name, or one that its decision already has",
                                self.place(row)
                            );
                        }
                        decision_index.slots.push(names[row] as u16);
                    }
                }
                None => {
                    // Many tables list the chosen row first, and no policy may learn that.
                    decision_index.slots.extend(0..rows.clone().count() as u16);
                    decision_index.slots[first..].shuffle(&mut random);
                }
            }
            for (slot, row) in decision_index.slots[first..].iter_mut().zip(rows.clone()) {
                match offered.get(row).copied().unwrap_or(1.0) {
                    1.0 => {}
                    0.0 if flags[row] != 1.0 => *slot = NO_SLOT,
                    0.0 => refuse!(
                        Input,
                        "the alternative in {} was chosen, but its mask says that it was not on offer",
                        self.place(row)
                    ),
                    other => refuse!(
                        Input,
                        "the mask holds {other} in {}, and must be 1 or 0",
                        self.place(row)
                    ),
                }
            }
            decision_index
                .chosen
                .push(first + rows.clone().position(|row| flags[row] == 1.0).unwrap_or(0));
        }
        Ok(decision_index)
    }

    fn in_order(&self, inputs: &[Input], order: &[usize]) -> Result<Vec<Input>> {
        let width = width_of(inputs);
        if order.is_empty() || width == 0 {
            return Ok(inputs.to_vec());
        }
        let bytes = 2 * self.rows * width * size_of::<f64>();
        if link_of(&inputs[0].array).is_some() {
            refuse!(
                Limit,
                "the rows of a decision lie apart, and workers cannot bring them together. Sort the table by its decisions"
            );
        }
        if bytes > self.options.budget() {
            refuse!(
                Limit,
                "the rows of a decision lie apart, and it takes {} to bring them together. Sort the \
                 table by its decisions, or raise [--memory]",
                ByteSize(bytes as u64)
            );
        }
        let values = gather(inputs, 0..self.rows)?;
        let sorted: Vec<f64> = order
            .iter()
            .flat_map(|row| &values[row * width..][..width])
            .copied()
            .collect();
        Ok(vec![Input::whole(held(sorted, width, Kind::Real))])
    }
}
