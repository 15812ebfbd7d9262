//! The result file. docs/usage.md lists its contents.

use std::path::Path;

use serde_json::json;

use super::agents::Agents;
use super::result::{Report, UnitResult};
use crate::Result;
use crate::data::hdf5::Writer;
use crate::data::{Destination, Written};
use crate::design::Subset;

const VERSION: i64 = 1;
/// This is written as the df of a test that has none.
const NO_DF: i64 = -1;

fn write(
    path: &Path,
    inputs: &[String],
    result: &impl serde::Serialize,
    fill: impl FnOnce(&Writer) -> Result<()>,
) -> Result<()> {
    Destination::new(path, Written::Result, inputs)?.write(|draft| {
        let writer = Writer::create(draft, Written::Result, VERSION)?;
        writer.text_attribute("report", &json!(result).to_string())?;
        fill(&writer)?;
        writer.close()
    })
}

fn each<'a, T, U>(items: &'a [T], field: impl Fn(&'a T) -> U) -> Vec<U> {
    items.iter().map(field).collect()
}

impl Report {
    /// Writes the settings, tests and weights, and with
    /// [`Settings::keep_subsets`](crate::Settings::keep_subsets) every fitted subset. The file
    /// appears whole or not at all, and never replaces the log.
    pub fn write_hdf5(&self, path: impl AsRef<Path>) -> Result<()> {
        write(path.as_ref(), &self.log.paths, self, |writer| {
            writer.text_attribute("settings", &json!(self.settings).to_string())?;
            writer.text_attribute("command", &self.command)?;
            self.fill(writer, "")
        })
    }

    fn fill(&self, writer: &Writer, root: &str) -> Result<()> {
        let [units, weights, subsets] =
            ["units", "weights", "subsets"].map(|group| format!("{root}{group}"));
        for group in [&units, &weights, &subsets] {
            writer.group(group)?;
        }
        self.fill_units(writer, &units)?;
        let answers = each(&self.answer_masks, |set| set);
        self.write_masks(writer, &format!("{root}identified"), &answers)?;
        self.fill_subsets(writer, &subsets)?;
        self.fill_weights(writer, &weights)
    }

    fn fill_units(&self, writer: &Writer, group: &str) -> Result<()> {
        let at = |name: &str| format!("{group}/{name}");
        let units = &self.units;
        let column = |name: &str, field: fn(&UnitResult) -> f64| {
            writer.array(&at(name), &[units.len()], &each(units, field))
        };
        let verdicts = each(units, |unit| unit.verdict.words().replace(' ', "_"));
        let dfs = each(units, |unit| unit.df.map_or(NO_DF, |df| df as i64));
        writer.texts(&at("name"), &each(units, |unit| &unit.name))?;
        writer.texts(&at("verdict"), &verdicts)?;
        writer.texts(
            &at("reason"),
            &each(units, |unit| unit.reason.as_deref().unwrap_or("")),
        )?;
        writer.texts(&at("test"), &each(units, |unit| &unit.test))?;
        writer.array(&at("df"), &[units.len()], &dfs)?;
        column("statistic", |unit| unit.statistic)?;
        column("p_value", |unit| unit.p_value)?;
        column("log10_p", |unit| unit.log10_p)?;
        column("effect", |unit| unit.effect)?;
        if self.posterior.is_some() {
            column("inclusion", |unit| unit.inclusion.unwrap_or_default())?;
        }
        Ok(())
    }

    fn write_masks(&self, writer: &Writer, name: &str, sets: &[&Subset]) -> Result<()> {
        let units = self.units.len();
        let mut members = Vec::with_capacity(sets.len() * units);
        for set in sets {
            members.extend((0..units).map(|unit| u8::from(set.contains(unit))));
        }
        writer.array(name, &[sets.len(), units], &members)
    }

    fn fill_subsets(&self, writer: &Writer, group: &str) -> Result<()> {
        let at = |name: &str| format!("{group}/{name}");
        let subsets = &self.subsets;
        let length = [subsets.len()];
        let statistics = each(subsets, |(_, fit)| fit.statistic);
        let dfs = each(subsets, |(_, fit)| fit.df as i64);
        let converged = each(subsets, |(_, fit)| u8::from(fit.converged));
        self.write_masks(writer, &at("kept"), &each(subsets, |(set, _)| set))?;
        writer.array(&at("statistic"), &length, &statistics)?;
        writer.array(&at("df"), &length, &dfs)?;
        writer.array(&at("converged"), &length, &converged)
    }

    fn fill_weights(&self, writer: &Writer, group: &str) -> Result<()> {
        let at = |name: &str| format!("{group}/{name}");
        let weights = &self.weights;
        let outputs = weights.outputs.len();
        let values = weights.values.concat();
        writer.texts(&at("outputs"), &weights.outputs)?;
        writer.texts(&at("terms"), &weights.terms)?;
        writer.array(&at("values"), &[outputs, weights.terms.len()], &values)?;
        writer.array(&at("intercepts"), &[outputs], &weights.intercepts)?;
        writer.array(&at("sigma"), &[weights.sigma.len()], &weights.sigma)
    }
}

impl Agents {
    /// Writes each agent's result as [`Report::write_hdf5`] does, in a group numbered by its
    /// position.
    pub fn write_hdf5(&self, path: impl AsRef<Path>) -> Result<()> {
        write(path.as_ref(), &self.log.paths, self, |writer| {
            writer.text_attribute("command", &self.command)?;
            writer.texts("agent_names", &each(&self.agents, |(name, _)| name))?;
            writer.group("agents")?;
            for (index, (_, outcome)) in self.agents.iter().enumerate() {
                if let Ok(report) = outcome {
                    writer.group(&format!("agents/{index}"))?;
                    report.fill(writer, &format!("agents/{index}/"))?;
                }
            }
            Ok(())
        })
    }
}
