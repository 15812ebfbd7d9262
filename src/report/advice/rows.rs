//! Warnings about which rows were fitted.

use indicatif::HumanCount;

use crate::Test;
use crate::base::words::{capitalised, count, names};
use crate::diagnostics::Check;
use crate::report::analysis::Analysis;
use crate::report::warning::Warning;

/// χ² is a large-sample law. Below this many rows per weight, it rejects too often.
const ROWS_PER_WEIGHT: usize = 10;
/// On fewer rows, a held-out test finds little.
const FEW_FOR_A_NETWORK: usize = 1000;

pub fn rows_dropped(dropped: usize, of: usize) -> Option<Warning> {
    let message = format!(
        "{} of {} had gaps, and were left out of every fit. If the gaps depend on the action, this \
         biases the answer.",
        HumanCount(dropped as u64),
        count(of, "row")
    );
    (dropped > 0).then(|| Warning::new("rows_dropped", message))
}

pub fn gaps(Analysis { source, .. }: &Analysis) -> Option<Warning> {
    let log = source.log;
    if !log.is_padded && !log.options.drop_missing {
        // Any other row that is left out has zero weight, or opens an episode.
        return None;
    }
    let dropped = log.usable_steps().saturating_sub(source.records);
    if !log.is_padded {
        let mut warning = rows_dropped(dropped, log.rows())?;
        if log.tests_lags() {
            warning.message += " That counts the rows with a gap among their lags.";
        }
        return Some(warning);
    }
    let or_gaps = if log.options.drop_missing {
        ", or gaps"
    } else {
        ""
    };
    let message = format!(
        "{} of {} had features that were all zero{or_gaps}. Runs of such rows look like padding, \
         so they were left out of every fit.",
        HumanCount(dropped as u64),
        count(log.rows(), "row")
    );
    Some(Warning::new("rows_dropped", message).about("padding"))
}

pub fn weighted(Analysis { plan, data, .. }: &Analysis) -> Option<Warning> {
    let log = data.executor.log;
    let message = message!(
        "{} does not seem to count steps that happened to be alike. If it gives importance or repeats, \
         these p-values are too small. Use [--test auto], which takes each row as one piece of evidence.",
        log.options.weights.as_ref()?
    );
    let applies = log.weighting?.scales_noise && plan.settings.test == Test::Lr;
    applies.then(|| Warning::new("weighted_rows", message))
}

pub fn unfilled(Analysis { data, .. }: &Analysis) -> Option<Warning> {
    let rows = data.executor.log.unfilled;
    let message = format!(
        "The last {} are all zero or unwritten, as in a buffer that was never filled, and were \
         left out.",
        count(rows, "row")
    );
    (rows > 0).then(|| Warning::new("rows_dropped", message).about("unfilled"))
}

pub fn thinned(Analysis { data, summary, .. }: &Analysis) -> Option<Warning> {
    let message = format!(
        "The counts stand for so many steps that the networks saw {}, drawn in proportion. Weak \
         effects may be missed.",
        count(summary.rows_used, "step")
    );
    let are_frequencies = data
        .executor
        .log
        .weighting
        .is_some_and(|weighting| weighting.are_frequencies);
    (are_frequencies && summary.rows_used < data.rows())
        .then(|| Warning::new("rows_dropped", message).about("thinning"))
}

pub fn few_rows(
    Analysis {
        plan, data, family, ..
    }: &Analysis,
) -> Option<Warning> {
    if plan.test.holds_out() {
        let message = format!(
            "Only {} for a network, so used units may well be missed. Log at least {}.",
            count(data.rows(), "row"),
            count(FEW_FOR_A_NETWORK, "step")
        );
        return (data.rows() < FEW_FOR_A_NETWORK).then(|| Warning::new("few_rows", message));
    }
    let risk = if plan.settings.test == Test::Lr {
        message!(
            "p-values are too small at this size, so a unit may be called used by chance. Use \
             [--test auto], which corrects them, or log"
        )
    } else {
        "p-values are corrected for that, but weak effects will be missed. Log".into()
    };
    let message = message!(
        "Only {} for {}: {risk} at least {}.",
        count(data.rows(), "row"),
        count(family.joint_weights, "weight"),
        count(ROWS_PER_WEIGHT * family.joint_weights, "step")
    );
    let are_few = data.rows() < ROWS_PER_WEIGHT * family.joint_weights;
    are_few.then(|| Warning::new("few_rows", message))
}

pub fn outlying(Analysis { plan, findings, .. }: &Analysis) -> Option<Warning> {
    if let Some(outliers) = findings
        .iter()
        .find(|finding| finding.check == Check::Outliers && finding.is_remedied)
    {
        let message = message!(
            "{}. Those rows were left out. {}.",
            outliers.cause,
            outliers.advice
        );
        return Some(Warning::new("outlier", message));
    }
    let example = plan.outliers.first()?.value;
    let names = names(plan.outliers.iter().map(|outlier| &outlier.name));
    let message = message!(
        "A few values of {names} lie far beyond all the others, such as {example:e}, and may \
         decide the test by themselves. If they stand for missing readings, make them NaN and use \
         [--drop-missing]."
    );
    Some(Warning::new("outlier", message))
}

pub fn repeated(Analysis { findings, .. }: &Analysis) -> Option<Warning> {
    let copies = findings
        .iter()
        .find(|finding| finding.check == Check::Duplicates && finding.has_failed())?;
    let outcome = match copies.is_remedied {
        true => "Each distinct row was tested once",
        false => "Rows that count twice make unused features look used",
    };
    let message = format!("{}. {outcome}.", capitalised(&copies.cause));
    Some(Warning::new("repeated_rows", message).about("copies"))
}
