//! Reads a Parquet file, an Arrow file or a stream of batches into one array per column.

use std::io::{BufRead, BufReader};
use std::path::Path;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::ColumnChunkMetaData;
use rayon::prelude::*;

use super::column::Decoder;
use super::schema::{Leaf, leaves};
use crate::Result;
use crate::base::ranges::ranges;
use crate::data::formats::array::SCAN_VALUES;
use crate::data::formats::contents::{Contents, Format};
use crate::data::formats::context::Context;
use crate::data::formats::entry::Entry;
use crate::data::formats::guard::{damaged, guarded};
use crate::data::formats::progress::map_in_parallel;
use crate::data::formats::source::Source;

/// A column's batch is widened whole, outside the log's budget, so it is small.
const BATCH_ROWS: usize = 8192;
const BYTES_PER_VALUE: i64 = 64;

/// Parquet stores each column apart, so the columns are decoded in parallel.
pub fn read_parquet(source: &Source, context: &Context) -> Result<Contents> {
    let path = &source.name;
    let metadata = ArrowReaderMetadata::load(&source.open()?, Default::default())
        .map_err(|cause| damaged(path, cause))?;
    let leaves = leaves(path, metadata.schema(), context)?;
    let by_root = leaves.chunk_by(|a, b| a.path[0] == b.path[0]);
    let roots: Vec<(usize, &[Leaf])> = by_root.enumerate().collect();
    let entries = map_in_parallel(&roots, "decoding columns", context.monitor, |root| {
        guarded(path, || read_root(source, &metadata, *root, context))
    })?;
    Ok(Contents::new(Format::Parquet, entries.concat()))
}

fn read_root(
    source: &Source,
    metadata: &ArrowReaderMetadata,
    (root, leaves): (usize, &[Leaf]),
    context: &Context,
) -> Result<Vec<Entry>> {
    let path = &source.name;
    let mut decoders: Vec<Decoder> = leaves
        .iter()
        .map(|leaf| Decoder::new(leaf.clone(), context))
        .collect();
    let is_wanted = |decoders: &[Decoder]| decoders.iter().any(Decoder::is_usable);
    let mask = ProjectionMask::roots(metadata.parquet_schema(), [root]);
    let mut rows = 0;
    if is_wanted(&decoders) {
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(source.open()?, metadata.clone());
        let batches = builder
            .with_batch_size(batch_rows(metadata, &mask))
            .with_projection(mask)
            .build()
            .map_err(|cause| damaged(path, cause))?;
        for batch in batches {
            context.monitor.check()?;
            let batch = batch.map_err(|cause| damaged(path, cause))?;
            rows += batch.num_rows() as i64;
            for decoder in &mut decoders {
                decoder.append(&batch, context)?;
            }
            if !is_wanted(&decoders) {
                break;
            }
        }
    }
    let groups = metadata.metadata().row_groups().iter();
    if is_wanted(&decoders) && rows != groups.map(|group| group.num_rows()).sum::<i64>() {
        let why = format!("{} has not the rows that it declares", leaves[0].path[0]);
        return Err(damaged(path, why));
    }
    finish(decoders, context)
}

/// A batch has fewer rows if each holds many values, as an image does.
fn batch_rows(metadata: &ArrowReaderMetadata, mask: &ProjectionMask) -> usize {
    let Some(group) = metadata.metadata().row_groups().first() else {
        return BATCH_ROWS;
    };
    let columns = group.columns().iter().enumerate();
    let included = columns.filter(|(index, _)| mask.leaf_included(*index));
    // An encoded image is one value of many bytes.
    let size = |column: &ColumnChunkMetaData| {
        column
            .num_values()
            .max(column.uncompressed_size() / BYTES_PER_VALUE)
    };
    let values: i64 = included.map(|(_, column)| size(column)).sum();
    let values_per_row = (values / group.num_rows().max(1)).max(1) as usize;
    (SCAN_VALUES / values_per_row).clamp(1, BATCH_ROWS)
}

pub fn read_ipc(source: &Source, is_stream: bool, context: &Context) -> Result<Contents> {
    let path = &source.name;
    let broken = |cause| damaged(path, cause);
    let mut file = BufReader::new(source.open()?);
    if !is_stream {
        let mut batches = FileReader::try_new(file, None).map_err(broken)?;
        return read_batches(path, &mut batches, context);
    }
    let mut batches = StreamReader::try_new(&mut file, None).map_err(broken)?;
    let contents = read_batches(path, &mut batches, context)?;
    if file.fill_buf().is_ok_and(|rest| !rest.is_empty()) {
        let why = "more follows the end of its stream. Save each stream as a file of its own";
        return Err(damaged(path, why));
    }
    Ok(contents)
}

/// `name` stands for the table in messages.
pub fn read_batches(
    name: &Path,
    batches: &mut dyn RecordBatchReader,
    context: &Context,
) -> Result<Contents> {
    let leaves = leaves(name, &batches.schema(), context)?;
    let mut decoders: Vec<Decoder> = leaves
        .into_iter()
        .map(|leaf| Decoder::new(leaf, context))
        .collect();
    context.monitor.begin("decoding rows", None);
    for batch in batches {
        let batch = batch.map_err(|cause| damaged(name, cause))?;
        // One batch may be the whole table.
        let decode = |decoder: &mut Decoder| {
            ranges(batch.num_rows(), BATCH_ROWS).try_for_each(|rows| {
                context.monitor.check()?;
                decoder.append(&batch.slice(rows.start, rows.len()), context)
            })
        };
        let each = decoders.par_iter_mut();
        each.try_for_each(|decoder| guarded(name, || decode(decoder)))?;
        context.monitor.advance(batch.num_rows());
    }
    Ok(Contents::new(Format::Arrow, finish(decoders, context)?))
}

fn finish(decoders: Vec<Decoder>, context: &Context) -> Result<Vec<Entry>> {
    let entries = decoders.into_iter().map(|decoder| decoder.finish(context));
    entries.collect()
}
