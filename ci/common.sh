# shellcheck shell=bash
# Settings and functions that the other scripts in this folder source.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deps=$root/build/deps
cores=$(getconf _NPROCESSORS_ONLN)
# One compiler process can take 1.5 GB and a Jetson has six cores for its 8 GB, so memory also limits the number of jobs.
memory=$(sysctl -n hw.memsize 2>/dev/null || echo $(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE))))
compilers=$((memory / 2000000000 + 1))
((compilers < cores)) || compilers=$cores

# with_lock FILE COMMAND...: runs the command while no other script holds the same lock, because .ci/run runs several
# scripts at once. macOS has no flock, so scripts must be run one at a time there.
with_lock() {
  if command -v flock >/dev/null; then
    mkdir -p "$(dirname "$1")"
    (
      flock 9
      # The descriptor is closed for the command, so that a process that outlives it cannot keep the lock.
      "${@:2}" 9>&-
    ) 9>"$1"
  else
    "${@:2}"
  fi
}

configure() {
  (cd "$root" && cmake --preset "$1" --log-level=WARNING >/dev/null)
}

configure_and_compile() {
  configure "$1"
  ninja -C "$root/$2" -j "$compilers" "${@:3}"
}

# build PRESET FOLDER [TARGET...]: configures the preset, whose build folder is FOLDER, and builds the targets.
build() {
  with_lock "$root/$2/.lock" configure_and_compile "$@"
}

# Builds build/oldest/shohin with JetPack 6's CMake, compiler and libraries, and with ThreadSanitizer.
build_oldest() {
  PATH=$deps/cmake/cmake/data/bin:$PATH build oldest build/oldest shohin
}

# run_ctest FOLDER [OPTION...]: the timeout applies to any test that has no TIMEOUT property of its own.
run_ctest() {
  ctest --test-dir "$root/$1" -j "$cores" --output-on-failure --no-tests=error --timeout 300 "${@:2}"
}

# These unit tests run parity on Vulkan for every weight type and tile shape, for the largest odd shapes, and over Mame's
# whole conversation. They take minutes on lavapipe, so ci/test leaves them to ci/vulkan_sweep.
vulkan_sweep_tests='^(Formats|GpuShapes)/Parity.*/vulkan_|^Models/Parity.*/vulkan_portable_(block_4096|odd_heads|qwen3_at_depth)'
# shellcheck disable=SC2034  # Those two scripts use it.
vulkan_sweep_tests+='|^Backends/Mame.ExactMode.*/vulkan_|^PlantedFaults.*Vulkan'

# Makes lavapipe, Mesa's software driver, the only Vulkan device, and turns on the validation layer. A test that finds no
# device then fails instead of skipping. A Mac keeps its own GPU, since lavapipe is not installed there.
use_lavapipe() {
  [[ $(uname -s) != Darwin ]] || return 0
  local drivers=("$deps"/lavapipe/share/vulkan/icd.d/lvp_icd*.json)
  export VK_ICD_FILENAMES=${drivers[0]} VK_DRIVER_FILES=${drivers[0]}
  export SHOHIN_VULKAN_VALIDATION=1 SHOHIN_REQUIRE_VULKAN=1 VK_LAYER_PATH=$deps/validation/share/vulkan/explicit_layer.d
  # With models this small, LLVM would spend far longer optimising the shaders than the tests spend running them.
  export GALLIVM_PERF=nopt MESA_SHADER_CACHE_DIR=$root/build/cache XDG_CACHE_HOME=$root/build/cache
}

# expect_a_greeting COMMAND...: fails unless this build of the program runs the built-in Mame 2 correctly on the CPU.
expect_a_greeting() {
  local reply prompt=$'<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n'
  reply=$("$@" complete -m mame2 --backend cpu -n 4 -p "$prompt")
  [[ $reply == 'Hello! I am'* ]] && return
  echo "$*: Mame 2 said: $reply" >&2
  return 1
}
