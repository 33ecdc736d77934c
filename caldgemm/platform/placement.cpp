#include "caldgemm/platform/placement.hpp"

#include <hwloc.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <mutex>

#include "caldgemm/platform/cgroup.hpp"
#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/openmp_places.hpp"
#include "caldgemm/platform/parse.hpp"

namespace caldgemm {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap to_bitmap(const CpuSet& cpus) {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const int cpu : cpus) hwloc_bitmap_set(bitmap.get(), cpu);
  return bitmap;
}

CpuSet to_cpus(hwloc_const_bitmap_t bitmap) {
  CpuSet cpus;
  for (int cpu = -1; (cpu = hwloc_bitmap_next(bitmap, cpu)) != -1;) cpus.push_back(cpu);
  return cpus;
}

hwloc_topology_t load_topology(hwloc_type_filter_e pci_devices) {
  hwloc_topology_t topology = nullptr;
  const bool is_initialized = hwloc_topology_init(&topology) == 0;
  // This component would bind the calling thread to each CPU in turn. Other architectures lack it.
  if (is_initialized)
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  if (!is_initialized || hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, pci_devices) != 0 ||
      hwloc_topology_load(topology) != 0) {
    throw_error(CALDGEMM_SYSTEM_ERROR, "hwloc cannot read the machine's topology");
  }
  return topology;
}

// Never destroyed: threads may bind themselves while the process exits.
hwloc_topology_t get_topology() {
  static hwloc_topology_t topology = load_topology(HWLOC_TYPE_FILTER_KEEP_NONE);
  return topology;
}

// The result may be empty.
CpuSet find_local_cpus(const std::string& pci_address) {
  CpuSet cpus = get_process_cpus();
  // Scanning the PCI bus is slow, and unnecessary with one NUMA node.
  if (pci_address.empty() || hwloc_get_nbobjs_by_type(get_topology(), HWLOC_OBJ_NUMANODE) < 2) return cpus;
  static hwloc_topology_t pci_topology = load_topology(HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(pci_topology, pci_address.c_str());
  if (device == nullptr) return cpus;
  const Bitmap local = to_bitmap(cpus);
  hwloc_bitmap_and(local.get(), local.get(), hwloc_get_non_io_ancestor_obj(pci_topology, device)->cpuset);
  return to_cpus(local.get());
}

int count_physical_cores(const CpuSet& cpus) {
  const Bitmap one_per_core = to_bitmap(cpus);
  hwloc_bitmap_singlify_per_core(get_topology(), one_per_core.get(), 0);
  return std::max(1, hwloc_bitmap_weight(one_per_core.get()));
}

// Rounds the quota down: one busy thread too many gets all of them throttled.
int apply_cpu_quota(double cpu_count) {
  static const std::optional<double> quota = read_cpu_quota();
  return std::max(1, static_cast<int>(std::min(cpu_count, quota.value_or(cpu_count))));
}

struct Affinity {
  CpuSet cpus;
  double expiry_time = 0;
  bool is_explicit = false;  // Set by bind_process(), which overrides OpenMP's places.
  CpuSet main_thread_cpus;   // When OpenMP was last queried.
  CpuSet openmp_cpus;        // The union of its places, if the main thread is bound to one of them.
};

// The union of all threads' masks, which takes a system call for each, and of OpenMP's places.
void refresh_affinity(Affinity& affinity) {
  constexpr double refresh_interval = 0.1;
  const hwloc_const_bitmap_t allowed = hwloc_topology_get_allowed_cpuset(get_topology());
  const Bitmap mask = to_bitmap({});
  if (hwloc_get_cpubind(get_topology(), mask.get(), HWLOC_CPUBIND_PROCESS) != 0)
    hwloc_bitmap_fill(mask.get());
  if (!affinity.is_explicit && hwloc_bitmap_isincluded(allowed, mask.get()) == 0) {
    const Bitmap main_mask = to_bitmap({});
    hwloc_get_proc_cpubind(get_topology(), getpid(), main_mask.get(), HWLOC_CPUBIND_THREAD);
    if (const CpuSet main_cpus = to_cpus(main_mask.get()); main_cpus != affinity.main_thread_cpus) {
      affinity.main_thread_cpus = main_cpus;
      affinity.openmp_cpus.clear();
      std::vector<CpuSet> places = query_openmp_places();
      if (std::ranges::count(places, main_cpus) == 0) places.clear();
      for (const CpuSet& place : places) std::ranges::copy(place, std::back_inserter(affinity.openmp_cpus));
    }
    hwloc_bitmap_or(mask.get(), mask.get(), to_bitmap(affinity.openmp_cpus).get());
  }
  hwloc_bitmap_and(mask.get(), mask.get(), allowed);
  affinity.cpus = to_cpus(mask.get());
  affinity.expiry_time = get_time() + refresh_interval;
}

struct AffinityCache {
  std::mutex mutex;
  Affinity affinity;
  int binding_count = 0;  // Calls of bind_process(), each of which invalidates a refresh in progress.
};

// Never destroyed. A forked child, which often sets its own affinity, starts with an expired entry. fork()
// must not lock the mutex, since it may then wait for a call that needs it.
AffinityCache* affinity_cache = nullptr;

[[gnu::constructor]] void register_affinity_reset() {
  pthread_atfork(nullptr, nullptr, [] {
    if (affinity_cache == nullptr) return;
    affinity_cache->affinity.expiry_time = 0;
    std::construct_at(&affinity_cache->mutex);
  });
}

AffinityCache& get_affinity_cache() {
  static auto* const cache = affinity_cache = new AffinityCache();
  return *cache;
}

// Calls `read` with the process's CPUs. A refresh runs unlocked, since it may take the loader's lock.
template <class Reader>
auto read_process_cpus(const Reader& read) {
  AffinityCache& cache = get_affinity_cache();
  std::unique_lock lock(cache.mutex);
  if (get_time() < cache.affinity.expiry_time) return read(cache.affinity.cpus);
  Affinity affinity = cache.affinity;
  const int binding_count = cache.binding_count;
  lock.unlock();
  refresh_affinity(affinity);
  auto result = read(affinity.cpus);
  lock.lock();
  if (binding_count == cache.binding_count) cache.affinity = std::move(affinity);
  return result;
}

}  // namespace

CpuSet get_process_cpus() {
  return read_process_cpus([](const CpuSet& cpus) { return cpus; });
}

int get_cpu_limit() {
  return apply_cpu_quota(
      read_process_cpus([](const CpuSet& cpus) { return static_cast<double>(cpus.size()); }));
}

CpuSet get_allowed_cpus() { return to_cpus(hwloc_topology_get_allowed_cpuset(get_topology())); }

CpuSet get_local_cpus(const std::string& pci_address) {
  const CpuSet local = find_local_cpus(pci_address);
  return local.empty() ? get_process_cpus() : local;
}

bool has_local_cpus(const std::string& pci_address) { return !find_local_cpus(pci_address).empty(); }

CpuSet partition_cores(const CpuSet& cpus, int part_index, int part_count) {
  const Bitmap all = to_bitmap(cpus);
  const Bitmap part = to_bitmap({});
  const int core_count = count_physical_cores(cpus);
  hwloc_obj_t core = nullptr;
  for (int i = 0; part_count <= core_count && i < core_count; ++i) {
    core = hwloc_get_next_obj_covering_cpuset_by_type(get_topology(), all.get(), HWLOC_OBJ_CORE, core);
    if (core == nullptr) break;
    if (i * part_count / core_count == part_index) hwloc_bitmap_or(part.get(), part.get(), core->cpuset);
  }
  hwloc_bitmap_and(part.get(), part.get(), all.get());
  return to_cpus(part.get());
}

int count_cores(const CpuSet& cpus) { return apply_cpu_quota(count_physical_cores(cpus)); }

std::string to_string(const CpuSet& cpus) {
  const Bitmap bitmap = to_bitmap(cpus);
  std::string text(hwloc_bitmap_list_snprintf(nullptr, 0, bitmap.get()), '\0');
  hwloc_bitmap_list_snprintf(text.data(), text.size() + 1, bitmap.get());
  return text;
}

CpuSet parse_cpus(std::string_view text) {
  constexpr int64_t max_cpu_index = 65535;
  const Bitmap bitmap = to_bitmap({});
  for (const std::string_view range : split(text, ',')) {
    const size_t dash = range.find('-');
    const int64_t first = parse_integer(range.substr(0, dash), 0, max_cpu_index);
    const int64_t last =
        dash == std::string_view::npos ? first : parse_integer(range.substr(dash + 1), first, max_cpu_index);
    hwloc_bitmap_set_range(bitmap.get(), first, static_cast<int>(last));
  }
  return to_cpus(bitmap.get());
}

// NOLINTBEGIN(bugprone-exception-escape): the query that produced `cpus` has loaded the topology.
void bind_this_thread(const CpuSet& cpus) noexcept {
  hwloc_set_cpubind(get_topology(), to_bitmap(cpus).get(), HWLOC_CPUBIND_THREAD);
}

void bind_process(const CpuSet& cpus) noexcept {
  hwloc_set_cpubind(get_topology(), to_bitmap(cpus).get(), HWLOC_CPUBIND_PROCESS);
  AffinityCache& cache = get_affinity_cache();
  const std::lock_guard lock(cache.mutex);
  cache.affinity.is_explicit = true;
  cache.affinity.expiry_time = 0;
  ++cache.binding_count;
}
// NOLINTEND(bugprone-exception-escape)

}  // namespace caldgemm
