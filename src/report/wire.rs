//! The form in which reports and settings go to and from a cluster's workers.
//!
//! The serialisation that those types derive is the public JSON, which leaves out their private
//! fields. The forms here hold every field.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::audit::Audit;
use super::checks::{CheckResult, Doubt, Memory};
use super::gate::Gate;
use super::groups::{CloseGroup, Group};
use super::log_summary::LogSummary;
use super::responses::Responses;
use super::result::{BackendUsed, History, Posterior, Report, Tried, UnitResult, Weights};
use super::warning::Warning;
use crate::Settings;
use crate::base::message::Message;
use crate::base::wire::{Word, word};
use crate::compare::AgentSample;
use crate::data::LeftOut;
use crate::design::Subset;
use crate::families::{Description, Fit};
use crate::inference::TestDescription;

#[derive(Serialize, Deserialize)]
pub struct WireReport(#[serde(with = "ReportFields")] pub Report);

#[derive(Serialize, Deserialize)]
pub struct WireSettings(#[serde(with = "settings")] pub Settings);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Report")]
struct ReportFields {
    schema: u32,
    rows: usize,
    episodes: Option<usize>,
    policy: String,
    families: Vec<Tried>,
    rule: String,
    test: String,
    backend: BackendUsed,
    log_likelihood: f64,
    units: Vec<UnitResult>,
    identified: Vec<Vec<String>>,
    sufficient: Option<bool>,
    one_of: Vec<Vec<String>>,
    groups: Vec<Group>,
    close_groups: Vec<CloseGroup>,
    actions: Vec<String>,
    history: Option<History>,
    memory: Option<Memory>,
    checks: Vec<CheckResult>,
    gate: Option<Gate>,
    complete: bool,
    doubtful: bool,
    subsets_fitted: u64,
    #[serde(with = "warnings")]
    warnings: Vec<Warning>,
    significance: f64,
    design_effect: Option<f64>,
    reference_action: Option<String>,
    posterior: Option<Posterior>,
    weights: Weights,
    #[serde(with = "LogFields")]
    log: LogSummary,
    command: String,
    /// An audit never runs on a worker.
    #[serde(skip)]
    audit: Option<Audit>,
    doubts: Vec<Doubt>,
    panel_margin: f64,
    inflation: f64,
    family: Description,
    method: TestDescription,
    #[serde(with = "settings")]
    settings: Settings,
    subsets: Vec<(Subset, Fit)>,
    answer_masks: Vec<Subset>,
    space: Option<Subset>,
    responses: Option<Responses>,
    sample: Option<Box<AgentSample>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "LogSummary")]
struct LogFields {
    paths: Vec<String>,
    #[serde(deserialize_with = "word")]
    layout: Word,
    features: Vec<String>,
    actions: Vec<String>,
    left_out: Vec<LeftOut>,
    has_decisions: bool,
    beside: Vec<String>,
}

/// Settings go as their JSON fields, followed by the fields that are not options.
mod settings {
    use super::*;

    pub fn serialize<S: Serializer>(settings: &Settings, out: S) -> Result<S::Ok, S::Error> {
        let private = (
            settings.keep_subsets,
            settings.skips_policy,
            settings.compared_rows,
        );
        (settings, private).serialize(out)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<Settings, D::Error> {
        let (public, (keep_subsets, skips_policy, compared_rows)) =
            Deserialize::deserialize(input)?;
        Ok(Settings {
            keep_subsets,
            skips_policy,
            compared_rows,
            ..public
        })
    }
}

/// Each warning goes as its code, its topic and its message with the options marked.
mod warnings {
    use super::*;

    pub fn serialize<S: Serializer>(warnings: &[Warning], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(
            warnings
                .iter()
                .map(|one| (&one.code, &one.topic, one.marked())),
        )
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(input: D) -> Result<Vec<Warning>, D::Error> {
        let sent = Vec::<(String, String, Message)>::deserialize(input)?.into_iter();
        Ok(sent
            .map(|(code, topic, message)| Warning::new(&code, message).about(&topic))
            .collect())
    }
}
