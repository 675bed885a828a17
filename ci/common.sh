# shellcheck shell=bash
# Sourced by the scripts beside it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deps=$root/build/deps
cores=$(getconf _NPROCESSORS_ONLN)

# build PRESET FOLDER [TARGET...]
build() {
  (cd "$root" && cmake --preset "$1" --log-level=WARNING >/dev/null)
  ninja -C "$root/$2" -j "$cores" "${@:3}"
}

# Points Vulkan at the software driver alone, under the validation layer. A test that finds no device then fails.
use_lavapipe() {
  local drivers=("$deps"/lavapipe/share/vulkan/icd.d/lvp_icd*.json)
  export VK_ICD_FILENAMES=${drivers[0]} VK_DRIVER_FILES=${drivers[0]}
  export SHOHIN_VULKAN_VALIDATION=1 SHOHIN_REQUIRE_VULKAN=1 VK_LAYER_PATH=$deps/validation/share/vulkan/explicit_layer.d
  # On small models, optimising the shaders takes far longer than running them.
  export GALLIVM_PERF=nopt MESA_SHADER_CACHE_DIR=$root/build/cache XDG_CACHE_HOME=$root/build/cache
}
