//! Cuts and matches ranges of rows.

use std::ops::Range;

/// `0..total` in pieces of `step`.
pub fn ranges(total: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..total)
        .step_by(step)
        .map(move |start| start..total.min(start + step))
}

/// For pieces laid end to end at `starts` (closed by the total), each piece that `rows` touches and
/// the rows wanted from it.
pub fn overlaps(
    starts: &[usize],
    rows: Range<usize>,
) -> impl Iterator<Item = (usize, Range<usize>)> {
    let first = starts.partition_point(|&start| start <= rows.start) - 1;
    (first..starts.len() - 1)
        .take_while(move |&piece| starts[piece] < rows.end)
        .map(move |piece| {
            let start = starts[piece];
            (
                piece,
                rows.start.max(start) - start..rows.end.min(starts[piece + 1]) - start,
            )
        })
}
