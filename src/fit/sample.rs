//! A sample of the log, which starts fits, places bases and feeds the checks.

use std::ops::Range;

use crate::Result;
use crate::base::ordered::in_order;
use crate::base::ranges::overlaps;
use crate::data::{Block, Log};

const RUNS: usize = 16;

/// Evenly spaced runs of consecutive rows, or all of a small log. Each row will become `width` values.
pub fn sample(log: &Log, width: usize) -> Result<Block> {
    let wanted = ((1 << 19) / width).clamp(2048, 16384);
    let (runs, mut sample) = (runs(log.rows(), wanted), Block::default());
    let read = |run: &Range<usize>| log.read(run.clone());
    let outcome = in_order(&runs, RUNS, read, |block| {
        sample.append(block);
        Ok(())
    });
    // A message should name the log's first gap, which the sample may have passed over.
    outcome.or_else(|error| log.check_rows().and(Err(error)))?;
    if runs.len() > 1 && sample.rows() < wanted / 4 * 3 {
        among_complete_rows(log, width, wanted)
    } else {
        Ok(sample)
    }
}

fn runs(rows: usize, wanted: usize) -> Vec<Range<usize>> {
    if rows <= wanted + wanted / 4 {
        return vec![Range {
            start: 0,
            end: rows,
        }];
    }
    let starts = (0..RUNS).map(|run| run * (rows - wanted / RUNS) / (RUNS - 1));
    starts.map(|start| start..start + wanted / RUNS).collect()
}

/// Runs that fall on dropped rows would leave the checks blind, so this counts the others first.
fn among_complete_rows(log: &Log, width: usize, wanted: usize) -> Result<Block> {
    let (parts, mut starts, mut sample) = (log.parts(width, 1 << 16), vec![0], Block::default());
    let count = |part: &Range<usize>| Ok(log.read(part.clone())?.rows());
    in_order(&parts, RUNS, count, |rows| {
        starts.push(starts[starts.len() - 1] + rows);
        Ok(())
    })?;
    for (part, own) in runs(starts[parts.len()], wanted)
        .into_iter()
        .flat_map(|run| overlaps(&starts, run))
    {
        let mut kept = (0..).map(|index| own.contains(&index));
        sample.append(
            log.read(parts[part].clone())?
                .filtered(|_| kept.next() == Some(true)),
        );
    }
    Ok(sample)
}
