#include "caldgemm/emulation/calibration.hpp"

#include <algorithm>
#include <caldgemm/error.hpp>
#include <map>
#include <mutex>

#include "caldgemm/emulation/certifier.hpp"
#include "caldgemm/platform/clock.hpp"

namespace caldgemm::int8 {
namespace {

constexpr int64_t min_probe_edge = 256;
// Where FP64 is weak, its probe is shortened to about this many seconds.
constexpr double max_native_probe_seconds = 4e-3;

// The first run loads the kernel.
template <class Command>
double measure_best_seconds(Stream& stream, const Command& command) {
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < 4; ++run) {
    best = std::min(best, measure_seconds([&] {
                      command();
                      stream.synchronize();
                    }));
  }
  return best;
}

Layout make_probe_layout(int64_t edge, Precision precision) {
  return {{edge, edge, edge}, {get_min_moduli(precision), 1, precision}, edge, edge, edge, edge, edge};
}

// The product of the first two of three square matrices at `memory`, with `depth` terms.
TaggedProduct make_probe_product(void* memory, int64_t edge, int64_t depth, Precision precision) {
  return visit_precision(precision, [&]<class T>(T) {
    const auto get_square = [&](int64_t index) {
      return DeviceMatrix<T>{{memory, index * edge * edge}, edge, edge, edge};
    };
    return TaggedProduct(
        Product<T, OnDevice>{1, {get_square(0)}, {get_square(1)}, 1, get_square(2)}.slice(0, depth));
  });
}

// On zeros: runs this short end before a power limit distinguishes them from real data.
Rates measure_rates(Device& device, Stream& stream, int64_t edge, Precision precision) {
  const Layout layout = make_probe_layout(edge, precision);
  const Shape& shape = layout.shape;
  const int64_t column_bytes = edge * get_element_size(precision);
  const auto matrices = allocate_matrix<std::byte>(device, column_bytes, 3 * edge, column_bytes);
  const Allocation workspace = device.allocate(layout.bytes());
  const TaggedProduct product = make_probe_product(matrices.memory.get(), edge, edge, precision);
  const auto lines = Certifier(layout, workspace.get(), {}).get_lines(product, {0, 0, edge, edge});
  const Lines& a = lines.first;
  const Lines& b = lines.second;
  const Encoding encoding = layout.encoding;
  const PlaneSet planes =
      get_planes(layout, encoding, static_cast<int8_t*>(workspace.get()) + layout.get_residues_offset());
  const int64_t header_bytes = layout.get_magnitudes_offset();
  stream.zero(matrices);
  stream.zero(DeviceMatrix<std::byte>{{workspace.get(), 0}, header_bytes, 1, header_bytes});

  Int8Kernels& kernels = *stream.get_int8_kernels();
  const auto elements = static_cast<double>(2 * edge * shape.k);
  TaggedProduct native = product;
  while (native.flops > max_native_probe_seconds * device.get_info().get_nominal_flops(precision) &&
         native.shape.k > min_probe_edge) {
    native = make_probe_product(matrices.memory.get(), edge, native.shape.k / 2, precision);
  }
  Rates rates;
  rates.native_flops = native.flops / measure_best_seconds(stream, [&] { stream.gemm_any(native.native); });
  rates.norm_elements = elements / measure_best_seconds(stream, [&] {
                          kernels.compute_norms(a);
                          kernels.compute_norms(b);
                        });
  rates.converted_elements = elements / measure_best_seconds(stream, [&] {
                               kernels.convert(a, encoding, planes.a);
                               kernels.convert(b, encoding, planes.b);
                             });
  rates.int8_operations =
      encoding.get_plane_count() * shape.flops() / measure_best_seconds(stream, [&] {
        kernels.multiply(planes.a, planes.b, encoding, false, planes.residues, planes.sums.data);
      });
  rates.reconstructed_elements =
      static_cast<double>(edge * edge) / measure_best_seconds(stream, [&] {
        kernels.reconstruct(planes.residues, encoding, a.norms, b.norms, product.c);
      });
  return rates;
}

std::mutex calibration_mutex;
// By device id and precision. Never destroyed, since calls may run while the process exits.
std::map<std::pair<std::string, Precision>, Rates>& get_calibrations() {
  static auto* const calibrations = new std::map<std::pair<std::string, Precision>, Rates>();
  return *calibrations;
}

}  // namespace

void set_calibration(const std::string& id, const Rates& rates) {
  const std::lock_guard lock(calibration_mutex);
  get_calibrations()[{id, Precision::d}] = rates;
}

const Rates* calibrate(Device& device, Stream& stream, Precision precision) {
  const std::lock_guard lock(calibration_mutex);
  const std::pair key(device.get_info().id, precision);
  if (const auto found = get_calibrations().find(key); found != get_calibrations().end())
    return &found->second;
  // The INT8 units reach their rate only on a whole tile.
  for (int64_t edge = max_tile_edge; edge >= min_probe_edge; edge /= 2) {
    if (make_probe_layout(edge, precision).bytes() + 3 * edge * edge * get_element_size(precision) >
        device.get_available_memory())
      continue;
    try {
      return &get_calibrations().emplace(key, measure_rates(device, stream, edge, precision)).first->second;
    } catch (const Error& error) {
      if (error.status() != CALDGEMM_OUT_OF_MEMORY) throw;
    }
  }
  return nullptr;
}

}  // namespace caldgemm::int8
