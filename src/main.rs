//! The `psi` program.

fn main() -> std::process::ExitCode {
    policyspace::cli::main()
}
