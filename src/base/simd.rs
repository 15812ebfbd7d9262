//! Chooses the vector instructions at run time, so that one binary is fast everywhere.

/// The best that the processor has. `PSI_SIMD=avx2` or `none` holds it back, to test and compare.
pub fn instruction_set() -> pulp::Arch {
    static CHOSEN: std::sync::LazyLock<pulp::Arch> =
        std::sync::LazyLock::new(|| match std::env::var("PSI_SIMD").as_deref() {
            Ok("none") => pulp::Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            Ok("avx2") => pulp::x86::V3::try_new().map_or(pulp::Arch::Scalar, pulp::Arch::V3),
            _ => pulp::Arch::new(),
        });
    *CHOSEN
}

/// Runs `work`, compiled for `set`. The closure must be marked `#[inline(always)]`. The `FnOnce`
/// bound matters too: any other kind is called through a shim that is compiled without those
/// instructions.
#[inline(always)]
pub fn run_on<T>(set: impl pulp::Simd, work: impl FnOnce() -> T) -> T {
    set.vectorize(work)
}

/// Runs plain loops with the best instructions. See [`run_on`].
#[inline(always)]
pub fn run<T>(work: impl FnOnce() -> T) -> T {
    instruction_set().dispatch(work)
}
