// What a started device keeps between calls: its streams, its workspace and its staging threads.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "caldgemm/emulation/emulator.hpp"
#include "caldgemm/executor/staging_thread_pool.hpp"

namespace caldgemm {

// In bytes.
struct WorkspaceSize {
  int64_t a = 0, b = 0, tiles = 0;

  [[nodiscard]] int64_t get_total() const { return a + b + tiles; }
  [[nodiscard]] WorkspaceSize unite(const WorkspaceSize& other) const {
    return {std::max(a, other.a), std::max(b, other.b), std::max(tiles, other.tiles)};
  }
};

struct Workspace {
  Allocation a, b, tiles;
  WorkspaceSize size;
};

// Members are destroyed in reverse order, so the streams drain before the memory that they use is freed.
struct DeviceResources {
  // Starts the device.
  DeviceResources(DevicePtr owner, const CpuSet& cpus, int64_t thread_count);

  [[nodiscard]] bool has_workspace(const WorkspaceSize& size) const;
  // Throws CALDGEMM_OUT_OF_MEMORY, holding no workspace, if `size` is unavailable. It keeps a larger buffer
  // of an earlier call only while the total is within `max_bytes`.
  void reserve_workspace(const WorkspaceSize& size, int64_t max_bytes);
  // False if `size` is unavailable now. With `is_required` it throws CALDGEMM_OUT_OF_MEMORY instead.
  [[nodiscard]] bool try_reserve_workspace(const WorkspaceSize& size, bool is_required);
  // The bytes that reserve_workspace() can expect to get. It frees the emulator's memory.
  [[nodiscard]] int64_t get_workspace_limit();
  [[nodiscard]] int64_t count_bytes() const {
    return workspace.size.get_total() + emulator->get_reserved_bytes();
  }
  void release_memory();
  // Created on first use.
  [[nodiscard]] Stream& get_priority_stream(size_t index);

  DevicePtr device;
  Workspace workspace;
  std::optional<int8::Emulator> emulator;  // Never empty: it is created after its stream, and outlives it.
  StagingThreadPool staging;
  std::unique_ptr<Stream> upload, compute, download;
  std::array<std::unique_ptr<Stream>, 2> priority_streams;
};

}  // namespace caldgemm
