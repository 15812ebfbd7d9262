//! Checks for columns with a few values far beyond all the others, such as a logger's code for "no
//! reading".

use super::finding::{Check, Finding, Remedy};
use super::row_filter::RowFilter;
use crate::base::words::list;
use crate::design::{ActionKind, Dataset};

/// A long tail is not an outlier, so a gap must separate it from the rest. For each pair, if an
/// extreme lies more than the first number of spreads out, nothing may lie between the second
/// number and a third of the way.
const GAPS: [(f64, f64); 2] = [(1e3, 33.0), (30.0, 5.0)];
/// Beyond this many spreads, the other rows' differences are lost to rounding.
const OVERWHELMING: f64 = 1e9;
/// This many values are enough to locate the bulk, which runs from their first eighth to their
/// last.
const BULK_VALUES: usize = 64;

pub struct Outlier {
    /// The columns are numbered with the terms first, and then the dimensions of the action.
    pub column: usize,
    pub name: String,
    pub value: f64,
    pub overwhelming: bool,
    /// Whether no other value lies that far out. A sensor's real spikes differ from each other.
    is_code: bool,
}

/// A code's rows are left out, since other features would be proxies for the missing reading.
pub fn outliers(data: &Dataset) -> Finding {
    let mut codes = find_outliers(data);
    codes.retain(|outlier| outlier.is_code);
    let Some(example) = codes.first() else {
        return Finding::passed(Check::Outliers);
    };
    let cause = format!(
        "{} holds what looks like a code for a missing reading, such as {:e}",
        list(codes.iter().map(|code| &code.name)),
        example.value
    );
    let units = &data.hypotheses.units;
    let holds_one = |&unit: &usize| {
        codes
            .iter()
            .any(|code| units.terms_of(unit).contains(&code.column))
    };
    let without = RowFilter::Without(codes.iter().map(|code| (code.column, code.value)).collect());
    let advice = message!("Make such values NaN, and use [--drop-missing]");
    Finding {
        remedy: Remedy::FilterRows(without),
        ..Finding::failed(
            Check::Outliers,
            cause,
            advice,
            (0..units.len()).filter(holds_one).collect(),
        )
    }
}

pub fn find_outliers(data: &Dataset) -> Vec<Outlier> {
    // A basis function may rightly be tiny almost everywhere.
    let lines = (0..data.terms()).filter(|&term| data.encoding.terms.is_line(term));
    let is_continuous = data.encoding.action_kind == ActionKind::Continuous;
    let actions = (data.terms()..data.survey.moments.width()).filter(|_| is_continuous);
    lines
        .chain(actions)
        .filter_map(|column| outlier(data, column))
        .collect()
}

fn outlier(data: &Dataset, column: usize) -> Option<Outlier> {
    let (group, place, name) = match column.checked_sub(data.terms()) {
        Some(dimension) => (
            &data.sample.actions,
            dimension,
            &*data.encoding.action_names[dimension],
        ),
        None => (
            &data.sample.features,
            column,
            data.encoding.terms.name(column),
        ),
    };
    let every = data.sample.rows() / BULK_VALUES + 1;
    let mut some: Vec<f64> = group.column(place).step_by(every).collect();
    some.sort_by(f64::total_cmp);
    let eighth = some.len() / 8;
    let low = *some.get(eighth)?;
    let high = some[some.len() - 1 - eighth];
    let spreads = |value: f64| (value - low.midpoint(high)).abs() / (high - low);
    let least = data.survey.moments.least[column];
    let most = data.survey.moments.most[column];
    let value = if spreads(least) > spreads(most) {
        least
    } else {
        most
    };
    let (_, start) = GAPS
        .into_iter()
        .find(|(far, _)| high > low && spreads(value) > *far)?;
    let far: Vec<f64> = group
        .column(place)
        .filter(|&other| spreads(other) >= start)
        .collect();
    let stands_alone = far
        .iter()
        .all(|&other| spreads(other) >= spreads(value) / 3.0);
    stands_alone.then(|| Outlier {
        column,
        name: name.into(),
        value,
        overwhelming: column < data.terms() && spreads(value) > OVERWHELMING,
        is_code: far.iter().all(|&other| other == least || other == most),
    })
}
