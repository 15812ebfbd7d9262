//! A whole report, on its way back from a worker. Its own serialisation is the JSON, which says less.

use serde::{Deserialize, Serialize};

use super::audit::Audit;
use super::checks::{CheckResult, Doubt, Memory};
use super::gate::Gate;
use super::groups::{CloseGroup, Group};
use super::lineage::Tried;
use super::log_summary::LogSummary;
use super::responses::Responses;
use super::result::{BackendUsed, History, Posterior, Report, UnitResult, Weights};
use super::warning::Warning;
use crate::Settings;
use crate::compare::AgentSample;
use crate::design::Subset;
use crate::families::{Description, Fit};
use crate::inference::TestDescription;

#[derive(Serialize, Deserialize)]
pub struct Travelling(#[serde(with = "Fields")] pub Report);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Report")]
struct Fields {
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
    warnings: Vec<Warning>,
    significance: f64,
    design_effect: Option<f64>,
    reference_action: Option<String>,
    posterior: Option<Posterior>,
    weights: Weights,
    log: LogSummary,
    command: String,
    #[serde(skip)]
    audit: Option<Audit>,
    doubts: Vec<Doubt>,
    panel_margin: f64,
    inflation: f64,
    family: Description,
    method: TestDescription,
    settings: Settings,
    subsets: Vec<(Subset, Fit)>,
    answer_masks: Vec<Subset>,
    space: Option<Subset>,
    responses: Option<Responses>,
    sample: Option<Box<AgentSample>>,
}
