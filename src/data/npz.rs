//! numpy's zip of arrays.

use std::io::{self, BufReader, Read};
use std::path::Path;

use npyz::{DType, Deserialize, NpyFile, Order, TypeChar};

use super::array::{Kind, Shape};
use super::frame::{Content, Entry, Frame, check_declared_size, table_width};
use super::memory::text_content;
use super::open::damaged;
use super::spool::Spool;
use crate::base::error::refuse;
use crate::{Error, Result};

pub fn read(path: &Path, spool: &Spool) -> Result<Frame> {
    let file = std::fs::File::open(path).map_err(|cause| Error::file(path, cause))?;
    let bytes = file
        .metadata()
        .map_err(|cause| Error::file(path, cause))?
        .len();
    let mut archive =
        zip::ZipArchive::new(BufReader::new(file)).map_err(|cause| damaged(path, cause))?;
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        let member = archive
            .by_index(index)
            .map_err(|cause| damaged(path, cause))?;
        let full_name = member
            .name()
            .map_err(|cause| damaged(path, cause))?
            .into_owned();
        let Some(name) = full_name.strip_suffix(".npy") else {
            continue;
        };
        let array = NpyFile::new(BufReader::new(member));
        let dimensions = array
            .as_ref()
            .map_or(Vec::new(), |array| array.shape().to_vec());
        let content = array.and_then(|array| content(array, bytes, spool));
        entries.push(Entry::shaped(
            name,
            content.unwrap_or_else(|cause| {
                Content::Faulty(format!("it is damaged or truncated: {cause}"))
            }),
            &dimensions,
        ));
    }
    if entries.is_empty() {
        refuse!(
            Input,
            "{} is a zip file without numpy arrays. If it is a spreadsheet, save it as CSV",
            path.display()
        );
    }
    Ok(Frame::new("npz", entries))
}

fn content(array: NpyFile<impl Read>, file_bytes: u64, spool: &Spool) -> io::Result<Content> {
    let DType::Plain(element) = array.dtype() else {
        return Ok(Content::Skipped("not numbers".into()));
    };
    if array.uses_pickled_array() {
        return Ok(Content::Skipped(
            "pickled objects, which are never loaded".into(),
        ));
    }
    let width = match table_width(array.shape())
        .and_then(|width| check_declared_size(array.shape(), file_bytes).map(|()| width))
    {
        Ok(width) => width,
        Err(content) => return Ok(content),
    };
    let kind = if element.type_char() == TypeChar::Float {
        Kind::Real
    } else {
        Kind::Integer
    };
    let shape = Shape::new(array.shape()[0] as usize, width, kind);
    match (element.type_char(), element.size_field()) {
        (TypeChar::Float, 2) => numbers(array, shape, spool, half::f16::to_f64),
        (TypeChar::Float, 4) => numbers::<f32>(array, shape, spool, f64::from),
        (TypeChar::Float, 8) => numbers::<f64>(array, shape, spool, f64::from),
        (TypeChar::Int, 1) => numbers::<i8>(array, shape, spool, f64::from),
        (TypeChar::Int, 2) => numbers::<i16>(array, shape, spool, f64::from),
        (TypeChar::Int, 4) => numbers::<i32>(array, shape, spool, f64::from),
        (TypeChar::Int, 8) => numbers(array, shape, spool, |value: i64| value as f64),
        (TypeChar::Uint, 1) => numbers::<u8>(array, shape, spool, f64::from),
        (TypeChar::Uint, 2) => numbers::<u16>(array, shape, spool, f64::from),
        (TypeChar::Uint, 4) => numbers::<u32>(array, shape, spool, f64::from),
        (TypeChar::Uint, 8) => numbers(array, shape, spool, |value: u64| value as f64),
        (TypeChar::Bool, _) => numbers::<bool>(array, shape, spool, f64::from),
        (TypeChar::UnicodeStr | TypeChar::ByteStr, ..=4096) if width == 1 => {
            let texts: Vec<String> = array
                .data()
                .map_err(io::Error::other)?
                .collect::<io::Result<_>>()?;
            Ok(text_content(
                texts
                    .iter()
                    .map(|text| Some(text).filter(|text| !text.is_empty())),
            ))
        }
        _ => Ok(Content::Skipped("not numbers".into())),
    }
}

fn numbers<T: Deserialize>(
    array: NpyFile<impl Read>,
    shape: Shape,
    spool: &Spool,
    widen: fn(T) -> f64,
) -> io::Result<Content> {
    // Fortran order, as `DataFrame.to_numpy` gives, stores one column after another.
    let by_column = array.order() == Order::Fortran && shape.width > 1;
    let axes: Vec<usize> = array.shape()[1..]
        .iter()
        .map(|&size| size as usize)
        .collect();
    let run = if by_column { 1 } else { shape.width };
    let mut stored = spool.array(run);
    let mut row = Vec::new();
    for value in array.data::<T>().map_err(io::Error::other)? {
        row.push(widen(value?));
        if row.len() == run {
            stored.push(&row).map_err(io::Error::other)?;
            row.clear();
        }
    }
    let stored = stored
        .finish(shape.kind.clone())
        .map_err(io::Error::other)?;
    Ok(Content::Array(if by_column {
        std::sync::Arc::new(ByColumn {
            stored,
            shape,
            axes,
        })
    } else {
        stored
    }))
}

struct ByColumn {
    stored: super::array::Shared,
    shape: Shape,
    axes: Vec<usize>,
}

impl super::array::Array for ByColumn {
    fn shape(&self) -> &Shape {
        &self.shape
    }

    fn read(&self, rows: std::ops::Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let mut columns = Vec::new();
        for column in 0..self.shape.width {
            // The same index with its axes reversed.
            let (stored, _) = self
                .axes
                .iter()
                .rev()
                .fold((0, column), |(stored, rest), size| {
                    (stored * size + rest % size, rest / size)
                });
            let start = stored * self.shape.rows;
            self.stored
                .read(start + rows.start..start + rows.end, &mut columns)?;
        }
        out.extend((0..rows.len()).flat_map(|row| columns[row..].iter().step_by(rows.len())));
        Ok(())
    }
}
