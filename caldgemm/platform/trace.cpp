#include "caldgemm/platform/trace.hpp"

#include <fmt/core.h>
#include <atomic>
#include <memory>
#include <mutex>

#include "caldgemm/platform/process_local.hpp"

namespace caldgemm {
namespace {

constexpr size_t max_spans = 1'000'000;

struct Timeline {
  std::mutex mutex;
  std::vector<Span> spans;
};

std::atomic<bool> trace_enabled = false;

Timeline& get_timeline() { return ProcessSingleton<Timeline>::get(); }

}  // namespace

void enable_trace() { trace_enabled = true; }

bool is_tracing() { return trace_enabled.load(std::memory_order_relaxed); }

void trace_span(std::string_view owner, std::string_view activity, const char* name, double start, double end,
                const Rect& block) noexcept try {
  if (!is_tracing()) return;
  const std::lock_guard lock(get_timeline().mutex);
  if (get_timeline().spans.size() == max_spans) return;
  get_timeline().spans.push_back({fmt::format("{} {}", owner, activity), name, start, end, block});
} catch (const std::exception&) {
  // Without memory the span is dropped, since fault recovery traces too.
}

std::vector<Span> get_traced_spans() {
  const std::lock_guard lock(get_timeline().mutex);
  return get_timeline().spans;
}

}  // namespace caldgemm
