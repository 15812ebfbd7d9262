//! Every dispatch answers a completion check, which proves that all of it ran.
//!
//! A driver may skip a dispatch, abort a submission or cut loops short, and report nothing. Its
//! results would then be zeros, or those of the work before.

use bytemuck::{Pod, Zeroable};

/// Turns of the loop that ends each thread. A loop that is cut short takes only one.
pub const TURNS: u32 = 3;
/// Where shaders/common.wgsl expects the completion counts.
pub const BINDING: u32 = 7;

/// Its twin is in shaders/common.wgsl.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Answer {
    groups: u32,
    /// Threads, and not groups.
    cut_short: u32,
}

/// One dispatch, as it should answer.
pub struct Call {
    pub kernel: &'static str,
    pub groups: u32,
}

/// What is wrong with the first dispatch that did not answer in full.
pub fn absence(calls: &[Call], answers: &[Answer]) -> Option<String> {
    let fault = |(Call { kernel, groups }, answer): (&Call, &Answer)| {
        if answer.groups != *groups {
            let ran = answer.groups;
            return Some(format!(
                "the kernel `{kernel}` ran {ran} of its {groups} workgroups"
            ));
        }
        (answer.cut_short > 0).then(|| format!("the driver cut the kernel `{kernel}` short"))
    };
    calls.iter().zip(answers).find_map(fault)
}

#[cfg(test)]
mod tests {
    use super::super::twins::{assert_twins, training};
    use super::*;

    #[test]
    fn the_shader_lays_out_an_answer_as_rust_does() {
        assert_twins!(training(true), Answer: groups, cut_short);
    }
}
