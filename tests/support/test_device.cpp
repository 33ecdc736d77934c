#include "tests/support/test_device.hpp"

#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <random>

#include "backends/host/host_stream.hpp"
#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "tests/support/test_decompositions.hpp"

namespace caldgemm::testing {
namespace {

// When a recorded event was reached; empty until then.
using Signal = std::shared_ptr<std::optional<double>>;

struct Queued {
  HostCommand command;
  int64_t operation = -1;
  Signal awaits = nullptr, raises = nullptr;
  double queued_at = get_time();
  std::optional<double> ends_at = std::nullopt;
};

struct CommandQueue {
  std::deque<Queued> commands;
  double weight = 1;  // A light queue starves, which is what exposes a missing wait.
  double free_at = 0;
};

// All of a device's queues and their execution.
class Simulator {
 public:
  explicit Simulator(TestDeviceOptions options) : options_(std::move(options)), random_(options_.seed) {}

  CommandQueue& open_queue() {
    const std::lock_guard lock(mutex_);
    return queues_.emplace_back(CommandQueue{{}, static_cast<double>(1 << (random_() % 3 * 4))});
  }

  void close_queue(CommandQueue& queue) {
    for (Backoff idle(0);; idle.pause()) {
      const std::lock_guard lock(mutex_);
      while (!queue.commands.empty() && run_one()) {
      }
      if (queue.commands.empty() || failed_) {
        queues_.remove_if([&](const CommandQueue& other) { return &other == &queue; });
        return;
      }
    }
  }

  // Counts an operation. For odd seeds a command fails here, at the call; for even ones when it runs.
  int64_t begin_operation(bool is_command) {
    const std::lock_guard lock(mutex_);
    const int64_t operation = operations_++;
    if (operation == options_.fail_at && (!is_command || options_.seed % 2 == 1)) {
      failed_ = is_command || options_.failure != CALDGEMM_OUT_OF_MEMORY;
      throw_failure();
    }
    return operation;
  }

  void push(CommandQueue& queue, Queued queued) {
    const std::lock_guard lock(mutex_);
    queue.commands.push_back(std::move(queued));
  }

  bool poll(const Signal& signal, bool eagerly) {
    const std::lock_guard lock(mutex_);
    // A device with a speed keeps to its clock; one without lets commands pile up.
    for (uint64_t steps = eagerly || options_.speed ? ~uint64_t{0} : random_() % 3; steps > 0; --steps) {
      if ((eagerly && *signal) || !run_one()) break;
    }
    if (failed_ && !*signal) throw_failure();
    return signal->has_value();
  }

  int64_t operations() {
    const std::lock_guard lock(mutex_);
    return operations_;
  }

 private:
  [[noreturn]] void throw_failure() const {
    throw_error(options_.failure, "{}: injected fault", options_.id);
  }

  bool runnable(CommandQueue& queue) {
    if (queue.commands.empty()) return false;
    Queued& next = queue.commands.front();
    if (next.awaits && !*next.awaits) return false;
    if (!next.ends_at) {
      const double start =
          std::max({queue.free_at, next.queued_at, next.awaits ? next.awaits->value_or(0) : 0});
      next.ends_at = start + (options_.speed ? next.command.flops / options_.speed(flops_done_) : 0);
    }
    return *next.ends_at <= get_time();
  }

  bool run_one() {
    if (failed_) return false;
    CommandQueue* chosen = nullptr;
    double total = 0;
    for (CommandQueue& queue : queues_) {
      if (!runnable(queue)) continue;
      total += queue.weight;
      if (std::uniform_real_distribution<double>(0, total)(random_) < queue.weight) chosen = &queue;
    }
    if (chosen == nullptr) return false;
    const Queued next = std::move(chosen->commands.front());
    chosen->commands.pop_front();
    chosen->free_at = next.ends_at.value_or(0);
    if (next.command.run) next.command.run();
    flops_done_ += next.command.flops;
    if (next.raises) *next.raises = chosen->free_at;
    // A command that fails leaves garbage where it was writing.
    failed_ = next.operation == options_.fail_at;
    if (failed_ || next.operation == options_.corrupt_at) flip_bits(next.command.output);
    return true;
  }

  void flip_bits(const HostMatrix<std::byte>& output) const {
    uint64_t word = 0;
    if (output.empty() || output.rows < int64_t{sizeof word}) return;
    const int64_t offset = options_.corrupt_element * int64_t{sizeof word};
    std::byte* const element = &output(offset % output.rows, offset / output.rows % output.cols);
    std::memcpy(&word, element, sizeof word);
    word ^= options_.corruption;
    std::memcpy(element, &word, sizeof word);
  }

  TestDeviceOptions options_;
  std::mutex mutex_;
  std::mt19937_64 random_;
  std::list<CommandQueue> queues_;
  int64_t operations_ = 0;
  double flops_done_ = 0;
  bool failed_ = false;
};

using SimulatorPtr = std::shared_ptr<Simulator>;

struct SimulatedEvent : Event {
  explicit SimulatedEvent(SimulatorPtr owner) : simulator(std::move(owner)) {}
  bool is_complete() override { return simulator->poll(signal, false); }
  void wait() override {
    for (Backoff idle(0); !simulator->poll(signal, true);) idle.pause();
  }

  SimulatorPtr simulator;
  Signal signal = std::make_shared<std::optional<double>>();
};

class SimulatedStream : public HostStream {
 public:
  explicit SimulatedStream(SimulatorPtr simulator)
      : simulator_(std::move(simulator)), queue_(simulator_->open_queue()) {}
  ~SimulatedStream() override { simulator_->close_queue(queue_); }

  void enqueue(HostCommand command) override {
    simulator_->push(queue_, {std::move(command), simulator_->begin_operation(true)});
  }

  EventPtr record() override {
    auto event = std::make_shared<SimulatedEvent>(simulator_);
    Queued mark;
    mark.raises = event->signal;
    simulator_->push(queue_, mark);
    return event;
  }

  void wait(const EventPtr& event) override {
    Queued barrier;
    barrier.awaits = dynamic_cast<SimulatedEvent&>(*event).signal;
    simulator_->push(queue_, barrier);
  }

  DecompositionKernels* get_decomposition_kernels(Device& /*device*/) override {
    return decomposition_kernels_.get();
  }

 private:
  SimulatorPtr simulator_;
  CommandQueue& queue_;
  std::unique_ptr<DecompositionKernels> decomposition_kernels_ = make_test_decomposition_kernels(*this);
};

class SimulatedDevice : public TestDevice {
 public:
  explicit SimulatedDevice(const TestDeviceOptions& options)
      : TestDevice({options.id, options.name, options.pci_address, options.memory, options.max_allocation,
                    options.nominal_flops, options.uses_host_cores, options.uuid,
                    options.shares_host_memory}),
        simulator_(std::make_shared<Simulator>(options)),
        refuses_pinning_(options.refuses_pinning) {}

  MemoryKind get_memory_kind(const void* address, int64_t bytes) override {
    const std::lock_guard lock(mutex_);
    const auto* first = static_cast<const std::byte*>(address);
    const auto after = blocks_.upper_bound(first);
    if (after == blocks_.begin()) return MemoryKind::pageable;
    const auto& [start, block] = *std::prev(after);
    return first + bytes <= start + block.bytes ? block.where : MemoryKind::pageable;
  }

  [[nodiscard]] AddressSpace get_address_space() const override { return AddressSpace::host; }
  std::unique_ptr<Stream> create_stream(Priority /*priority*/) override {
    return std::make_unique<SimulatedStream>(simulator_);
  }

  [[nodiscard]] int64_t operations() const override { return simulator_->operations(); }
  [[nodiscard]] int64_t get_peak_memory() const override { return peak_; }

 protected:
  int64_t get_free_memory() override { return get_info().memory - allocated(); }

  Allocation allocate_on_device(int64_t bytes) override {
    simulator_->begin_operation(false);
    if (get_free_memory() < 0) throw_error(CALDGEMM_OUT_OF_MEMORY, "{}: out of memory", get_info().id);
    peak_ = std::max<int64_t>(peak_, allocated());
    Allocation memory = allocate_block(bytes, MemoryKind::device);
    std::memset(memory.get(), 0xFF, bytes);
    return memory;
  }

  Allocation try_allocate_pinned(int64_t bytes) override {
    return refuses_pinning_ ? nullptr : allocate_block(bytes, MemoryKind::pinned);
  }

 private:
  struct Block {
    int64_t bytes;
    MemoryKind where;
  };

  // From the heap, so that AddressSanitizer sees an overrun or a use after free.
  Allocation allocate_block(int64_t bytes, MemoryKind where) {
    auto* start = static_cast<std::byte*>(::operator new(bytes));
    const std::lock_guard lock(mutex_);
    blocks_[start] = {bytes, where};
    return {start, [this](std::byte* block) {
              const std::lock_guard relock(mutex_);
              blocks_.erase(block);
              ::operator delete(block);
            }};
  }

  SimulatorPtr simulator_;
  bool refuses_pinning_;
  std::atomic<int64_t> peak_ = 0;
  std::mutex mutex_;
  std::map<const std::byte*, Block> blocks_;
};

}  // namespace

std::shared_ptr<TestDevice> make_test_device(const TestDeviceOptions& options) {
  return std::make_shared<SimulatedDevice>(options);
}

}  // namespace caldgemm::testing
