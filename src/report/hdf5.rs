//! The result file. docs/usage.md lists its contents.

use std::path::Path;

use super::{Agents, Report, UnitResult};
use crate::Result;
use crate::data::Destination;
use crate::data::hdf5::Writer;
use crate::model::Subset;

const FORMAT: &str = "policyspace-result";
const VERSION: i64 = 1;

fn write(
    path: &Path,
    inputs: &[String],
    json: &impl serde::Serialize,
    fill: impl FnOnce(&Writer) -> Result<()>,
) -> Result<()> {
    Destination::new(path, inputs)?.write(|draft| {
        let writer = Writer::create(draft, FORMAT, VERSION)?;
        writer.text_attribute("report", &serde_json::json!(json).to_string())?;
        fill(&writer)?;
        writer.close()
    })
}

impl Report {
    /// Writes the settings, tests, weights and, with [`Settings::keep_subsets`](crate::Settings::keep_subsets),
    /// every fitted subset. The file appears whole or not at all, and never replaces the log.
    pub fn write_hdf5(&self, path: impl AsRef<Path>) -> Result<()> {
        write(path.as_ref(), &self.log.paths, self, |writer| {
            writer.text_attribute("settings", &serde_json::json!(self.settings).to_string())?;
            writer.text_attribute("command", &self.command)?;
            self.fill(writer, "")
        })
    }

    fn fill(&self, writer: &Writer, root: &str) -> Result<()> {
        let at = |name: &str| format!("{root}{name}");
        ["units", "weights", "subsets"]
            .iter()
            .try_for_each(|group| writer.group(&at(group)))?;
        let count = self.units.len();
        let column = |name: &str, value: fn(&UnitResult) -> f64| {
            writer.array(
                &at(name),
                &[count],
                &self.units.iter().map(value).collect::<Vec<_>>(),
            )
        };
        writer.texts(
            &at("units/name"),
            &self.units.iter().map(|unit| &unit.name).collect::<Vec<_>>(),
        )?;
        writer.texts(
            &at("units/verdict"),
            &self
                .units
                .iter()
                .map(|unit| unit.verdict.words().replace(' ', "_"))
                .collect::<Vec<_>>(),
        )?;
        writer.array(
            &at("units/df"),
            &[count],
            &self
                .units
                .iter()
                .map(|unit| unit.df.map_or(-1, |df| df as i64))
                .collect::<Vec<_>>(),
        )?;
        column("units/statistic", |unit| unit.statistic)?;
        column("units/p_value", |unit| unit.p_value)?;
        column("units/log10_p", |unit| unit.log10_p)?;
        column("units/effect", |unit| unit.effect)?;
        if self.posterior.is_some() {
            column("units/inclusion", |unit| unit.inclusion.unwrap_or_default())?;
        }

        let masks = |name: &str, sets: Vec<&Subset>| {
            let members: Vec<u8> = sets
                .iter()
                .flat_map(|set| (0..count).map(|unit| u8::from(set.contains(unit))))
                .collect();
            writer.array(&at(name), &[sets.len(), count], &members)
        };
        masks("identified", self.answer_masks.iter().collect())?;
        masks(
            "subsets/kept",
            self.subsets.iter().map(|(subset, _)| subset).collect(),
        )?;
        writer.array(
            &at("subsets/statistic"),
            &[self.subsets.len()],
            &self
                .subsets
                .iter()
                .map(|(_, fit)| fit.statistic)
                .collect::<Vec<_>>(),
        )?;
        writer.array(
            &at("subsets/df"),
            &[self.subsets.len()],
            &self
                .subsets
                .iter()
                .map(|(_, fit)| fit.df as i64)
                .collect::<Vec<_>>(),
        )?;
        writer.array(
            &at("subsets/converged"),
            &[self.subsets.len()],
            &self
                .subsets
                .iter()
                .map(|(_, fit)| u8::from(fit.converged))
                .collect::<Vec<_>>(),
        )?;

        let weights = &self.weights;
        writer.texts(&at("weights/outputs"), &weights.outputs)?;
        writer.texts(&at("weights/terms"), &weights.terms)?;
        writer.array(
            &at("weights/values"),
            &[weights.outputs.len(), weights.terms.len()],
            &weights.values.concat(),
        )?;
        writer.array(
            &at("weights/intercepts"),
            &[weights.outputs.len()],
            &weights.intercepts,
        )?;
        writer.array(&at("weights/sigma"), &[weights.sigma.len()], &weights.sigma)
    }
}

impl Agents {
    /// Writes each agent's result as [`Report::write_hdf5`] does, in a group numbered by its position.
    pub fn write_hdf5(&self, path: impl AsRef<Path>) -> Result<()> {
        write(path.as_ref(), &self.log.paths, self, |writer| {
            writer.text_attribute("command", &self.command)?;
            writer.texts(
                "agent_names",
                &self.agents.iter().map(|(name, _)| name).collect::<Vec<_>>(),
            )?;
            writer.group("agents")?;
            for (index, report) in self
                .agents
                .iter()
                .enumerate()
                .filter_map(|(index, (_, outcome))| Some((index, outcome.as_ref().ok()?)))
            {
                writer.group(&format!("agents/{index}"))?;
                report.fill(writer, &format!("agents/{index}/"))?;
            }
            Ok(())
        })
    }
}
