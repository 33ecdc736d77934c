// Other implementations of GEMM and of the LU, for --compare.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "caldgemm/device/device.hpp"

namespace caldgemm::bench {

template <class Measurement>
struct PeerResult {
  std::string name, note;
  std::optional<Measurement> timing;  // Empty if it could not run; the note says why.
};

struct Variant {
  std::string note;  // Such as its tile size.
  // Computes the product on host memory, and returns the timed seconds.
  std::function<double(const AnyHostProduct&)> multiply;
};

// Only its fastest variant is reported.
struct Peer {
  std::string name;
  std::vector<Variant> variants;
  Shape part;                  // The submatrix product that it computes; smaller for a slow peer.
  bool resident = false;       // The operands are on the device before its time starts.
  size_t default_variant = 0;  // The only variant of a quick comparison.
};

// A reduced shape: OpenBLAS would take minutes at GPU sizes, and reaches its peak rate much earlier.
Shape get_openblas_shape(const Shape& shape);

// Those present on this machine for the devices in use.
std::vector<Peer> find_peers(const Shape& shape, Precision precision, bool pinned,
                             const std::vector<DevicePtr>& devices);

struct SolverPeer {
  // Solves the system [A|b] in host memory, which it may overwrite, and returns the timed seconds.
  using Solve = std::function<double(const HostMatrix<double>& system, double* x)>;

  std::string name, note;
  int64_t n;  // The order that it solves. A slow peer is timed on a smaller one.
  Solve solve;
};

std::vector<SolverPeer> find_solver_peers(int64_t n, const std::vector<DevicePtr>& devices);

}  // namespace caldgemm::bench

// The entry points of the module with NVIDIA's peers. `gpus` are CUDA's ordinals.
extern "C" __attribute__((visibility("default"))) void caldgemm_cuda_peers(
    const caldgemm::Shape& shape, bool pinned, const std::vector<int>& gpus,
    std::vector<caldgemm::bench::Peer>& peers);
extern "C" __attribute__((visibility("default"))) void caldgemm_cuda_solver(
    int gpu, caldgemm::bench::SolverPeer::Solve& solve);

// The entry point of the module with CLBlast. `id` is an OpenCL device's.
extern "C" __attribute__((visibility("default"))) void caldgemm_opencl_peers(
    const caldgemm::Shape& shape, const std::string& id, std::vector<caldgemm::bench::Peer>& peers);
