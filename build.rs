//! Hashes the source, so that a cluster can tell whether its client and its workers are one build.

use std::io;
use std::path::Path;

/// FNV-1a, which unlike the standard hasher is the same in every release of Rust.
const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x0100_0000_01b3;

fn add(hash: u64, path: &Path) -> io::Result<u64> {
    if path.is_file() {
        // Git may end lines differently on Windows.
        let bytes = std::fs::read(path)?
            .into_iter()
            .filter(|&byte| byte != b'\r');
        return Ok(bytes.fold(hash, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME)
        }));
    }
    let mut paths = Vec::new();
    for entry in path.read_dir()? {
        paths.push(entry?.path());
    }
    // An editor's or a file manager's own files are no part of the build.
    paths.retain(|path| {
        path.is_dir()
            || path
                .extension()
                .is_some_and(|ending| ending == "rs" || ending == "wgsl")
    });
    paths.sort();
    paths.iter().try_fold(hash, |hash, path| add(hash, path))
}

fn main() -> io::Result<()> {
    let mut hash = FNV_OFFSET;
    for folder in ["src", "shaders"] {
        println!("cargo::rerun-if-changed={folder}");
        hash = add(hash, Path::new(folder))?;
    }
    println!("cargo::rustc-env=SOURCE_HASH={hash:016x}");
    Ok(())
}
