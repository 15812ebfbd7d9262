//! Warnings about how the log was read. They need no fit, so `psi inspect` gives them too.

use crate::Log;
use crate::base::words::list;
use crate::data::{Caution, WholeNumbers};
use crate::report::warning::Warning;

pub fn cautions(log: &Log) -> impl Iterator<Item = Warning> {
    log.cautions.iter().map(|caution| {
        match caution {
        Caution::RecordedLate(group) => Warning::new(
            "alignment",
            message!(
                "{} records {group} after the action, which makes unused features look used. Add \
                 [--shift 1] to pair each action with the row before. If this copy was regenerated \
                 and is aligned, say so with [--shift 0].",
                log.layout
            ),
        ),
        Caution::OpensWithZeros => Warning::new(
            "alignment",
            message!("Each episode's first action is zero. If that is a dummy, as in ExORL, every action is \
             stored one row late: add [--shift 1]. If it is real, say so with [--shift 0]."),
        ),
        Caution::Alike([one, other]) => Warning::new(
            "repeated_rows",
            format!(
                "{one} and {other} have the same length and the same first rows. If one is a copy, \
                 leave it out: rows that count twice make unused features look used."
            ),
        ),
        Caution::UnusedMask(name) => Warning::new(
            "unused_mask",
            format!(
                "{name} does not have one column for each action, and was not read as a mask. If some \
                 actions were not on offer, whatever decides that will look used."
            ),
        ),
        Caution::LagsWithoutEpisodes => Warning::new(
            "alignment",
            message!("No episodes are marked, so the lags run through the whole log as one. If it holds \
             several, name their marks with [--episodes]."),
        ),
        Caution::SeveralDiscreteActions(choices) => Warning::new(
            "separate_choices",
            format!(
                "The action is {choices} discrete actions with many combinations, so the indicators of \
                 their values were fitted as continuous actions. The effects are those on the indicators."
            ),
        ),
        Caution::Encoded(names) => Warning::new(
            "encoded",
            format!(
                "Every other claim rests on your encoder keeping all that the agent sees in {}. If it loses \
                 something, a feature that tracks what was lost will look used. Only the policy's own encoder is safe.",
                list(names)
            ),
        ),
        Caution::SharedAxis(name) => Warning::new(
            "shared_axis",
            format!(
                "{name} and the action share a second axis, and each row was read as one wide \
                 step. If that axis counts environments or steps, give the action a third one."
            ),
        ),
    }
    })
}

pub fn read_against_type(log: &Log) -> Option<Warning> {
    let name = &log.actions[0].name;
    Some(match log.whole_numbers? {
        WholeNumbers::RealsAsDiscrete => Warning::new(
            "read_as_choices",
            message!(
                "{name} holds only a few whole numbers, saved as reals, and was read as discrete. If it is \
                 continuous, use [--policy gaussian]."
            ),
        ),
        WholeNumbers::IntegersAsContinuous => Warning::new(
            "read_as_amounts",
            message!(
                "{name} holds many ordered whole numbers, and was read as continuous. If they are only \
                 labels, use [--policy boltzmann]."
            ),
        ),
        WholeNumbers::OrderedChoices => return None,
    })
}
