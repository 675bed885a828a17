# shellcheck shell=bash
# Sourced by the scripts beside it.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deps=$root/build/deps
cores=$(getconf _NPROCESSORS_ONLN)
# A compiler can take 1.5 GB, and a Jetson has six cores for its 8 GB.
memory=$(sysctl -n hw.memsize 2>/dev/null || echo $(($(getconf _PHYS_PAGES) * $(getconf PAGESIZE))))
compilers=$((memory / 2000000000 + 1))
((compilers < cores)) || compilers=$cores

# build PRESET FOLDER [TARGET...]
build() {
  (cd "$root" && cmake --preset "$1" --log-level=WARNING >/dev/null)
  ninja -C "$root/$2" -j "$compilers" "${@:3}"
}

# Points Vulkan at the software driver alone, under the validation layer. A test that finds no device then fails.
# A Mac keeps its own GPU, since lavapipe is not installed there.
use_lavapipe() {
  [[ $(uname -s) != Darwin ]] || return 0
  local drivers=("$deps"/lavapipe/share/vulkan/icd.d/lvp_icd*.json)
  export VK_ICD_FILENAMES=${drivers[0]} VK_DRIVER_FILES=${drivers[0]}
  export SHOHIN_VULKAN_VALIDATION=1 SHOHIN_REQUIRE_VULKAN=1 VK_LAYER_PATH=$deps/validation/share/vulkan/explicit_layer.d
  # On small models, optimising the shaders takes far longer than running them.
  export GALLIVM_PERF=nopt MESA_SHADER_CACHE_DIR=$root/build/cache XDG_CACHE_HOME=$root/build/cache
}

# expect_a_greeting COMMAND...: this form of the program must run the built-in Mame 2 on the CPU.
expect_a_greeting() {
  local reply prompt=$'<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n'
  reply=$("$@" complete -m mame2 --backend cpu -n 4 -p "$prompt")
  [[ $reply == 'Hello! I am'* ]] && return
  echo "$*: Mame 2 said: $reply" >&2
  return 1
}
