#pragma once

#include <map>

#include "vulkan/device_features.h"
#include "vulkan/matrix.h"
#include "vulkan/workspace.h"

namespace shohin::vulkan {

// A block's weights and memory on the device. The vectors are those of Sublayer.
struct DeviceSublayer {
  const Sublayer* sublayer = nullptr;
  std::vector<Matrix> matrices;  // As Sublayer::fused_linears lists them.
  Region norm;
  Region convolution;
  Region decay_rate;
  Region decay_bias;
  Region head_norm;
  Region query_norm;
  Region key_norm;
  Region state_slots;      // Of a DeltaNet mixer.
  size_t page_offset = 0;  // Of an attention mixer's cell in each KV page.
};

// The part of a DeviceModel that attention and DeltaNet need. It has no weights, so a test can make one up.
struct MixerContext {
  const Config& config;
  const CacheConfig& cache_config;
  const DeviceFeatures& features;
  const Workspace& workspace;
};

// All that dispatches are made from.
struct DeviceModel {
  const Model& model;
  CacheConfig cache_config;
  DeviceFeatures features;
  std::map<size_t, DeviceSublayer> sublayers;
  std::map<size_t, Region> signs;  // By width.
  Workspace workspace;
  StagingBuffers staging;

  MixerContext mixer_context() const { return {model.config(), cache_config, features, workspace}; }
};

// Where a kernel writes a product's input, and in which forms.
struct Destination {
  OperandBuffers buffers;
  size_t forms = 0;
};

}  // namespace shohin::vulkan
