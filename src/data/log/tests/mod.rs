mod account;
mod opening;
mod shift;
mod text;

use super::definition::Log;
use super::read::gather;

/// Each row's features and then its actions.
fn rows_of(log: &Log) -> Vec<Vec<f64>> {
    let [features, actions] = [&log.feature_inputs, &log.action_inputs]
        .map(|inputs| gather(inputs, 0..log.rows()).unwrap());
    let features = features.chunks(log.features.len());
    let both = features.zip(actions.chunks(log.actions.len()));
    both.map(|(x, action)| [x, action].concat()).collect()
}
