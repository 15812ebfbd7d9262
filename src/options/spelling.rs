//! Options as a user types them.

use serde::Serialize;
use serde_json::Value;

/// A choice as it is typed.
pub fn spelling(choice: &impl Serialize) -> String {
    match serde_json::to_value(choice) {
        Ok(Value::String(name)) => name,
        _ => String::new(),
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;
    use crate::{Correction, Covariance, Device, Policy, Rule, Search, Squash, Test, Unit};

    fn agrees_with_clap<T: clap::ValueEnum + Serialize>() {
        for choice in T::value_variants() {
            assert_eq!(
                spelling(choice),
                choice.to_possible_value().unwrap().get_name()
            );
        }
    }

    #[test]
    fn choices_are_spelled_as_their_flags_take_them() {
        agrees_with_clap::<Correction>();
        agrees_with_clap::<Covariance>();
        agrees_with_clap::<Device>();
        agrees_with_clap::<Policy>();
        agrees_with_clap::<Rule>();
        agrees_with_clap::<Search>();
        agrees_with_clap::<Squash>();
        agrees_with_clap::<Test>();
        agrees_with_clap::<Unit>();
        agrees_with_clap::<crate::sim::Strategy>();
    }
}
