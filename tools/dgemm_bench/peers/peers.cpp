#include "tools/dgemm_bench/peers/peers.hpp"

#include <algorithm>
#include <caldgemm/error.hpp>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/clock.hpp"

namespace caldgemm::bench {
namespace {

Peer make_openblas_peer(const Shape& shape, bool has_devices) {
  const auto multiply = [](const AnyHostProduct& product) {
    const ScopedBlasLibrary scope(load_openblas_routines());
    return measure_seconds([&] { std::visit([](const auto& typed) { cpu_gemm(typed); }, product); });
  };
  return {"OpenBLAS", {{"", multiply}}, has_devices ? get_openblas_shape(shape) : shape};
}

double solve_with_openblas(const HostMatrix<double>& system, double* x) {
  // Some versions run dgesv on one thread when it has one right-hand side.
  using Dgetrf = void(const int*, const int*, double*, const int*, int*, int*);
  using Dgetrs =
      void(const char*, const int*, const int*, double*, const int*, int*, double*, const int*, int*);
  static auto* const dgetrf = load_openblas().function<Dgetrf>("dgetrf_");
  static auto* const dgetrs = load_openblas().function<Dgetrs>("dgetrs_");
  const auto n = static_cast<int>(system.rows);
  const auto ld = static_cast<int>(system.ld);
  const int one = 1;
  int info = 0;
  std::vector<int> pivots(n);
  std::copy_n(&system(0, n), n, x);
  return measure_seconds([&] {
    dgetrf(&n, &n, system.data, &ld, pivots.data(), &info);
    dgetrs("N", &n, &one, system.data, &ld, pivots.data(), x, &n, &info);
  });
}

std::vector<int> get_cuda_ordinals(const std::vector<DevicePtr>& devices) {
  std::vector<int> gpus;
  for (const DevicePtr& device : devices) {
    const std::string& id = device->get_info().id;
    if (id.starts_with("cuda:")) gpus.push_back(std::stoi(id.substr(id.find(':') + 1)));
  }
  return gpus;
}

// It is optional, both when the tool is built and where it runs.
void add_clblast(const Shape& shape, const std::string& id, std::vector<Peer>& peers) {
  try {
    SharedLibrary(get_module_path("peers_opencl"))
        .function<decltype(caldgemm_opencl_peers)>("caldgemm_opencl_peers")(shape, id, peers);
  } catch (const Error& error) {
    peers.push_back(
        {"CLBlast", {{"", [error](const AnyHostProduct&) -> double { throw Error(error); }}}, shape, true});
  }
}

}  // namespace

Shape get_openblas_shape(const Shape& shape) {
  constexpr double max_seconds = 0.05;
  Shape part = shape;
  while (part.flops() > max_seconds * get_nominal_cpu_flops()) {
    const int64_t max_size = std::max({part.m, part.n, part.k});
    for (int64_t* size : {&part.m, &part.n, &part.k}) *size = std::min(*size, max_size - max_size / 4);
  }
  return part;
}

std::vector<Peer> find_peers(const Shape& shape, Precision precision, bool pinned,
                             const std::vector<DevicePtr>& devices) {
  std::vector<Peer> peers;
  if (const std::vector<int> gpus = get_cuda_ordinals(devices); !gpus.empty()) {
    SharedLibrary(get_module_path("peers_cuda"))
        .function<decltype(caldgemm_cuda_peers)>("caldgemm_cuda_peers")(shape, pinned, gpus, peers);
  }
  const auto opencl = std::ranges::find_if(
      devices, [](const DevicePtr& device) { return device->get_info().id.starts_with("opencl:"); });
  if (opencl != devices.end() && precision == Precision::d)
    add_clblast(shape, (*opencl)->get_info().id, peers);
  // Last, since its threads keep spinning for a while after a call.
  peers.push_back(make_openblas_peer(shape, !devices.empty()));
  return peers;
}

std::vector<SolverPeer> find_solver_peers(int64_t n, const std::vector<DevicePtr>& devices) {
  std::vector<SolverPeer> peers;
  if (const std::vector<int> gpus = get_cuda_ordinals(devices); !gpus.empty()) {
    peers.push_back({"cuSOLVER", "matrix already on the device", n, {}});
    SharedLibrary(get_module_path("peers_cuda"))
        .function<decltype(caldgemm_cuda_solver)>("caldgemm_cuda_solver")(gpus.front(), peers.back().solve);
  }
  // With a device, OpenBLAS solves an order that takes at most 1 s at 10% of its DGEMM rate.
  const int64_t order = devices.empty() ? n : std::min(n, get_linpack_order(get_nominal_cpu_flops() / 10));
  peers.push_back(
      {"OpenBLAS", order < n ? "on a smaller system" : "dgetrf and dgetrs", order, solve_with_openblas});
  return peers;
}

}  // namespace caldgemm::bench
