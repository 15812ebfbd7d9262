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
