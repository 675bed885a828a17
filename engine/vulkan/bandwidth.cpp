#include "platform/stopwatch.h"
#include "vulkan/op_dispatches.h"

namespace shohin::vulkan {

std::vector<double> measure_read_bandwidth(const DeviceInfo& device_info, size_t bytes) {
  constexpr size_t kMaxInFlight = 16;
  // A submission has a fixed cost, which several passes make small even beside a fast GPU's reading.
  const size_t passes = device_info.software ? 1 : 8;
  const size_t size = round_up(bytes, kReadMemoryThreads * kMaxInFlight * 16);
  const Device device(device_info);
  const Buffer memory(device, size, Buffer::Home::kDevice);
  Pipelines pipelines(device);
  ThreadPool pool(1);
  device.run_once([&](VkCommandBuffer commands) {
    device.api().vkCmdFillBuffer(commands, memory.whole().buffer, 0, size, 0x5a17c3e9);
  });

  std::vector<double> rates;
  for (const size_t in_flight : {size_t{4}, kMaxInFlight}) {
    const Dispatch read = read_memory_dispatch(memory.whole(), memory.whole().address, in_flight);
    pipelines.compile({&read, 1}, pool);
    const Owned<VkCommandBuffer> commands = device.record([&](VkCommandBuffer recording) {
      for (size_t pass = 0; pass < passes; ++pass) pipelines.record(recording, read);
    });
    for (int round = 0; round < 3; ++round) {
      const Stopwatch watch;
      device.finish_with(commands.get());
      rates.push_back(static_cast<double>(passes * size) / watch.seconds());
    }
  }
  return rates;
}

}  // namespace shohin::vulkan
