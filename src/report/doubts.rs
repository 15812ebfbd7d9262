//! Checks that failed, and that no test made up for.

use serde::{Deserialize, Serialize};

use super::findings::Findings;
use crate::base::words::{count, list};
use crate::inference::checks::{Change, Misfit};
use crate::inference::{Caveat, ClusterUse};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Doubt {
    /// As a clause.
    pub cause: String,
    /// Whether a claim may be false. Otherwise it is a missing claim that means nothing.
    pub taints_claims: bool,
}

pub fn doubts(findings: &Findings) -> Vec<Doubt> {
    let change = findings.change.as_ref().map(Change::cause);
    let allows_any_noise = findings.test.clusters.is_some();
    let is_unmet = |misfit: &&Misfit| !(allows_any_noise && matches!(misfit, Misfit::Spread(_)));
    let misfit = findings.misfit.as_ref().filter(is_unmet).map(Misfit::cause);
    let tainting = change.into_iter().chain(misfit).map(|cause| Doubt {
        cause,
        taints_claims: true,
    });
    let untested = findings
        .test
        .caveats
        .iter()
        .filter_map(|caveat| match caveat {
            Caveat::Untestable { units, clusters } => Some(Doubt {
                cause: too_few(findings, units, *clusters),
                taints_claims: false,
            }),
            Caveat::InPlaceOf(_) => None,
        });
    tainting.chain(untested).collect()
}

/// As a clause.
pub fn too_few(findings: &Findings, units: &[usize], clusters: ClusterUse) -> String {
    let names = &findings.data.hypotheses.units.names;
    let which = if units.len() == names.len() {
        "each unit".into()
    } else {
        list(units.iter().map(|&unit| &names[unit]))
    };
    let evidence = match clusters.block_steps {
        None => count(clusters.count, "episode"),
        Some(_) => format!("{} independent stretches", clusters.count),
    };
    format!("the evidence on {which} comes from only {evidence}, too few to test it")
}
