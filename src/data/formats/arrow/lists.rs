//! Takes Arrow's nested lists apart.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, FieldRef};

use crate::data::formats::memory::widen;

fn item_field(data_type: &DataType) -> Option<&FieldRef> {
    match data_type {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// Returns None if the type is not a list.
pub fn item_type(data_type: &DataType) -> Option<&DataType> {
    item_field(data_type).map(|item| item.data_type())
}

/// The items of an array of lists.
pub struct Items {
    pub items: ArrayRef,
    /// List `i` is `items[edges[i]..edges[i + 1]]`.
    pub edges: Vec<usize>,
}

/// Returns None if the array does not hold lists.
pub fn items(array: &ArrayRef) -> Result<Option<Items>, ArrowError> {
    let Some(item) = item_field(array.data_type()) else {
        return Ok(None);
    };
    let list = cast(array, &DataType::LargeList(item.clone()))?;
    let list = list.as_list::<i64>();
    let first = list.offsets()[0] as usize;
    let edge = |&offset: &i64| offset as usize - first;
    let edges: Vec<usize> = list.offsets().iter().map(edge).collect();
    Ok(Some(Items {
        items: list.values().slice(first, edges[edges.len() - 1]),
        edges,
    }))
}

/// Returns the dimensions of one row: 1, and then the length of the first list at each depth.
pub fn dimensions_of(array: &ArrayRef, row: usize) -> Result<Vec<u64>, ArrowError> {
    let mut dimensions = vec![1];
    let mut first = array.slice(row, 1);
    while let Some(Items { items, .. }) = items(&first)? {
        dimensions.push(items.len() as u64);
        first = items.slice(0, items.len().min(1));
    }
    Ok(dimensions)
}

/// All the numbers under an array, with NaN for null.
pub struct Flat {
    pub values: Vec<f64>,
    /// Row `i` is `values[edges[i]..edges[i + 1]]`. This is None if each row has one value.
    edges: Option<Vec<usize>>,
}

impl Flat {
    pub fn of(array: &ArrayRef) -> Result<Self, ArrowError> {
        if let Some(Items { items, edges }) = items(array)? {
            let inner = Self::of(&items)?;
            let edges = Some(edges.iter().map(|&item| inner.edge(item)).collect());
            return Ok(Self { edges, ..inner });
        }
        let mut values = doubles(array)?;
        for nulls in array
            .logical_nulls()
            .iter()
            .filter(|nulls| nulls.null_count() > 0)
        {
            let gaps = values
                .iter_mut()
                .zip(nulls)
                .filter(|(_, is_valid)| !is_valid);
            gaps.for_each(|(value, _)| *value = f64::NAN);
        }
        Ok(Self {
            values,
            edges: None,
        })
    }

    fn edge(&self, row: usize) -> usize {
        self.edges.as_ref().map_or(row, |edges| edges[row])
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[self.edge(row)..self.edge(row + 1)]
    }

    pub fn has_only_rows_of(&self, width: usize) -> bool {
        match &self.edges {
            None => width == 1,
            Some(edges) => edges.windows(2).all(|pair| pair[1] - pair[0] == width),
        }
    }
}

/// Arrow's own casts are built without optimisation, so the usual types do not go through them.
fn doubles(array: &ArrayRef) -> Result<Vec<f64>, ArrowError> {
    fn widened<T: ArrowPrimitiveType<Native: Into<f64>>>(array: &ArrayRef) -> Vec<f64> {
        let mut values = Vec::new();
        widen(array.as_primitive::<T>().values(), &mut values);
        values
    }
    Ok(match array.data_type() {
        DataType::Float32 => widened::<Float32Type>(array),
        DataType::Int8 => widened::<Int8Type>(array),
        DataType::UInt8 => widened::<UInt8Type>(array),
        DataType::Int16 => widened::<Int16Type>(array),
        DataType::Int32 => widened::<Int32Type>(array),
        DataType::Int64 => array
            .as_primitive::<Int64Type>()
            .values()
            .iter()
            .map(|&value| value as f64)
            .collect(),
        DataType::Boolean => array.as_boolean().values().iter().map(f64::from).collect(),
        _ => widened::<Float64Type>(&cast(array, &DataType::Float64)?),
    })
}
