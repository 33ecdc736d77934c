#include "caldgemm/executor/device_resources.hpp"

#include <caldgemm/error.hpp>

namespace caldgemm {

DeviceResources::DeviceResources(DevicePtr owner, const CpuSet& cpus, int64_t thread_count)
    : device(std::move(owner)),
      staging(*device, cpus, thread_count),
      upload(device->create_stream(Priority::normal)),
      compute(device->create_stream(Priority::normal)),
      download(device->create_stream(Priority::normal)) {
  emulator.emplace(*device, *compute);
}

bool DeviceResources::has_workspace(const WorkspaceSize& size) const {
  return size.a <= workspace.size.a && size.b <= workspace.size.b && size.tiles <= workspace.size.tiles;
}

void DeviceResources::reserve_workspace(const WorkspaceSize& size, int64_t max_bytes) {
  if (has_workspace(size)) return;
  // Growing the buffers saves a program that alternates between shapes any further allocation.
  WorkspaceSize new_size = size.unite(workspace.size);
  if (new_size.get_total() > max_bytes) new_size = size;
  workspace = {};
  workspace = {device->allocate(new_size.a), device->allocate(new_size.b), device->allocate(new_size.tiles),
               new_size};
}

bool DeviceResources::try_reserve_workspace(const WorkspaceSize& size, bool is_required) {
  if (has_workspace(size)) return true;
  const int64_t limit = get_workspace_limit();
  if (size.get_total() > limit && !is_required) return false;
  try {
    reserve_workspace(size, limit);
    return true;
  } catch (const Error& error) {
    if (error.status() != CALDGEMM_OUT_OF_MEMORY || is_required) throw;
    return false;
  }
}

int64_t DeviceResources::get_workspace_limit() {
  emulator->release();
  return workspace.size.get_total() + device->get_available_memory();
}

void DeviceResources::release_memory() {
  workspace = {};
  emulator->release();
}

Stream& DeviceResources::get_priority_stream(size_t index) {
  std::unique_ptr<Stream>& stream = priority_streams.at(index);
  if (!stream) stream = device->create_stream(Priority::high);
  return *stream;
}

}  // namespace caldgemm
