//! The WGSL sources, and the constants that size them.

use super::Gpu;
use crate::Result;
use crate::base::monitor::lock;
use crate::compute::Head;
use crate::compute::Layout;

/// A shader with its constants. They are `const` and not `override`, because they size private arrays.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Kernel {
    name: &'static str,
    sizes: Vec<(&'static str, usize)>,
    switches: Vec<(&'static str, bool)>,
    /// Threads per workgroup, where the kernel needs a particular number.
    pub group: Option<u32>,
}

impl Kernel {
    pub fn new(
        name: &'static str,
        sizes: &[(&'static str, usize)],
        switches: &[(&'static str, bool)],
    ) -> Self {
        Self {
            name,
            sizes: sizes.to_vec(),
            switches: switches.to_vec(),
            group: None,
        }
    }

    pub fn over_rows(name: &'static str, layout: Layout) -> Self {
        Self::new(
            name,
            &[("WIDTH", layout.width), ("OUTPUTS", layout.outputs)],
            &[("CENSORED", layout.head == Head::Censored)],
        )
    }

    fn source(&self, group: u32) -> String {
        const ROWS: &str = include_str!("../../../shaders/rows.wgsl");
        let files = match self.name {
            "predict" => [ROWS, include_str!("../../../shaders/predict.wgsl")],
            "gradient" => [ROWS, include_str!("../../../shaders/gradient.wgsl")],
            "information" => [ROWS, include_str!("../../../shaders/information.wgsl")],
            "moments" => ["", include_str!("../../../shaders/moments.wgsl")],
            "sweep" => ["", include_str!("../../../shaders/sweep.wgsl")],
            "network" => ["", include_str!("../../../shaders/network.wgsl")],
            _ => ["", include_str!("../../../shaders/sum.wgsl")],
        };
        let sizes: String = self
            .sizes
            .iter()
            .map(|(name, size)| format!("const {name} = {size}u;\n"))
            .collect();
        let switches: String = self
            .switches
            .iter()
            .map(|(name, on)| format!("const {name} = {on};\n"))
            .collect();
        let common = include_str!("../../../shaders/common.wgsl");
        format!(
            "const GROUP = {}u;\n{sizes}{switches}{common}{}",
            self.group.unwrap_or(group),
            files.concat()
        )
    }
}

impl Gpu {
    pub(super) fn pipeline(&self, kernel: &Kernel) -> Result<wgpu::ComputePipeline> {
        let compile = || {
            let source = wgpu::ShaderSource::Wgsl(kernel.source(self.tuning.group).into());
            let mut checks = wgpu::ShaderRuntimeChecks::checked();
            checks.force_loop_bounding = false;
            // SAFETY: every loop in shaders/ counts up to a bound. Bounds checks on memory stay on.
            let module = unsafe {
                self.device.create_shader_module_trusted(
                    wgpu::ShaderModuleDescriptor {
                        label: Some(kernel.name),
                        source,
                    },
                    checks,
                )
            };
            self.device
                .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                    label: Some(kernel.name),
                    layout: None,
                    module: &module,
                    entry_point: Some("main"),
                    // The one kernel with workgroup memory writes all of it before reading any.
                    compilation_options: wgpu::PipelineCompilationOptions {
                        zero_initialize_workgroup_memory: false,
                        ..Default::default()
                    },
                    cache: None,
                })
        };
        let pipeline = lock(&self.pipelines)
            .entry(kernel.clone())
            .or_insert_with(compile)
            .clone();
        self.check().map(|()| pipeline)
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use wgpu::naga;

    use super::super::dispatch::Job;
    use super::*;

    #[test]
    fn every_shader_is_valid_and_lays_out_its_job_as_rust_does() {
        let sizes = [
            "WIDTH", "OUTPUTS", "VECTORS", "UNITS", "LOW", "INPUTS", "HIDDEN",
        ]
        .map(|name| (name, 5));
        for name in [
            "predict",
            "gradient",
            "information",
            "moments",
            "sweep",
            "network",
            "sum",
        ] {
            for on in [false, true] {
                let source = Kernel::new(
                    name,
                    &sizes,
                    &[("CENSORED", on), ("GAUSSIAN", on), ("GRADIENT", on)],
                )
                .source(64);
                let module = naga::front::wgsl::parse_str(&source)
                    .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
                naga::valid::Validator::new(
                    naga::valid::ValidationFlags::all(),
                    naga::valid::Capabilities::empty(),
                )
                .validate(&module)
                .unwrap();
                let job = module
                    .types
                    .iter()
                    .find(|(_, kind)| kind.name.as_deref() == Some("Job"))
                    .unwrap()
                    .1;
                let naga::TypeInner::Struct { members, span } = &job.inner else {
                    panic!("Job is not a struct")
                };
                let offsets: Vec<_> = members
                    .iter()
                    .map(|member| (member.name.as_deref().unwrap(), member.offset as usize))
                    .collect();
                let expected = [
                    ("first", offset_of!(Job, first)),
                    ("count", offset_of!(Job, count)),
                    ("members", offset_of!(Job, members)),
                    ("per_chunk", offset_of!(Job, per_chunk)),
                ];
                assert_eq!(
                    (offsets, *span as usize),
                    (expected.to_vec(), size_of::<Job>())
                );
            }
        }
    }
}
