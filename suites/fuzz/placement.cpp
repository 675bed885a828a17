// Fuzzes the rules of --place.
#include "runtime/placement.h"

#include "suites/fuzz/target.h"

namespace shohin::fuzz {
namespace {

const Model& eight_layers() {
  static const std::string bytes = [] {
    synth::Shape shape = minimal_shape("qwen35");
    shape.num_layers = 8;
    return generated(synth::make_blueprint({.shape = shape}));
  }();
  static const Model model(std::make_shared<gguf::File>("least", bytes_of(bytes)));
  return model;
}

void place(std::string_view rules) {
  const Model& model = eight_layers();
  for (const auto gpu_layers : {std::optional<size_t>(), std::optional<size_t>(3)}) {
    const Placement placement(model, gpu_layers, rules, Place::kGpu);
    const bool refused = is_refused([&] {
      const Placement again(model, {}, placement.description(), Place::kGpu);
      require(again.sublayers_on(Place::kGpu) == placement.sublayers_on(Place::kGpu),
              "a description gives its placement");
    });
    require(!refused, "a description is made of rules");
  }
}

}  // namespace

Target placement_target() {
  return {
      {"deltanet=cpu,attention=gpu", "0-3=GPU; 5 = gpu,head=cpu", "all=gpu,ffn=cpu,blk.3.ffn=gpu,blk.4.deltanet=cpu"},
      place};
}

}  // namespace shohin::fuzz
