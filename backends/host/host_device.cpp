// The `host` device: the whole pipeline on the CPU, with a thread for each stream.
#include <unistd.h>

#include <future>

#include "backends/host/host_stream.hpp"
#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/device/user_kernel.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/serial_queue.hpp"

namespace caldgemm {
namespace {

class FutureEvent : public Event {
 public:
  explicit FutureEvent(std::shared_future<void> completion) : completion_(std::move(completion)) {}

  bool is_complete() override {
    if (completion_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
    wait();
    return true;
  }
  void wait() override { completion_.get(); }

 private:
  std::shared_future<void> completion_;
};

class ThreadStream : public HostStream {
 public:
  void enqueue(HostCommand command) override {
    queue_.post([this, run = std::move(command.run)] {
      try {
        if (!failure_) run();
      } catch (...) {
        failure_ = std::current_exception();
      }
    });
  }

  EventPtr record() override {
    const auto completion = std::make_shared<std::promise<void>>();
    auto event = std::make_shared<FutureEvent>(completion->get_future().share());
    queue_.post(
        [this, completion] { failure_ ? completion->set_exception(failure_) : completion->set_value(); });
    return event;
  }

  void wait(const EventPtr& event) override {
    enqueue({[event] { event->wait(); }});
  }

 private:
  std::exception_ptr failure_;  // Accessed only by the queue's thread.
  SerialQueue queue_;
};

class HostFunction : public UserKernel {
 public:
  explicit HostFunction(const caldgemm_kernel_code& code) : function_(code.host) {}

  void launch(Stream& stream, KernelLaunch call) override {
    dynamic_cast<HostStream&>(stream).enqueue({[function = function_, call = std::move(call)]() mutable {
      std::vector<void*> addresses;
      for (KernelArgument& argument : call.arguments) {
        addresses.push_back(argument.bytes == 0 ? argument.handle : argument.address());
      }
      function(addresses.data());
    }});
  }

 private:
  void (*function_)(void* const*);
};

class HostDevice : public Device {
 public:
  explicit HostDevice(int64_t memory)
      : Device({.id = "host:0",
                .name = "CPU threads",
                .pci_address = "",
                .memory = memory,
                .max_allocation = memory,
                .nominal_flops = get_nominal_cpu_flops(),
                .uses_host_cores = true}) {}

  MemoryKind get_memory_kind(const void* /*address*/, int64_t /*bytes*/) override {
    return MemoryKind::pageable;
  }
  [[nodiscard]] AddressSpace get_address_space() const override { return AddressSpace::host; }
  std::unique_ptr<Stream> create_stream(Priority /*priority*/) override {
    return std::make_unique<ThreadStream>();
  }

  std::shared_ptr<UserKernel> load_kernel(const caldgemm_kernel_code& code) override {
    require_code(code.host != nullptr, *this, "host");
    return std::make_shared<HostFunction>(code);
  }

 protected:
  // Pages count as available until they are touched, so the kernel's figure alone would count allocated
  // memory as free.
  int64_t get_free_memory() override {
    return std::min(get_info().memory - allocated(), get_available_host_memory() / 2);
  }
  Allocation allocate_on_device(int64_t bytes) override { return allocate_host(bytes); }
  Allocation try_allocate_pinned(int64_t /*bytes*/) override { return nullptr; }
};

}  // namespace
}  // namespace caldgemm

void caldgemm_discover_v1(caldgemm::Discovery& found) {
  // It shares the machine's memory with the operands, so it reports a quarter.
  const int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4;
  found.devices.push_back(std::make_shared<caldgemm::HostDevice>(memory));
}
