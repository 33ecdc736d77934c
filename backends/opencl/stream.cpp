#include "backends/opencl/stream.hpp"

#include <algorithm>

namespace caldgemm::opencl {
namespace {

// NVIDIA's copy engines support no larger pitch. Its driver also silently truncates a rectangle's origin to
// 32 bits.
constexpr int64_t max_coordinate = std::numeric_limits<int32_t>::max();

class OpenclEvent : public Event {
 public:
  OpenclEvent(ContextPtr context, std::vector<cl::Event> parts)
      : context_(std::move(context)), events_(std::move(parts)) {}

  bool is_complete() override {
    return std::ranges::all_of(events_, [this](const cl::Event& part) {
      cl_int status = CL_QUEUED;
      context_->check(part.getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &status), "clGetEventInfo");
      if (status <= CL_COMPLETE) context_->check(status, "a queued command");
      return status == CL_COMPLETE;
    });
  }

  void wait() override {
    for (const cl::Event& part : events_) context_->check(part.wait(), "a queued command");
  }

  [[nodiscard]] const std::vector<cl::Event>& get_events() const { return events_; }

 private:
  ContextPtr context_;
  std::vector<cl::Event> events_;
};

}  // namespace

OpenclStream::OpenclStream(ContextPtr context, std::shared_ptr<GemmLibrary> library, cl::CommandQueue queue)
    : context_(std::move(context)),
      library_(std::move(library)),
      queue_(std::move(queue), context_->get_hardware().info.id),
      solver_(context_, queue_),
      complex_gemm_(context_, queue_) {}

OpenclStream::~OpenclStream() { queue_.get_handle().finish(); }

void OpenclStream::gemm_any(const AnyDeviceProduct& tagged) {
  const auto multiply = [this]<class T>(const Product<T, OnDevice>& product) {
    if constexpr (is_complex<T>) {
      complex_gemm_.multiply(*library_, product);
    } else {
      library_->gemm(queue_, product);
    }
  };
  std::visit(multiply, tagged);
}

EventPtr OpenclStream::record() {
  return std::make_shared<OpenclEvent>(context_, queue_.get_pending_events());
}

void OpenclStream::wait(const EventPtr& event) {
  queue_.wait_for_events(dynamic_cast<OpenclEvent&>(*event).get_events());
}

// The calls for reading and for writing take the same arguments.
template <class Byte, class Linear, class Rectangular>
void OpenclStream::transfer(const DeviceMatrix<const std::byte>& device, const HostMatrix<Byte>& host,
                            Linear linear, Rectangular rectangular) {
  auto* const memory = static_cast<cl_mem>(device.data.handle);
  const auto transfer_linear = [&](int64_t j, int64_t bytes) {
    queue_.enqueue("a transfer", linear, memory, CL_FALSE, device.data.offset + j * device.ld, bytes,
                   &host(0, j));
  };
  if (device.ld == host.rows && host.ld == host.rows) return transfer_linear(0, host.span());
  if (host.cols <= 1 || std::max({device.ld, host.ld, device.data.offset / device.ld}) > max_coordinate) {
    for (int64_t j = 0; j < host.cols; ++j) transfer_linear(j, host.rows);
    return;
  }
  // NVIDIA's driver rejects a rectangle unless the buffer also holds the whole pitch of its last column.
  size_t size = 0;
  context_->check(clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, nullptr), "clGetMemObjectInfo");
  int64_t cols = host.cols;
  if (device.data.offset + cols * device.ld > static_cast<int64_t>(size)) transfer_linear(--cols, host.rows);
  using Triple = std::array<size_t, 3>;
  const Triple origin{static_cast<size_t>(device.data.offset % device.ld),
                      static_cast<size_t>(device.data.offset / device.ld), 0};
  const Triple region{static_cast<size_t>(host.rows), static_cast<size_t>(cols), 1};
  queue_.enqueue("a rectangular transfer", rectangular, memory, CL_FALSE, origin.data(), Triple().data(),
                 region.data(), device.ld, 0, host.ld, 0, host.data);
}

void OpenclStream::upload_bytes(HostMatrix<const std::byte> from, DeviceMatrix<std::byte> to) {
  transfer(to, from, clEnqueueWriteBuffer, clEnqueueWriteBufferRect);
}

void OpenclStream::download_bytes(DeviceMatrix<const std::byte> from, HostMatrix<std::byte> to) {
  transfer(from, to, clEnqueueReadBuffer, clEnqueueReadBufferRect);
}

void OpenclStream::copy_bytes(DeviceMatrix<const std::byte> from, DeviceMatrix<std::byte> to) {
  copy_or_zero(from, to, false);
}

void OpenclStream::zero_bytes(DeviceMatrix<std::byte> matrix) { copy_or_zero(matrix, matrix, true); }

void OpenclStream::copy_or_zero(DeviceMatrix<const std::byte> from, DeviceMatrix<std::byte> to, bool zero) {
  const int64_t unit = (from.data.offset | from.ld | to.data.offset | to.ld | to.rows) % 8 == 0 ? 8 : 1;
  const Target& target = context_->get_hardware().target;
  const int64_t items = std::min<int64_t>(target.max_group_size, 128);
  const KernelPtr copy_kernel =
      context_->get_kernel(unit == 8 ? "ulong" : "uchar", {{"ITEMS", items}}, {"copy.cl"}, "copy_block");
  const int64_t max_group_count = 64 * target.compute_units;
  const int64_t down = std::min(ceil_div(to.rows / unit, items), max_group_count);
  const auto in_units = [&](const Buffer<const std::byte>& buffer) {
    return Buffer<std::byte>{buffer.handle, buffer.offset / unit};
  };
  copy_kernel->launch(queue_, {down, std::min(to.cols, max_group_count / down)}, items, to.rows / unit,
                      to.cols, in_units(from.data), from.ld / unit, in_units(to.data), to.ld / unit,
                      cl_int{zero});
}

}  // namespace caldgemm::opencl
