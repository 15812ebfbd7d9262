#!/usr/bin/env bash
# Compiles the likelihood kernels for a card that need not be present, at four sizes of policy.
#
#   benches/kernels.sh COMPILER...
#
# COMPILER is run as `COMPILER... FILE.wgsl WIDTH=w OUTPUTS=o`. It must place those constants, shaders/common.wgsl and
# shaders/rows.wgsl before the file, and print its registers, spills and loops.
set -euo pipefail
shaders=$(dirname "$0")/../shaders
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
compiler=("${@:?name a compiler}")

# The last part is the kernel, and any before it are its imports.
compile() {
  local features=$1 actions=$2 file=$folder/${!#}.wgsl
  shift 2
  for part; do cat "$shaders/$part.wgsl"; done >"$file"
  "${compiler[@]}" "$file" WIDTH=$((features + 1)) OUTPUTS=$((actions - 1))
}

compile 16 4 step narrow
for size in "16 4" "64 8" "16 64" "512 18"; do
  for parts in "forward scores" predict "step changes" gradient curvatures information; do
    # shellcheck disable=SC2086
    compile $size $parts
  done
done
