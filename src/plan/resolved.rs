//! The plan of one run. Once it is made, no setting or limit can refuse the run.

use std::mem::replace;

use super::requests::{request_for, test_request, unit_request};
use super::search;
use super::surveying::{Departure, Sampled, Surveyed};
use crate::base::error::{refuse, refuse_first};
use crate::base::words::count;
use crate::compute::{Backend, Chosen, Devices};
use crate::design::{Dataset, Units};
use crate::diagnostics::{Outlier, find_outliers};
use crate::families::{Fallback, Family, network};
use crate::inference::{self, Procedure};
use crate::rules::Criteria;
use crate::{Error, Log, Result, Settings, Test};

pub struct Plan<'a> {
    /// The report repeats them.
    pub settings: &'a Settings,
    pub data: Dataset<'a>,
    pub family: Box<dyn Family>,
    pub test: Box<dyn Procedure>,
    pub criteria: Criteria,
    /// The units that `--forbid` names.
    pub forbidden: Vec<usize>,
    pub outliers: Vec<Outlier>,
    pub successor: Fallback,
    pub departure: Option<Departure>,
    runs: usize,
}

impl<'a> Plan<'a> {
    /// Plans one of `runs` that share the log's memory. The settings must be valid.
    pub fn new(
        log: &'a Log,
        settings: &'a Settings,
        backend: Backend,
        runs: usize,
    ) -> Result<Self> {
        check_log(log, settings)?;
        let sampled = Sampled::new(log, settings, backend, runs)?;
        // Units that do not depend on the actions are checked before the log is read.
        if !settings.tests_each_action() {
            let units = Units::new(
                &log.features,
                &sampled.encoding.terms,
                &[],
                &unit_request(settings, log),
            )?;
            units.named(&log.features, "--forbid", &settings.forbid)?;
            search::check_units(settings, sampled.family.as_ref(), units.len())?;
        }
        let Surveyed {
            data,
            family,
            departure,
        } = sampled.survey(settings)?;
        check_rows(&data)?;
        let (test, criteria) = test_and_criteria(settings, &data, family.as_ref())?;
        let outliers = find_outliers(&data);
        check_outliers(&outliers)?;
        family.check(&data)?;
        let successor = match departure {
            Some(_) => Fallback::Barred,
            None => Fallback::new(
                &request_for(settings, log),
                &data.encoding,
                data.hypotheses.outputs,
                data.rows(),
            ),
        };
        Ok(Self {
            settings,
            forbidden: data
                .hypotheses
                .units
                .named(&log.features, "--forbid", &settings.forbid)?,
            data,
            family,
            test,
            criteria,
            outliers,
            successor,
            departure,
            runs,
        })
    }

    /// The same plan for a log that a remedy has made of this one. It must test the same units.
    pub fn on<'b>(&self, log: &'b Log) -> Result<Plan<'b>>
    where
        'a: 'b,
    {
        let plan = Plan::new(
            log,
            self.settings,
            self.data.executor.backend.clone(),
            self.runs,
        )?;
        if plan.data.hypotheses.units.names != self.data.hypotheses.units.names {
            refuse!(Usage, "the remedy would change the units");
        }
        Ok(plan)
    }

    /// As [`Self::on`], for this log with lags. A run that has switched to a network keeps it.
    pub fn with_lags<'b>(&self, log: &'b Log) -> Result<Plan<'b>>
    where
        'a: 'b,
    {
        let mut plan = self.on(log)?;
        if 2 * plan.data.rows() < self.data.rows() {
            refuse!(Input, "the episodes are too short for such lags");
        }
        plan.take_family_of(self)?;
        Ok(plan)
    }

    /// Switches to a network if the `other` plan has.
    pub fn take_family_of(&mut self, other: &Plan) -> Result<()> {
        if other.departure.is_some() {
            self.departure.clone_from(&other.departure);
            self.take_network()?;
        } else if self.departure.is_some() {
            refuse!(Limit, "the remedy would make the policy too large");
        }
        Ok(())
    }

    /// Switches to a network, on the same device.
    pub fn take_network(&mut self) -> Result<()> {
        let request = request_for(self.settings, self.data.executor.log);
        self.family = network(&request, self.data.encoding.action_kind);
        self.successor = Fallback::Barred;
        (self.test, self.criteria) =
            test_and_criteria(self.settings, &self.data, self.family.as_ref())?;
        Ok(())
    }

    /// Switches to the successor family, which is more work and may pay for another device. Returns
    /// why a GPU that would have paid was not used.
    pub fn move_on(
        &mut self,
        cause: String,
        to_beat: Option<f64>,
        devices: &Devices,
    ) -> Result<Option<Error>> {
        let Fallback::Ready(successor) = replace(&mut self.successor, Fallback::Barred) else {
            return Ok(None);
        };
        let family = replace(&mut self.family, successor).name();
        self.departure = Some(Departure {
            family,
            cause,
            to_beat,
        });
        let executor = &mut self.data.executor;
        let device_request =
            search::device_request_of(self.family.as_ref(), executor.log, self.settings);
        let Chosen { backend, failure } =
            devices.choose_for(executor.log, &device_request, executor.monitor())?;
        executor.move_to(backend);
        (self.test, self.criteria) =
            test_and_criteria(self.settings, &self.data, self.family.as_ref())?;
        Ok(failure)
    }
}

fn test_and_criteria(
    settings: &Settings,
    data: &Dataset,
    family: &dyn Family,
) -> Result<(Box<dyn Procedure>, Criteria)> {
    let request = test_request(settings, data.hypotheses.units.len());
    let test = inference::choose(request, family.capabilities());
    let criteria = search::criteria(settings, data, family, test.as_ref())?;
    Ok((test, criteria))
}

fn check_log(log: &Log, settings: &Settings) -> Result<()> {
    let has_no_names = log
        .choice_set
        .as_ref()
        .is_some_and(|choice_set| !choice_set.are_named);
    refuse_first(&[
        (
            settings.test == Test::Robust && !log.has_order(),
            "[--test robust] flips whole episodes or stretches of steps, and rows that count steps have \
             neither. Name who took them with [--episodes], or leave out [--test]",
        ),
        (
            has_no_names && settings.reference_action.is_some(),
            "[--reference-action] needs the alternatives to have names, which [--alternative] gives",
        ),
    ])
}

fn check_rows(data: &Dataset) -> Result<()> {
    let width = data.hypotheses.design.width() + data.hypotheses.shared.rank();
    if data.rows() <= width {
        refuse!(
            Input,
            "too few rows: a policy on {} would fit any actions in {} exactly. Log more steps, or \
             test fewer [--features]",
            count(data.terms(), "feature"),
            count(data.rows(), "row")
        );
    }
    if width == 0 && !data.encoding.terms.shared().is_empty() {
        refuse!(
            Input,
            "no feature differs among the alternatives of any decision, so there is nothing to fit"
        );
    }
    if width == 0 {
        refuse!(
            Input,
            "every feature is always zero, and [--no-intercept] leaves nothing else to fit"
        );
    }
    Ok(())
}

fn check_outliers(outliers: &[Outlier]) -> Result<()> {
    if let Some(Outlier { name, value, .. }) = outliers.iter().find(|outlier| outlier.overwhelming)
    {
        refuse!(
            Input,
            "{name} reaches {value:e}, so far beyond its other values that rounding would hide them. \
             If that stands for a missing reading, make it NaN and use [--drop-missing]"
        );
    }
    Ok(())
}
