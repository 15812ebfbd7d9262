//! Reads and writes the policy file. docs/questions.md lists its contents.
//!
//! Version 1 holds a linear policy's arrays. Version 2 adds the whole model as JSON, and is written
//! only when the arrays do not say it all. Version 3 gives a network a linear path.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

use npyz::{DType, Serialize, WriterBuilder};

use super::continuous::ContinuousAction;
use super::model::{Body, Column, Linear, Model};
use crate::data::hdf5::Writer;
use crate::data::{Members, Written};
use crate::design::Terms;
use crate::{Error, Result};

const FORMAT: &str = Written::Policy.format();

#[derive(Default)]
struct Contents {
    version: i64,
    texts: Vec<(&'static str, Vec<String>)>,
    /// Each array has a name, dimensions and values.
    arrays: Vec<(&'static str, Vec<usize>, Vec<f64>)>,
}

impl Contents {
    fn of(model: &Model) -> Self {
        let mut contents = Self::default();
        let scores_all = model.places.len() == model.actions.len();
        let is_plain = scores_all
            && !model.masked
            && model.per_action_features() == 0
            && model.continuous.iter().all(ContinuousAction::is_plain);

        if let (Body::Linear(Linear { weights, sigma, .. }), true) = (&model.body, is_plain) {
            let terms = model.terms.len();
            let mut placed: Vec<_> = model.places.iter().zip(weights).collect();
            placed.sort_by_key(|(place, _)| *place);
            let weights: Vec<&Vec<f64>> = placed.into_iter().map(|(_, row)| row).collect();
            contents.arrays = vec![
                (
                    "weights",
                    vec![weights.len(), terms],
                    weights
                        .iter()
                        .flat_map(|row| &row[..terms])
                        .copied()
                        .collect(),
                ),
                (
                    "intercepts",
                    vec![weights.len()],
                    weights.iter().map(|row| row[terms]).collect(),
                ),
                ("sigma", vec![sigma.len()], sigma.clone()),
            ];
        }
        contents.texts = vec![
            ("terms", model.terms.names()),
            ("actions", model.actions.clone()),
        ];
        contents.version = 1;
        if contents.arrays.is_empty() || !model.terms.are_features(model.features.len()) {
            contents.texts.push(("model", vec![to_json(model)]));
            contents.version = match &model.body {
                Body::Network(network) if network.linear_path.is_some() => 3,
                _ => 2,
            };
        }
        contents
    }
}

pub fn to_json(model: &Model) -> String {
    serde_json::to_string(model).unwrap_or_default()
}

pub fn from_json(text: &str) -> Result<Model, String> {
    checked(serde_json::from_str(text).map_err(|cause| format!("its model is damaged: {cause}"))?)
}

fn checked(model: Model) -> Result<Model, String> {
    let is_sound = model.is_sound();
    is_sound
        .then_some(model)
        .ok_or("its parts do not fit each other".into())
}

/// The kind of file follows from the `name` that the `draft` will get.
pub fn write(model: &Model, name: &Path, draft: &Path) -> Result<()> {
    let contents = Contents::of(model);
    match name.extension().and_then(OsStr::to_str) {
        Some("h5" | "hdf5") => write_hdf5(&model.family, contents, draft),
        _ => write_npz(&model.family, contents, draft).map_err(|cause| Error::file(draft, cause)),
    }
}

pub fn read(path: &Path) -> Result<Model> {
    let members = Members::read(
        path,
        &["format", "family", "terms", "actions", "model"],
        &["format_version", "weights", "intercepts", "sigma"],
    )?;
    let model = match (members.texts("format"), members.numbers("format_version")) {
        ([format], &[1.0]) if format == FORMAT => checked(of_arrays(&members)),
        ([format], &[2.0 | 3.0]) if format == FORMAT => from_json(&members.texts("model").concat()),
        ([format], [version]) if format == FORMAT => Err(format!(
            "it has version {version}, and needs a newer policyspace"
        )),
        _ => Err("psi imitate did not write it".into()),
    };
    model.map_err(|why| {
        Error::Input(message!(
            "cannot load a policy from {}: {why}",
            path.display()
        ))
    })
}

/// A version 1 file knows its terms and not their features, so each level is a column of its own.
fn of_arrays(members: &Members) -> Model {
    let [terms, actions] = ["terms", "actions"].map(|name| members.texts(name));
    let [slopes, intercepts, sigma] =
        ["weights", "intercepts", "sigma"].map(|name| members.numbers(name));
    let rows = slopes.chunks(terms.len().max(1)).zip(intercepts);
    let column = |(term, name): (usize, &String)| Column {
        name: name.clone(),
        levels: None,
        is_read: slopes
            .iter()
            .skip(term)
            .step_by(terms.len())
            .any(|&slope| slope != 0.0),
    };
    Model {
        family: members.texts("family").concat(),
        features: terms.iter().enumerate().map(column).collect(),
        terms: Terms::of_columns(terms),
        actions: actions.to_vec(),
        places: (0..actions.len()).collect(),
        constants: vec![0.0; actions.len()],
        continuous: vec![ContinuousAction::PLAIN; sigma.len()],
        masked: false,
        body: Body::Linear(Linear {
            weights: rows
                .map(|(slopes, &intercept)| [slopes, &[intercept]].concat())
                .collect(),
            shared: Vec::new(),
            sigma: sigma.to_vec(),
        }),
    }
}

fn write_hdf5(family: &str, contents: Contents, path: &Path) -> Result<()> {
    let writer = Writer::create(path, Written::Policy, contents.version)?;
    writer.text_attribute("family", family)?;
    for (name, texts) in contents.texts {
        writer.texts(name, &texts)?;
    }
    for (name, dimensions, values) in contents.arrays {
        writer.array(name, &dimensions, &values)?;
    }
    writer.close()
}

fn write_npz(family: &str, contents: Contents, path: &Path) -> io::Result<()> {
    let mut members = vec![
        ("format", texts(&[], &[FORMAT])?),
        ("format_version", npy("<i8", &[], [&contents.version])?),
        ("family", texts(&[], &[family])?),
    ];
    for (name, strings) in contents.texts {
        members.push((name, texts(&[strings.len()], &strings)?));
    }
    for (name, dimensions, values) in contents.arrays {
        members.push((name, npy("<f8", &dimensions, &values)?));
    }
    let mut archive = zip::ZipWriter::new(std::fs::File::create(path)?);
    for (name, bytes) in members {
        archive.start_file(
            format!("{name}.npy"),
            zip::write::SimpleFileOptions::default(),
        )?;
        archive.write_all(&bytes)?;
    }
    Ok(archive.finish().map(drop)?)
}

fn texts<S: AsRef<str>>(dimensions: &[usize], texts: &[S]) -> io::Result<Vec<u8>> {
    let longest = texts
        .iter()
        .map(|text| text.as_ref().chars().count())
        .fold(1, usize::max);
    npy(
        &format!("<U{longest}"),
        dimensions,
        texts.iter().map(S::as_ref),
    )
}

fn npy<'a, T: Serialize + ?Sized + 'a>(
    element: &str,
    dimensions: &[usize],
    values: impl IntoIterator<Item = &'a T>,
) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let shape: Vec<u64> = dimensions.iter().map(|&size| size as u64).collect();
    let element = DType::Plain(element.parse().map_err(io::Error::other)?);
    let mut writer = npyz::WriteOptions::<T>::new()
        .dtype(element)
        .shape(&shape)
        .writer(&mut bytes)
        .begin_nd()?;
    values
        .into_iter()
        .try_for_each(|value| writer.push(value))?;
    writer.finish()?;
    Ok(bytes)
}
