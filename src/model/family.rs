//! The policy families.

use crate::Result;
use crate::base::error::refuse;
use crate::base::words;
use crate::data::Log;
use crate::options::{Covariance, Policy, Settings};

/// A Newton step factorises a matrix of this size, which takes seconds here and minutes soon after.
pub const MAX_PARAMETERS: usize = 4096;

/// An estimated noise never falls below this share of the action's own standard deviation.
pub const NOISE_FLOOR: f64 = 1e-5;

/// How an action is distributed, given the policy's outputs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Family {
    /// π(a|s) ∝ exp(θₐ·φ(s)).
    Boltzmann,
    /// a ~ N(Θφ(s), Σ).
    Gaussian,
}

impl Family {
    pub fn of(log: &Log, settings: &Settings) -> Result<Self> {
        let family = match settings.policy {
            Policy::Boltzmann => Self::Boltzmann,
            Policy::Gaussian => Self::Gaussian,
            _ if log.discrete => Self::Boltzmann,
            _ => Self::Gaussian,
        };
        let continuous_only = !settings.sigma.is_empty()
            || !settings.bounds.is_empty()
            || settings.squash.is_some()
            || settings.covariance == Covariance::Full;
        let text = log.actions.iter().find(|action| action.levels.is_some());
        match (family, text) {
            (Self::Boltzmann, _) if continuous_only => refuse!(
                Usage,
                "--sigma, --covariance, --bounds and --squash describe continuous actions, but these are read as choices. \
                 If they are amounts, add --policy gaussian"
            ),
            (Self::Gaussian, Some(action)) => {
                refuse!(
                    Usage,
                    "{} holds text, which a Gaussian policy cannot produce",
                    action.name
                )
            }
            (Self::Gaussian, None) if settings.reference_action.is_some() => {
                refuse!(
                    Usage,
                    "--reference-action needs discrete actions. If these are choices, add --policy boltzmann"
                )
            }
            _ => {}
        }
        for (option, given) in [
            ("--sigma", settings.sigma.len()),
            ("--bounds", settings.bounds.len()),
        ] {
            if given > 1 && given != log.actions.len() {
                refuse!(
                    Usage,
                    "{option} has {given} values, but the action has {}",
                    words::count(log.actions.len(), "dimension")
                );
            }
        }
        Ok(family)
    }
}

pub fn check_parameters(count: f64, made_of: &str) -> Result<()> {
    if count > MAX_PARAMETERS as f64 {
        let count = if count < 1e15 {
            format!("{count:.0}")
        } else {
            format!("{count:.1e}")
        };
        refuse!(
            Limit,
            "the policy would have {count} parameters ({made_of}), and the limit is {MAX_PARAMETERS}. Fit fewer with --features or --exclude"
        );
    }
    Ok(())
}
