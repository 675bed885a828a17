#pragma once

#include <map>

#include "vulkan/device_features.h"
#include "vulkan/matrix.h"
#include "vulkan/workspace.h"

namespace shohin::vulkan {

// A sublayer's weights and state in device memory. Each vector is the one of the same name in Sublayer.
struct DeviceSublayer {
  const Sublayer* sublayer = nullptr;
  std::vector<Matrix> matrices;  // In the order of Sublayer::fused_linears().
  Region norm;
  Region convolution;
  Region decay_rate;
  Region decay_bias;
  Region head_norm;
  Region query_norm;
  Region key_norm;
  Region state_slots;      // DeltaNet only: the recurrent state of every slot.
  size_t page_offset = 0;  // Attention only: the byte at which this layer starts in each KV page.
};

// The part of a DeviceModel that attention and DeltaNet need. It has no weights, so a test can make one up.
struct MixerContext {
  const Config& config;
  const CacheConfig& cache_config;
  const DeviceFeatures& features;
  const Workspace& workspace;
};

// A model as it lies on the device: everything that its dispatches refer to.
struct DeviceModel {
  const Model& model;
  CacheConfig cache_config;
  DeviceFeatures features;
  std::map<size_t, DeviceSublayer> sublayers;
  std::map<size_t, Region> signs;  // The Hadamard rotation's signs, by the width of its input.
  Workspace workspace;
  StagingBuffers staging;

  MixerContext mixer_context() const { return {model.config(), cache_config, features, workspace}; }
};

// Where a kernel writes the next matmul's operand, and in which forms.
struct Destination {
  OperandBuffers buffers;
  size_t forms = 0;
};

}  // namespace shohin::vulkan
