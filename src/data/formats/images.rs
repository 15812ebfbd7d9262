//! Images that stay in their files until one is needed.
//!
//! In place of its pixels, an array of images holds a handle for each. Layouts can then cut, join
//! and pick its rows as they do any other's.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::array::{Array, ArrayShape, Kind, Shared};
use super::element::{Class, Element};
use super::entry::{Content, Entry, IMAGES};
use super::spool::Spool;
use crate::Result;
use crate::base::monitor::lock;

/// A handle is its source's number times this, plus the image's index in that source.
const HANDLE_STRIDE: usize = 1 << 32;

/// One image, as its bytes.
pub struct Image {
    /// Its values in C order, or a whole file such as a PNG.
    pub bytes: Vec<u8>,
    /// The type as numpy spells it, such as `<f4`. It is empty for a whole file.
    pub dtype: String,
    /// The size along each axis.
    pub axes: Vec<u64>,
}

/// Gives the image in a row.
pub type ImageReader = Arc<dyn Fn(usize) -> Result<Image> + Send + Sync>;

#[derive(Clone)]
enum Source {
    Rows(ImageReader),
    /// Each row of these handles holds so many images, along its first axis.
    Batches(Shared, usize),
}

/// The images of one log. Clones share them.
#[derive(Clone, Default)]
pub struct Images(Arc<Mutex<Vec<Source>>>);

struct Handles {
    shape: ArrayShape,
    first: usize,
}

impl Array for Handles {
    fn shape(&self) -> &ArrayShape {
        &self.shape
    }

    fn read(&self, rows: Range<usize>, out: &mut Vec<f64>) -> Result<()> {
        let places = rows.start * self.shape.width..rows.end * self.shape.width;
        out.extend(places.map(|place| (self.first + place) as f64));
        Ok(())
    }
}

impl Image {
    /// Wraps values that are already in C order.
    pub(in crate::data) fn packed(bytes: Vec<u8>, element: Element, axes: &[u64]) -> Self {
        let order = if element.is_big_endian { '>' } else { '<' };
        let class = match element.class {
            Class::Real => 'f',
            Class::Signed => 'i',
            _ => 'u',
        };
        Self {
            bytes,
            dtype: format!("{order}{class}{}", element.bytes),
            axes: axes.to_vec(),
        }
    }

    /// Narrows numbers that were stored as `element`. Integers wider than a byte become 32-bit
    /// ones.
    pub(in crate::data) fn of(values: &[f64], element: Element, axes: &[u64]) -> Self {
        fn bytes<T: bytemuck::Pod>(values: &[f64], narrow: fn(f64) -> T) -> Vec<u8> {
            bytemuck::cast_slice(&Vec::from_iter(values.iter().copied().map(narrow))).to_vec()
        }
        let (bytes, dtype) = match (element.class, element.bytes) {
            (Class::Unsigned, 1) => (bytes(values, |value| value as u8), "u1"),
            (Class::Real, ..=4) => (bytes(values, |value| value as f32), "f4"),
            (Class::Real, _) => (bytes(values, |value| value), "f8"),
            _ => (bytes(values, |value| value as i32), "i4"),
        };
        Self {
            bytes,
            dtype: dtype.into(),
            axes: axes.to_vec(),
        }
    }
}

impl Images {
    fn register(&self, source: Source, rows: usize, width: usize) -> Shared {
        let mut sources = lock(&self.0);
        sources.push(source);
        Arc::new(Handles {
            shape: ArrayShape::new(rows, width, Kind::Real),
            first: sources.len() * HANDLE_STRIDE,
        })
    }

    /// Registers an array of these dimensions, rows first. It is not a feature unless the images
    /// are asked for.
    pub(in crate::data) fn entry(
        &self,
        name: &str,
        dimensions: &[u64],
        reader: ImageReader,
    ) -> Entry {
        let handles = self.register(Source::Rows(reader), dimensions[0] as usize, 1);
        Entry {
            dimensions: dimensions.to_vec(),
            aside: Some(IMAGES),
            ..Entry::new(name, Content::Array(handles), false)
        }
    }

    /// Registers a table whose rows are flattened images with these `axes`.
    pub(in crate::data) fn unflattened(&self, name: &str, array: Shared, axes: Vec<u64>) -> Entry {
        let dimensions = [&[array.shape().rows as u64], &axes[..]].concat();
        let element = match array.shape().kind {
            Kind::Real => Element::SINGLE,
            _ => Element::BYTE,
        };
        let reader = move |row: usize| {
            let mut values = Vec::new();
            array.read(row..row + 1, &mut values)?;
            Ok(Image::of(&values, element, &axes))
        };
        self.entry(name, &dimensions, Arc::new(reader))
    }

    /// Returns a handle for each of the `count` images in each row of `batches`.
    pub(in crate::data) fn unbatched(&self, batches: &Shared, count: usize) -> Shared {
        self.register(
            Source::Batches(batches.clone(), count),
            batches.shape().rows,
            count,
        )
    }

    /// `handle` must be a value of one of this log's arrays of images.
    pub fn read(&self, handle: f64) -> Result<Image> {
        let (number, place) = (
            handle as usize / HANDLE_STRIDE,
            handle as usize % HANDLE_STRIDE,
        );
        let source = lock(&self.0)[number - 1].clone();
        match source {
            Source::Rows(reader) => reader(place),
            Source::Batches(batches, count) => {
                let mut handles = Vec::new();
                batches.read(place / count..place / count + 1, &mut handles)?;
                let Image { bytes, dtype, axes } = self.read(handles[0])?;
                let each = bytes.len() / count;
                Ok(Image {
                    bytes: bytes[place % count * each..][..each].to_vec(),
                    axes: axes[1..].to_vec(),
                    dtype,
                })
            }
        }
    }
}

/// Copies images to the temporary file, from a format that can only be decoded front to back.
pub struct Copier {
    spool: Spool,
    dtype: String,
    axes: Vec<u64>,
    /// Each image's offset and length.
    places: Vec<(u64, usize)>,
}

impl Copier {
    pub fn new(spool: &Spool) -> Self {
        Self {
            spool: spool.clone(),
            dtype: String::new(),
            axes: Vec::new(),
            places: Vec::new(),
        }
    }

    pub fn push(&mut self, Image { bytes, dtype, axes }: Image) -> Result<()> {
        (self.dtype, self.axes) = (dtype, axes);
        self.places.push((self.spool.append(&bytes)?, bytes.len()));
        Ok(())
    }

    pub fn finish(self, name: &str, images: &Images) -> Entry {
        let dimensions = [&[self.places.len() as u64], &self.axes[..]].concat();
        let reader = move |row: usize| {
            let (offset, length) = self.places[row];
            let mut bytes = vec![0; length];
            self.spool.load(offset, &mut bytes)?;
            Ok(Image {
                bytes,
                dtype: self.dtype.clone(),
                axes: self.axes.clone(),
            })
        };
        images.entry(name, &dimensions, Arc::new(reader))
    }
}
