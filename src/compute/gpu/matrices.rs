//! The cooperative matrices that an adapter offers.

use wgpu::{CooperativeScalarType as Scalar, Features};

pub const FEATURES: Features =
    Features::EXPERIMENTAL_COOPERATIVE_MATRIX.union(Features::SHADER_F16);

/// wgpu reports 64 for Metal, whose matrices exist only on Apple's own GPUs.
const APPLE_SUBGROUP: usize = 32;
/// Up to this size, the high and low parts of a number both fit an f16.
const LARGEST_FACTOR: f32 = 32_768.0;

/// The shape of a device's matrix units. See shaders/cooperative.wgsl.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Matrices {
    pub side: usize,
    /// The largest subgroup size. Smaller subgroups repeat each other's work, and give the same
    /// result.
    pub subgroup: usize,
}

impl Matrices {
    /// Finds the largest square tiles of f16 with f32 sums.
    pub fn of(adapter: &wgpu::Adapter) -> Option<Self> {
        let is_wanted = std::env::var_os("PSI_MATRICES").is_none_or(|value| value != "none");
        if !is_wanted || !adapter.features().contains(FEATURES) {
            return None;
        }
        let shapes = adapter.cooperative_matrix_properties().into_iter();
        let mixed =
            shapes.filter(|shape| (shape.ab_type, shape.cr_type) == (Scalar::F16, Scalar::F32));
        let square =
            mixed.filter(|shape| shape.m_size == shape.n_size && shape.m_size == shape.k_size);
        Some(Self {
            side: square.map(|shape| shape.m_size).max()? as usize,
            subgroup: match adapter.get_info() {
                info if info.backend == wgpu::Backend::Metal => APPLE_SUBGROUP,
                info => info.subgroup_max_size as usize,
            },
        })
    }

    pub fn group(self) -> usize {
        4 * self.subgroup
    }

    /// Counts the workgroups for a product of this shape.
    pub fn blocks(self, rows: usize, columns: usize) -> usize {
        let block = 4 * self.side;
        rows.div_ceil(block) * columns.div_ceil(block)
    }

    pub fn threads(self, rows: usize, columns: usize) -> usize {
        self.blocks(rows, columns) * self.group()
    }
}

pub fn fits_halves(value: f32) -> bool {
    value.abs() <= LARGEST_FACTOR
}
