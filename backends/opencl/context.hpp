// A device's OpenCL context, with its memory and its compiled kernels. All members are thread-safe.
#pragma once

#include <map>
#include <mutex>

#include "backends/opencl/cache.hpp"
#include "backends/opencl/queue.hpp"
#include "caldgemm/device/user_kernel.hpp"
#include "kernels/opencl/generator.hpp"

namespace caldgemm::opencl {

class Kernel : public Interface {
 public:
  Kernel(cl::Kernel kernel, std::string id) : kernel_(std::move(kernel)), id_(std::move(id)) {}

  // `groups` work-groups of `items` x 1. A Buffer expands to two arguments: its cl_mem and its offset.
  template <class... Arguments>
  void launch(Queue& queue, std::array<int64_t, 2> groups, int64_t items, const Arguments&... arguments) {
    const std::lock_guard lock(mutex_);
    cl_uint index = 0;
    (set_argument(index, arguments), ...);
    const std::array<size_t, 2> all{static_cast<size_t>(groups[0] * items), static_cast<size_t>(groups[1])};
    const std::array<size_t, 2> group{static_cast<size_t>(items), 1};
    queue.enqueue("clEnqueueNDRangeKernel", clEnqueueNDRangeKernel, kernel_(), 2U, nullptr, all.data(),
                  group.data());
  }

  void launch(Queue& queue, KernelLaunch& call);

 private:
  template <class T>
  void set_argument(cl_uint& index, const T& value) {
    static_assert((std::is_arithmetic_v<T> || is_complex<T>)&&!std::is_same_v<T, bool>);
    check_result(kernel_.setArg(index++, sizeof value, &value), id_, "clSetKernelArg");
  }
  template <class T>
  void set_argument(cl_uint& index, const Buffer<T>& buffer) {
    check_result(kernel_.setArg(index++, sizeof(void*), &buffer.handle), id_, "clSetKernelArg");
    set_argument(index, buffer.offset);
  }

  std::mutex mutex_;  // A cl_kernel holds the arguments of its next launch.
  cl::Kernel kernel_;
  std::string id_;
};

using KernelPtr = std::shared_ptr<Kernel>;

class Context : public Interface, public std::enable_shared_from_this<Context> {
 public:
  // Adopts a caller's context, if one is given. Otherwise the first call that needs one creates it.
  explicit Context(Hardware hardware, cl::Context adopted = {});
  // The context that all users of this device in the process share.
  static std::shared_ptr<Context> get_shared(const Hardware& hardware);

  [[nodiscard]] const Hardware& get_hardware() const { return hardware_; }
  [[nodiscard]] const Cache& get_cache() const { return cache_; }
  void check(cl_int result, std::string_view call) const { check_result(result, hardware_.info.id, call); }

  [[nodiscard]] cl::CommandQueue create_queue();
  // Enqueues nothing, so the driver may report an allocation failure only at first use.
  [[nodiscard]] cl::Buffer create_buffer(int64_t bytes);

  // Owns a cl_mem, which is its pointer.
  [[nodiscard]] Allocation allocate(int64_t bytes);
  [[nodiscard]] int64_t get_free_memory() const;
  // Null if the driver cannot allocate it.
  [[nodiscard]] Allocation try_allocate_pinned(int64_t bytes);
  [[nodiscard]] bool is_pinned(const void* address, int64_t bytes);

  // From memory, or else from the cache, or else compiled and cached. Throws with the compiler's first error.
  [[nodiscard]] KernelPtr get_kernel(const std::string& source, const char* name);
  // The same for the program that generate_program() returns. Fast enough to call for each launch.
  [[nodiscard]] KernelPtr get_kernel(std::string_view type, std::initializer_list<Constant> constants,
                                     std::initializer_list<std::string_view> files, const char* name);
  // Compiled, and not cached.
  [[nodiscard]] KernelPtr compile_uncached_kernel(const std::string& source, const char* name);

 private:
  const cl::Context& get_or_create_context();
  cl::Program compile(const std::string& source);
  std::optional<cl::Program> load_program(const std::string& source);
  KernelPtr create_kernel(const cl::Program& program, const char* name) const;

  Hardware hardware_;
  Cache cache_;
  std::mutex context_mutex_, build_mutex_, lookup_mutex_, pinned_mutex_;
  cl::Context context_;
  cl::CommandQueue allocation_queue_;            // For the writes and mappings of allocation.
  std::map<std::string, cl::Program> programs_;  // By their source.
  std::map<std::string, KernelPtr> generated_;
  std::map<uintptr_t, int64_t> pinned_;
  std::atomic<int64_t> allocated_ = 0;
};

using ContextPtr = std::shared_ptr<Context>;

}  // namespace caldgemm::opencl
