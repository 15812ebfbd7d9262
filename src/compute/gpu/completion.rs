//! Checks that every workgroup of every dispatch ran to its end.
//!
//! A driver may skip a dispatch, abort a submission or cut loops short, and report nothing. Its
//! results would then be zeros, or those of the work before.

use bytemuck::{Pod, Zeroable};

/// Each thread ends with a loop of this many iterations. A loop that is cut short takes only one.
pub const PROBE_ITERATIONS: u32 = 3;
/// Where shaders/common.wgsl expects the completion counts.
pub const BINDING: u32 = 7;

/// What a dispatch counts as it runs. Its twin is in shaders/common.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Counts {
    groups: u32,
    /// This counts threads, and not workgroups.
    cut_short: u32,
}

/// The number of workgroups that a dispatch should report.
pub struct Expected {
    pub kernel: &'static str,
    pub groups: u32,
}

/// Describes the first dispatch that did not run in full.
pub fn first_failure(expected: &[Expected], counts: &[Counts]) -> Option<String> {
    let fault = |(Expected { kernel, groups }, counted): (&Expected, &Counts)| {
        if counted.groups != *groups {
            let ran = counted.groups;
            return Some(format!(
                "the kernel `{kernel}` ran {ran} of its {groups} workgroups"
            ));
        }
        (counted.cut_short > 0).then(|| format!("the driver cut the kernel `{kernel}` short"))
    };
    expected.iter().zip(counts).find_map(fault)
}

#[cfg(test)]
mod tests {
    use super::super::twins::{assert_twins, training};
    use super::*;

    #[test]
    fn the_shader_lays_out_the_counts_as_rust_does() {
        assert_twins!(training(true), Counts: groups, cut_short);
    }
}
