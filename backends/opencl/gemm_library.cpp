#include "backends/opencl/gemm_library.hpp"

#include <algorithm>

#include "backends/opencl/tuning_file.hpp"
#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm::opencl {
namespace {

// The cost of loading one row or column of a tile, in FMAs. It penalises small tiles on a full device.
constexpr int64_t line_cost = 21;
constexpr Shape large_shape{1 << 20, 1 << 20, 1 << 20};

// The work of the busiest compute unit, per index of k.
int64_t estimate_max_unit_cost(const GemmConfig& config, const Shape& shape, int64_t partition,
                               int64_t units) {
  const int64_t tiles = ceil_div(shape.m, config.tile_m) * ceil_div(shape.n, config.tile_n) * partition;
  return ceil_div(tiles, units) *
         (int64_t{config.tile_m} * config.tile_n + line_cost * (config.tile_m + config.tile_n));
}

// `first`, and those of the defaults whose tiles are smaller. A vector kernel adapts its blocks itself.
std::vector<GemmConfig> append_smaller_configs(const GemmConfig& first,
                                               const std::vector<GemmConfig>& defaults) {
  std::vector configs{first};
  std::ranges::copy_if(defaults, std::back_inserter(configs), [&](const GemmConfig& config) {
    return config.variant != Variant::vector && config.tile_m * config.tile_n < first.tile_m * first.tile_n;
  });
  return configs;
}

}  // namespace

std::string get_error_cause(const std::exception& error) {
  const std::string_view message = error.what();
  const size_t end = message.find(": ");
  return std::string(end == std::string_view::npos ? message : message.substr(end + 2));
}

std::vector<GemmLibrary::Candidate>& GemmLibrary::get_candidates(int element_bytes) {
  std::vector<Candidate>& list = candidates_[element_bytes];
  if (!list.empty()) return list;
  const Target& target = context_->get_hardware().target;
  const Tuning tuning = element_bytes == sizeof(double) ? read_tuning(context_->get_cache()) : Tuning();
  std::vector<Variant> variants = list_variants(target);
  for (const std::optional<Variant>& first : {tuning.fastest, preferred_}) {
    if (!first) continue;
    std::erase(variants, *first);
    variants.insert(variants.begin(), *first);
  }
  for (const Variant variant : variants) {
    const std::vector<GemmConfig> defaults = get_default_configs(variant, target, element_bytes);
    if (const auto tuned = tuning.best_configs.find(variant); tuned != tuning.best_configs.end()) {
      list.push_back({append_smaller_configs(tuned->second, defaults), true});
    }
    for (const GemmConfig& config : defaults) list.push_back({append_smaller_configs(config, defaults)});
  }
  return list;
}

const GemmKernel* GemmLibrary::try_kernel(Candidate& candidate, const GemmConfig& config,
                                          const GemmForm& form) {
  if (const auto known = kernels_.find({config, form}); known != kernels_.end()) return &known->second;
  try {
    GemmKernel kernel(context_, config, form, CachePolicy::cached);
    kernel.self_test();
    return &kernels_.emplace(std::pair(config, form), std::move(kernel)).first->second;
  } catch (const Error& error) {
    if (error.status() == CALDGEMM_OUT_OF_MEMORY) throw;
    candidate.failure = fmt::format("{}: {}", to_string(config), get_error_cause(error));
    return nullptr;
  }
}

const GemmKernel& GemmLibrary::select_kernel(GemmForm form, int64_t alignment, const Shape& shape,
                                             int64_t partition) {
  const int64_t units = context_->get_hardware().target.compute_units;
  std::string failures;
  for (Candidate& candidate : get_candidates(form.element_bytes)) {
    if (candidate.failure.empty()) {
      const GemmConfig& config = *std::ranges::min_element(candidate.configs, {}, [&](const GemmConfig& c) {
        return estimate_max_unit_cost(c, shape, partition, units);
      });
      form.aligned = alignment % config.get_load_width() == 0;
      if (const GemmKernel* kernel = try_kernel(candidate, config, form)) return *kernel;
    }
    failures += (failures.empty() ? "" : "; ") + candidate.failure;
  }
  throw_error(CALDGEMM_DEVICE_FAILURE, "{}: no GEMM kernel works: {}", context_->get_hardware().info.id,
              failures);
}

template <class T>
void GemmLibrary::gemm(Queue& queue, const Product<T, OnDevice>& product, PartOfC part,
                       const Partition& partition) {
  if (product.c.empty()) return;
  const DeviceMatrix<const T>& a = product.a.stored;
  const DeviceMatrix<const T>& b = product.b.stored;
  Shape work = product.shape();
  // A triangle has a little more than half of the tiles.
  if (part != PartOfC::all) work.n = work.n / 2 + 1;
  const std::lock_guard lock(mutex_);
  select_kernel({sizeof(T), product.a.transposed, product.b.transposed},
                a.data.offset | a.ld | b.data.offset | b.ld, work, partition.count)
      .launch(queue, product, part, partition);
}

template void GemmLibrary::gemm(Queue&, const Product<float, OnDevice>&, PartOfC, const Partition&);
template void GemmLibrary::gemm(Queue&, const Product<double, OnDevice>&, PartOfC, const Partition&);

KernelStatus GemmLibrary::get_status() {
  const std::lock_guard lock(mutex_);
  const int element_bytes = context_->get_hardware().info.has_fp64 ? sizeof(double) : sizeof(float);
  KernelStatus status{to_string(select_kernel({element_bytes}, 0, large_shape).get_config()), {}};
  for (const Candidate& candidate : get_candidates(element_bytes)) {
    if (candidate.failure.empty()) {
      if (candidate.tuned) status.in_use += " (tuned)";
      break;
    }
    status.rejected.push_back(candidate.failure);
  }
  return status;
}

}  // namespace caldgemm::opencl
