//! Checks, for tests, that a Rust struct has the same memory layout as its twin in a shader.

use wgpu::naga;
use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};

use super::kernel::Kernel;

macro_rules! assert_twins {
    ($kernel:expr, $name:ident: $($field:ident),+) => {
        let offsets = vec![$((stringify!($field).into(), std::mem::offset_of!($name, $field))),+];
        let in_shader = $crate::compute::gpu::twins::layout($kernel, stringify!($name));
        assert_eq!(in_shader, (offsets, size_of::<$name>()));
    };
}
pub(super) use assert_twins;

pub(super) fn training(discrete: bool) -> Kernel {
    Kernel::Training {
        group: 8,
        state: 160,
        batch: 128,
        row: 5,
        discrete,
        masked: discrete,
    }
}

/// Validates the shader, and returns each field's name and offset, and the struct's size.
pub(super) fn layout(kernel: Kernel, name: &str) -> (Vec<(String, usize)>, usize) {
    let source = kernel.source(64, wgpu::Features::all());
    let module = naga::front::wgsl::parse_str(&source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    let needed = match kernel {
        _ if kernel.is_cooperative() => {
            Capabilities::COOPERATIVE_MATRIX | Capabilities::SHADER_FLOAT16
        }
        Kernel::Training { .. } => Capabilities::MEMORY_DECORATION_COHERENT,
        _ => Capabilities::empty(),
    };
    let mut validator = Validator::new(ValidationFlags::all(), needed);
    validator.validate(&module).unwrap();

    let mut types = module.types.iter().map(|(_, kind)| kind);
    let twin = types.find(|kind| kind.name.as_deref() == Some(name));
    let naga::TypeInner::Struct { members, span } = &twin.unwrap().inner else {
        panic!("{name} is not a struct")
    };
    let place =
        |member: &naga::StructMember| (member.name.clone().unwrap(), member.offset as usize);
    (members.iter().map(place).collect(), *span as usize)
}
