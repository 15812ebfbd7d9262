//! What a table's schema says of each column, before any row is decoded.

use std::collections::HashSet;
use std::path::Path;

use arrow_schema::{DataType, Field, Fields, Schema};
use serde_json::Value;

use super::lists::item_type;
use crate::Result;
use crate::base::error::refuse;
use crate::data::formats::array::Kind;
use crate::data::formats::context::{Context, Nesting, Role};
use crate::data::formats::entry::{Content, DATES, EMPTY, MAYBE_IMAGES};

/// A column, or a member of a struct, that becomes one array.
#[derive(Clone)]
pub struct Leaf {
    /// Field names from the root down.
    pub path: Vec<String>,
    pub name: String,
    pub role: Role,
    pub value_kind: Result<Kind, Content>,
    pub is_category: bool,
    /// The dimensions of one row, if the schema gives them for a flattened array.
    pub noted_axes: Vec<u64>,
    /// How many lists deep its values lie.
    pub depth: usize,
    /// Whether its outermost lists run over the steps of an episode.
    pub lists_steps: bool,
}

pub fn leaves(file: &Path, schema: &Schema, context: &Context) -> Result<Vec<Leaf>> {
    let mut leaves = Vec::new();
    let is_flat = has_action(schema.fields(), context);
    for field in schema.fields() {
        let Some(members) = fields_of_steps(field, context).filter(|_| !is_flat) else {
            collect(field, &[], context, &mut leaves);
            continue;
        };
        let first = leaves.len();
        for member in members {
            collect(member, &[], context, &mut leaves);
        }
        for leaf in &mut leaves[first..] {
            leaf.path.insert(0, field.name().clone());
            (leaf.depth, leaf.lists_steps) = (leaf.depth + 1, true);
        }
    }
    let mut names = HashSet::new();
    if let Some(leaf) = leaves.iter().find(|leaf| !names.insert(&leaf.name)) {
        refuse!(
            Input,
            "more than one column of {} is called {}; give each its own name",
            file.display(),
            leaf.name
        );
    }
    let nesting: Vec<Nesting> = leaves
        .iter()
        .map(|leaf| (&*leaf.name, leaf.depth))
        .collect();
    let rows_are_episodes =
        leaves.iter().any(|leaf| leaf.lists_steps) || (context.rows_are_episodes)(&nesting);
    let declared = declared_categories(schema);
    for leaf in &mut leaves {
        leaf.lists_steps = rows_are_episodes && leaf.depth > 0;
        leaf.is_category |= declared.contains(&leaf.name);
    }
    Ok(leaves)
}

/// RLDS keeps an episode as a list of structs, one for each step.
fn fields_of_steps<'a>(field: &'a Field, context: &Context) -> Option<&'a Fields> {
    let DataType::Struct(members) = item_type(field.data_type())? else {
        return None;
    };
    has_action(members, context).then_some(members)
}

fn has_action(fields: &Fields, context: &Context) -> bool {
    fields
        .iter()
        .any(|field| context.roles.role(field.name()) == Role::Action)
}

fn collect(field: &Field, parents: &[String], context: &Context, out: &mut Vec<Leaf>) {
    let path = [parents, std::slice::from_ref(field.name())].concat();
    match field.data_type() {
        // HuggingFace keeps an encoded image as its bytes and its path.
        DataType::Struct(members) if !members.is_empty() && members.find("bytes").is_none() => {
            for member in members {
                collect(member, &path, context, out);
            }
        }
        data_type => {
            let name = path.join("/");
            let role = context.roles.role(&name);
            let levels = std::iter::successors(Some(data_type), |list| item_type(list));
            let mut dimensions = noted_dimensions(field);
            out.push(Leaf {
                value_kind: role.width(&dimensions).and(value_kind(data_type, role)),
                is_category: matches!(data_type, DataType::Dictionary(..)),
                noted_axes: dimensions.split_off(1),
                depth: levels.count() - 1,
                lists_steps: false,
                path,
                name,
                role,
            });
        }
    }
}

/// Returns what a column holds, or why it is left out.
fn value_kind(data_type: &DataType, role: Role) -> Result<Kind, Content> {
    let skipped = |why: &str| Err(Content::Skipped(why.into()));
    if let Some(item) = item_type(data_type) {
        return value_kind(item, Role::Unknown);
    }
    match data_type {
        DataType::Dictionary(_, values) => value_kind(values, role),
        DataType::RunEndEncoded(_, values) => value_kind(values.data_type(), role),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Ok(Kind::text()),
        DataType::Null => skipped(EMPTY),
        other if other.is_integer() || *other == DataType::Boolean => Ok(Kind::Integer),
        other if other.is_floating() => Ok(Kind::Real),
        // A UUID, a date or a long decimal tells episodes apart as well as any name.
        other if role.holds_labels() && !other.is_nested() => Ok(Kind::text()),
        other if other.is_numeric() => Ok(Kind::Real),
        other if other.is_temporal() => skipped(DATES),
        _ => skipped(MAYBE_IMAGES),
    }
}

/// Returns the dimensions of one row, which Minari, HuggingFace, Ray and Arrow's tensors keep in
/// the metadata of a flattened array.
fn noted_dimensions(field: &Field) -> Vec<u64> {
    let notes = field.metadata();
    let extension = notes.get("ARROW:extension:metadata");
    let extension = extension.and_then(|json| serde_json::from_str::<Value>(json).ok());
    let extension = extension.unwrap_or_default();
    let sizes = |list: &Value| serde_json::from_value::<Vec<u64>>(list.clone()).ok();
    let mut dimensions = vec![1];
    let lists = [&extension, &extension[0], &extension["shape"]];
    dimensions.extend(lists.into_iter().find_map(sizes).unwrap_or_default());
    if let Some(noted) = notes.get("shape") {
        let sizes = noted.split(',');
        dimensions.extend(sizes.filter_map(|size| size.trim().parse::<u64>().ok()));
    }
    dimensions
}

/// Finds pandas' categoricals, which Parquet stores as their values, and HuggingFace's class
/// labels.
fn declared_categories(schema: &Schema) -> Vec<String> {
    let notes = |writer: &str| -> Value {
        let json = schema.metadata().get(writer);
        json.and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default()
    };
    let mut names = Vec::new();
    for column in notes("pandas")["columns"].as_array().into_iter().flatten() {
        if column["pandas_type"] == "categorical" {
            names.extend(column["field_name"].as_str().map(String::from));
        }
    }
    collect_class_labels(&notes("huggingface")["info"]["features"], "", &mut names);
    names
}

fn collect_class_labels(features: &Value, prefix: &str, names: &mut Vec<String>) {
    for (name, feature) in features.as_object().into_iter().flatten() {
        if [feature, &feature["feature"]]
            .iter()
            .any(|feature| feature["_type"] == "ClassLabel")
        {
            names.push(format!("{prefix}{name}"));
        } else {
            collect_class_labels(feature, &format!("{prefix}{name}/"), names);
        }
    }
}
