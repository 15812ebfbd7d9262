//! Assembles each kernel's WGSL source from its files and constants, and compiles it.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use wgpu::Features;

use super::matrices::Matrices;
use super::tiles::NARROW_GROUP;
use crate::compute::{Arena, Head, Layout, Likelihood};

/// Which part of the work one dispatch does. Its twin is in shaders/common.wgsl.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    pub first: u32,
    pub count: u32,
    pub members: u32,
    pub per_chunk: u32,
    /// Where the work on each chunk is split among dispatches: this one's first task, and how many.
    pub offset: u32,
    pub tasks: u32,
    /// Its index in the completion counts, and the length of the loop that shows that loops still
    /// run.
    pub place: u32,
    pub probe_iterations: u32,
}

impl Params {
    pub fn new(range: Range<usize>, members: usize, per_chunk: usize) -> Self {
        Self {
            first: range.start as u32,
            count: range.len() as u32,
            members: members as u32,
            per_chunk: per_chunk as u32,
            ..Self::zeroed()
        }
    }

    pub fn of_tasks(self, tasks: Range<usize>) -> Self {
        Self {
            offset: tasks.start as u32,
            tasks: tasks.len() as u32,
            ..self
        }
    }
}

/// A shader with its constants. They are `const` and not `override`, because they size private
/// arrays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kernel {
    OverRows(RowKernel, Layout),
    Cooperative(Product, Layout, Matrices),
    Moments {
        vectors: usize,
    },
    Affine,
    Sweep {
        units: usize,
        outputs: usize,
        low: usize,
    },
    Training {
        group: usize,
        state: usize,
        batch: usize,
        row: usize,
        discrete: bool,
        masked: bool,
    },
    CooperativeLayer {
        state: usize,
        matrices: Matrices,
    },
    Sum {
        adding: bool,
    },
}

/// The kernels of the linear likelihoods.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum RowKernel {
    Scores,
    Predict,
    Changes,
    Gradient,
    Narrow,
    Curvatures,
    Information,
    SharedScores,
    SharedGradient,
    SharedDeviations,
}

/// The two products of a gradient pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Product {
    Scores,
    Gradient,
}

/// The name and the text of a file in shaders/.
macro_rules! shader {
    ($name:literal) => {
        Shader {
            name: $name,
            text: include_str!(concat!("../../../shaders/", $name, ".wgsl")),
        }
    };
}

struct Shader {
    name: &'static str,
    text: &'static str,
}

impl RowKernel {
    fn shader(self) -> Shader {
        match self {
            Self::Scores => shader!("scores"),
            Self::Predict => shader!("predict"),
            Self::Changes => shader!("changes"),
            Self::Gradient => shader!("gradient"),
            Self::Narrow => shader!("narrow"),
            Self::Curvatures => shader!("curvatures"),
            Self::Information => shader!("information"),
            Self::SharedScores => shader!("shared_scores"),
            Self::SharedGradient => shader!("shared_gradient"),
            Self::SharedDeviations => shader!("shared_deviations"),
        }
    }

    /// Returns the source that comes between shaders/rows.wgsl and the kernel.
    fn imports(self) -> String {
        match self {
            Self::Scores => shader!("forward").text.into(),
            Self::Changes | Self::Narrow => shader!("step").text.into(),
            _ => String::new(),
        }
    }
}

impl Kernel {
    pub fn training(arena: &Arena, group: usize) -> Self {
        Self::Training {
            group,
            state: arena.state_size,
            batch: arena.batch,
            row: arena.perceptron.row_width(),
            discrete: !matches!(arena.perceptron.likelihood, Likelihood::Continuous(_)),
            masked: matches!(arena.perceptron.likelihood, Likelihood::Offered(_)),
        }
    }

    /// Returns the threads per workgroup, which are `usual` unless the kernel needs a particular
    /// number.
    pub fn group(self, usual: u32) -> u32 {
        match self {
            Self::Sweep { units, low, .. } => 1 << (units - low),
            Self::OverRows(RowKernel::Narrow, _) => NARROW_GROUP as u32,
            Self::Cooperative(.., matrices) | Self::CooperativeLayer { matrices, .. } => {
                matrices.group() as u32
            }
            Self::Training { group, .. } => group as u32,
            _ => usual,
        }
    }

    pub fn is_cooperative(self) -> bool {
        matches!(self, Self::Cooperative(..) | Self::CooperativeLayer { .. })
    }

    pub fn name(self) -> &'static str {
        self.shader().name
    }

    fn shader(self) -> Shader {
        match self {
            Self::OverRows(kernel, _) => kernel.shader(),
            Self::Cooperative(Product::Scores, ..) => shader!("cooperative_scores"),
            Self::Cooperative(Product::Gradient, ..) => shader!("cooperative_gradient"),
            Self::Moments { .. } => shader!("moments"),
            Self::Affine => shader!("affine"),
            Self::Sweep { .. } => shader!("sweep"),
            Self::Training { .. } => shader!("training"),
            Self::CooperativeLayer { .. } => shader!("cooperative_layer"),
            Self::Sum { .. } => shader!("sum"),
        }
    }

    /// Returns what the shader expects to find declared, besides shaders/common.wgsl.
    fn declarations(self) -> Vec<String> {
        let size = |name: &str, size: usize| format!("const {name} = {size}u;\n");
        let switch = |name: &str, on: bool| format!("const {name} = {on};\n");
        let rows = |layout: Layout| {
            [
                size("WIDTH", layout.width),
                size("OUTPUTS", layout.outputs),
                size("SHARED", layout.shared),
                switch("MASKED", layout.masked),
                switch("CENSORED", layout.head == Head::Censored),
                shader!("rows").text.to_owned(),
            ]
            .concat()
        };
        let cooperative = |Matrices { side, subgroup }| {
            [
                size("SIDE", side),
                size("SUBGROUP", subgroup),
                format!("alias Left = coop_mat{side}x{side}<f16, A>;\n"),
                format!("alias Right = coop_mat{side}x{side}<f16, B>;\n"),
                format!("alias Sums = coop_mat{side}x{side}<f32, C>;\n"),
                shader!("cooperative").text.to_owned(),
            ]
            .concat()
        };
        match self {
            Self::OverRows(kernel, layout) => vec![rows(layout), kernel.imports()],
            Self::Cooperative(_, layout, matrices) => vec![rows(layout), cooperative(matrices)],
            Self::CooperativeLayer { state, matrices } => vec![
                size("STATE", state),
                shader!("arena").text.to_owned(),
                cooperative(matrices),
            ],
            Self::Moments { vectors } => vec![size("VECTORS", vectors)],
            Self::Affine => Vec::new(),
            Self::Sweep {
                units,
                outputs,
                low,
            } => vec![
                size("UNITS", units),
                size("OUTPUTS", outputs),
                size("LOW", low),
            ],
            Self::Training {
                state,
                batch,
                row,
                discrete,
                masked,
                ..
            } => vec![
                size("STATE", state),
                size("BATCH", batch),
                size("ROW", row),
                switch("DISCRETE", discrete),
                switch("MASKED", masked),
                shader!("arena").text.to_owned(),
                shader!("layers").text.to_owned(),
                shader!("heads").text.to_owned(),
                shader!("optimiser").text.to_owned(),
            ],
            Self::Sum { adding } => vec![switch("ADDING", adding)],
        }
    }

    pub(super) fn source(self, usual_group: u32, features: Features) -> String {
        let group = self.group(usual_group);
        let common = shader!("common").text;
        let declarations = self.declarations().concat();
        let body = self.shader().text;
        let extensions = match self.is_cooperative() {
            true => "enable f16, wgpu_cooperative_matrix;\n",
            false => "",
        };
        let source = format!("{extensions}const GROUP = {group}u;\n{common}{declarations}{body}");
        // Only older Metal lacks `@coherent`, and there a barrier makes a workgroup's writes
        // visible anyway. Cooperative kernels read none of their writes, and their memory model
        // forbids it.
        match features.contains(Features::MEMORY_DECORATION_COHERENT) && !self.is_cooperative() {
            true => source,
            false => source.replace("@coherent ", ""),
        }
    }

    pub fn compile(self, device: &wgpu::Device, source: String) -> wgpu::ComputePipeline {
        let label = Some(self.name());
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let descriptor = wgpu::ShaderModuleDescriptor { label, source };
        let mut checks = wgpu::ShaderRuntimeChecks::checked();
        checks.force_loop_bounding = false;
        // SAFETY: every loop in shaders/ counts up to a bound. Bounds checks on memory stay on.
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: None,
            module: &module,
            entry_point: Some("main"),
            // Kernels with workgroup memory write all of it before reading any.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::twins::{assert_twins, training};
    use super::*;

    /// Every kernel, with all its switches set to `on`.
    fn kernels(on: bool) -> Vec<Kernel> {
        use RowKernel::*;
        let layout = Layout {
            head: if on { Head::Censored } else { Head::Softmax },
            width: 5,
            outputs: 5,
            shared: 5,
            masked: on,
        };
        let over_rows = [
            Scores,
            Predict,
            Changes,
            Gradient,
            Narrow,
            Curvatures,
            Information,
            SharedScores,
            SharedGradient,
            SharedDeviations,
        ];
        let over_rows = over_rows.map(|kernel| Kernel::OverRows(kernel, layout));
        let matrices = Matrices {
            side: if on { 16 } else { 8 },
            subgroup: 32,
        };
        let others = [
            Kernel::Cooperative(Product::Scores, layout, matrices),
            Kernel::Cooperative(Product::Gradient, layout, matrices),
            Kernel::Moments { vectors: 5 },
            Kernel::Affine,
            Kernel::Sweep {
                units: 11,
                outputs: 5,
                low: 5,
            },
            training(on),
            Kernel::CooperativeLayer {
                state: 160,
                matrices,
            },
            Kernel::Sum { adding: on },
        ];
        [&over_rows[..], &others].concat()
    }

    #[test]
    fn every_shader_is_valid_and_lays_out_its_params_as_rust_does() {
        for kernel in [false, true].into_iter().flat_map(kernels) {
            assert_twins!(kernel, Params: first, count, members, per_chunk, offset, tasks, place, probe_iterations);
        }
    }
}
