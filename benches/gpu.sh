#!/usr/bin/env bash
# Takes a prebuilt psi through everything that needs a real GPU, with no network, in under ten minutes.
#
#   benches/gpu.sh PSI OUT_FOLDER [CHECK_SCRIPT [DEEP_LOG]]
#
# CHECK_SCRIPT runs acceptance cases, as `CHECK_SCRIPT PSI --backend gpu`. DEEP_LOG is a deep agent's log, such
# as one of the zoo's; the default is data/drone.h5. The baseline needs torch, numpy and h5py in $PYTHON.
# PSI_SIZE=small tries the whole script on a software adapter.
set -uo pipefail
psi=$(realpath "${1:?name the psi program}")
out=${2:?name a folder for the results}
check=${3:-}
deep=${4:-$(dirname "$0")/../data/drone.h5}
python=${PYTHON:-python3}
export PSI_SIZE=${PSI_SIZE:-large}
mkdir -p "$out"
failed=0
outcomes=()

# Each part has its own limit, so that a slow one cannot cost the others their turn. They add up to 590 s.
part() {
  local name=$1 seconds=$2 began=$SECONDS outcome=passed
  shift 2
  echo "== $name"
  timeout "$seconds" "$@" 2>&1 | tee "$out/$name.txt" || case $? in
    124) outcome="ran out of time" ;;
    *) outcome=failed ;;
  esac
  [ "$outcome" = passed ] || failed=1
  outcomes+=("| $name | $outcome | $((SECONDS - began)) |")
}

# In Markdown, to paste into a bug report.
summary() {
  echo "$("$psi" --version) on $(uname -sm), at size $PSI_SIZE"
  printf '\n| Part | Outcome | Seconds |\n|---|---|---|\n'
  printf '%s\n' "${outcomes[@]}"
  printf '\n```\n'
  for name in devices targets deep baseline; do
    tail -n 12 "$out/$name.txt"
    echo
  done
  printf '```\n'
}

sweep() {
  local size=standard
  [ "$PSI_SIZE" = small ] && size=small
  for group in 32 64 128 256; do
    for rows in 256 1024 4096; do
      echo "group $group, chunk rows $rows"
      "$1" bench --backend gpu --size $size --group $group --chunk-rows $rows \
        --workload simplified-boltzmann,exhaustive-boltzmann | tail -n 2 || return
    done
  done
}

# The whole process, with default options. Later runs find the kernels in the driver's cache.
deep_agent() {
  TIMEFORMAT="%R s"
  for _ in 1 2 3; do
    time "$1" identify "$2" --json | "$3" -c 'import json, sys; r = json.load(sys.stdin); print(r["backend"], r["identified"])' || return
  done
}
export -f sweep deep_agent

part devices 30 "$psi" devices --measure
part targets 100 "$psi" bench --backend gpu --size "$PSI_SIZE"
part deep 30 bash -o pipefail -c 'deep_agent "$0" "$1" "$2"' "$psi" "$deep" "$python"
if [ -n "$check" ]; then
  part acceptance 180 "$python" "$check" "$psi" --backend gpu
else
  echo "== acceptance: skipped, as no check script was named"
fi
part baseline 170 "$python" "$(dirname "$0")/torch_baseline.py" "$psi"
part tiles 80 bash -o pipefail -c 'sweep "$0"' "$psi"
echo "== summary, also in $out/summary.md"
summary | tee "$out/summary.md"
exit $failed
