//! Reads the batches of a Parquet or Arrow file into one array per column.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, Field, Fields};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::column::{Decoder, holding};
use crate::base::error::refuse;
use crate::data::formats::contents::{Contents, Format};
use crate::data::formats::context::Context;
use crate::data::formats::entry::{Content, Entry, table_width};
use crate::data::formats::guard::damaged;
use crate::{Error, Result};

/// A batch is held whole, outside the log's budget, so it is small.
const BATCH_ROWS: usize = 2048;
const STAGE: &str = "decoding rows";

pub fn read_parquet(path: &Path, context: &Context) -> Result<Contents> {
    let file = File::open(path).map_err(|cause| Error::file(path, cause))?;
    let builder =
        ParquetRecordBatchReaderBuilder::try_new(file).map_err(|cause| damaged(path, cause))?;
    let rows = builder.metadata().file_metadata().num_rows();
    let fields = builder.schema().fields().clone();
    let wanted = (0..fields.len()).filter(|&index| is_worth_decoding(fields[index].data_type()));
    let mask = ProjectionMask::roots(builder.parquet_schema(), wanted);
    let batches = builder
        .with_projection(mask)
        .with_batch_size(BATCH_ROWS)
        .build()
        .map_err(|cause| damaged(path, cause))?;
    context.monitor.begin(STAGE, u64::try_from(rows).ok());
    let entries = decode(path, &fields, batches, context)?;
    Ok(Contents::new(Format::Parquet, entries))
}

pub fn read_ipc(path: &Path, context: &Context) -> Result<Contents> {
    let unreadable = |cause| Error::file(path, cause);
    let mut file = File::open(path).map_err(unreadable)?;
    let mut first = [0];
    file.read_exact(&mut first).map_err(unreadable)?;
    file.rewind().map_err(unreadable)?;
    let file = BufReader::new(file);
    context.monitor.begin(STAGE, None);
    // The file format opens with `ARROW1`, and the streaming format with 0xff.
    let entries = if first == *b"A" {
        let batches = FileReader::try_new(file, None).map_err(|cause| damaged(path, cause))?;
        decode(path, batches.schema().fields(), batches, context)?
    } else {
        let batches = StreamReader::try_new(file, None).map_err(|cause| damaged(path, cause))?;
        decode(path, batches.schema().fields(), batches, context)?
    };
    Ok(Contents::new(Format::Arrow, entries))
}

fn decode(
    path: &Path,
    fields: &Fields,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
    context: &Context,
) -> Result<Vec<Entry>> {
    check_names(path, fields)?;
    let mut leaves = Vec::new();
    for field in fields {
        collect_leaves(field, &[], context, &mut leaves);
    }
    for batch in batches {
        context.monitor.check()?;
        let batch = batch.map_err(|cause| damaged(path, cause))?;
        for leaf in &mut leaves {
            leaf.append(path, &batch, context)?;
        }
        context.monitor.advance(batch.num_rows());
    }
    leaves
        .into_iter()
        .map(|leaf| leaf.finish(context))
        .collect()
}

fn check_names(path: &Path, fields: &Fields) -> Result<()> {
    let mut uses: HashMap<&String, usize> = HashMap::new();
    for field in fields {
        *uses.entry(field.name()).or_default() += 1;
    }
    if let Some(field) = fields.iter().find(|field| uses[field.name()] > 1) {
        refuse!(
            Input,
            "more than one column of {} is called {}; give each its own name",
            path.display(),
            field.name()
        );
    }
    Ok(())
}

/// Encoded images are most of a robot log's bytes.
fn is_worth_decoding(data_type: &DataType) -> bool {
    let DataType::Struct(fields) = data_type else {
        return holding(data_type).is_ok();
    };
    let is_encoded = fields.find("bytes").is_some();
    !is_encoded
        && fields
            .iter()
            .any(|field| is_worth_decoding(field.data_type()))
}

fn collect_leaves(field: &Field, parents: &[String], context: &Context, out: &mut Vec<Leaf>) {
    let names = [parents, std::slice::from_ref(field.name())].concat();
    match field.data_type() {
        DataType::Struct(members) if is_worth_decoding(field.data_type()) => {
            for member in members {
                collect_leaves(member, &names, context, out);
            }
        }
        data_type => out.push(Leaf {
            vector: data_type.is_nested(),
            decoder: decoder(field, &names.join("/"), context),
            names,
        }),
    }
}

fn decoder(field: &Field, name: &str, context: &Context) -> Result<Decoder, Content> {
    // Minari flattens each array, and notes the shape of a row beside it.
    let mut dimensions = vec![1];
    if let Some(noted) = field.metadata().get("shape") {
        let sizes = noted.split(',');
        dimensions.extend(sizes.filter_map(|size| size.trim().parse::<u64>().ok()));
    }
    table_width(&dimensions)?;
    let kind = holding(field.data_type()).map_err(|why| Content::Skipped(why.into()))?;
    let role = context.roles.role(name);
    Ok(Decoder::new(kind, role.dictionary()))
}

/// A column, or a member of a struct, that becomes one array.
struct Leaf {
    /// Field names from the root down.
    names: Vec<String>,
    vector: bool,
    decoder: Result<Decoder, Content>,
}

impl Leaf {
    fn append(&mut self, path: &Path, batch: &RecordBatch, context: &Context) -> Result<()> {
        let Ok(decoder) = &mut self.decoder else {
            return Ok(());
        };
        let Some(array) = member(batch, &self.names) else {
            let why = format!("a batch lacks {}", self.names.join("/"));
            return Err(damaged(path, why));
        };
        match decoder.append(array, context) {
            Err(Error::Input(why)) => self.decoder = Err(Content::Faulty(why)),
            other => other?,
        }
        Ok(())
    }

    fn finish(self, context: &Context) -> Result<Entry> {
        let content = match self.decoder {
            Ok(decoder) => decoder.finish(context)?,
            Err(unusable) => unusable,
        };
        Ok(Entry::new(&self.names.join("/"), content, self.vector))
    }
}

fn member<'a>(batch: &'a RecordBatch, names: &[String]) -> Option<&'a ArrayRef> {
    let mut array = batch.column_by_name(&names[0])?;
    for name in &names[1..] {
        array = array.as_struct_opt()?.column_by_name(name)?;
    }
    Some(array)
}
