#!/usr/bin/env bash
# Runs the error-rate tests that are too long for `cargo test`. Run it after any change to a diagnostic.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo test --test suite -- --ignored
