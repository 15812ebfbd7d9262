//! The processor, in words.

use super::lanes;
use crate::base::words::count;

pub fn description() -> String {
    let threads = count(rayon::current_num_threads(), "thread");
    let vectors = match lanes::count::<f32>() {
        16 => "AVX-512",
        8 => "AVX2",
        1 => "no SIMD",
        _ => "128-bit SIMD",
    };
    format!("{threads}, {vectors}")
}
