// NVIDIA's own GEMMs: cuBLASXt on host memory, and cuBLAS with the operands on the device, the ceiling.
#include "tools/dgemm_bench/peers/peers_cuda.hpp"

#include <cublasXt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "caldgemm/platform/clock.hpp"

namespace caldgemm::bench {
namespace {

using bench::check;

// `routines` are the four precisions of cuBLAS's or of cuBLASXt's GEMM, which take the same arguments.
template <class T>
void call_gemm(const auto& routines, auto handle, const Product<T, OnHost>& p) {
  constexpr auto index = static_cast<size_t>(precision_of<T>);
  using Scalar = std::tuple_element_t<index, std::tuple<float, double, cuComplex, cuDoubleComplex>>;
  const auto operation = [](bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const auto cast = [](const T* address) { return reinterpret_cast<Scalar*>(const_cast<T*>(address)); };
  alignas(Scalar) const std::array<T, 2> scalars{p.alpha, p.beta};
  check(std::get<index>(routines)(handle, operation(p.a.transposed), operation(p.b.transposed), p.c.rows,
                                  p.c.cols, p.a.cols(), cast(scalars.data()), cast(p.a.stored.data),
                                  p.a.stored.ld, cast(p.b.stored.data), p.b.stored.ld, cast(&scalars[1]),
                                  cast(p.c.data), p.c.ld));
}

double multiply_with_cublasxt(cublasXtHandle_t handle, int tile, const AnyHostProduct& product) {
  const auto routines = std::make_tuple(cublasXtSgemm, cublasXtDgemm, cublasXtCgemm, cublasXtZgemm);
  check(cublasXtSetBlockDim(handle, tile));
  return measure_seconds(
      [&] { std::visit([&](const auto& typed) { call_gemm(routines, handle, typed); }, product); });
}

Peer make_cublasxt_peer(const Shape& shape, bool pinned, std::vector<int> gpus) {
  cublasXtHandle_t created = nullptr;
  check(cublasXtCreate(&created));
  const std::shared_ptr<cublasXtContext> handle(created, cublasXtDestroy);
  check(cublasXtDeviceSelect(created, static_cast<int>(gpus.size()), gpus.data()));
  // On pageable memory, pinning the operands for the call is its faster mode.
  check(cublasXtSetPinningMemMode(created, pinned ? CUBLASXT_PINNING_DISABLED : CUBLASXT_PINNING_ENABLED));
  std::array sizes{shape.m, shape.n, shape.k};
  std::ranges::sort(sizes);
  // Its rate does not change along one very long dimension, where it takes a tile at a time.
  const int64_t max_size = std::max<int64_t>(32 * sizes[1], 65536);
  Peer peer{"cuBLASXt",
            {},
            {std::min(shape.m, max_size), std::min(shape.n, max_size), std::min(shape.k, max_size)}};
  const int64_t edge = std::min(std::max(shape.m, shape.n), std::max<int64_t>(sizes[1], 4096));
  for (int tile = 1024; tile <= 16384 && (tile == 1024 || tile <= edge); tile *= 2) {
    // Tiles that much smaller than the matrix are far from its best, and slow to time.
    if (tile < std::min<int64_t>(edge, 32768) / 8) continue;
    if (tile <= 4096) peer.default_variant = peer.variants.size();
    peer.variants.push_back({fmt::format("tile {}", tile), [handle, tile](const AnyHostProduct& product) {
                               return multiply_with_cublasxt(handle.get(), tile, product);
                             }});
  }
  return peer;
}

// Each call has the same A and B.
class ResidentGemm {
 public:
  double operator()(const AnyHostProduct& product) {
    return std::visit([this](const auto& typed) { return this->multiply(typed); }, product);
  }

 private:
  template <class T>
  double multiply(const Product<T, OnHost>& product) {
    const std::array<HostMatrix<const std::byte>, 3> operands{
        as_bytes(product.a.stored), as_bytes(product.b.stored), as_bytes(product.c)};
    if (!handle_) handle_ = create_cublas();
    for (size_t i = 0; i < operands.size(); ++i) {
      if (memory_.at(i) && i < 2) continue;
      if (!memory_.at(i)) memory_.at(i) = cuda_allocate(operands.at(i).span());
      copy(operands.at(i).data, memory_.at(i).get(), operands.at(i).span());
    }
    Product<T, OnHost> resident = product;
    resident.a.stored.data = static_cast<T*>(memory_[0].get());
    resident.b.stored.data = static_cast<T*>(memory_[1].get());
    resident.c.data = static_cast<T*>(memory_[2].get());
    const double seconds = measure_seconds([&] {
      call_gemm(std::make_tuple(cublasSgemm_64, cublasDgemm_64, cublasCgemm_64, cublasZgemm_64),
                handle_.get(), resident);
      check(cudaDeviceSynchronize());
    });
    copy(resident.c.data, product.c.data, operands[2].span());
    return seconds;
  }

  static void copy(const void* from, void* to, int64_t bytes) {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    check(cudaDeviceSynchronize());
  }

  std::shared_ptr<cublasContext> handle_;
  std::array<Allocation, 3> memory_;
};

}  // namespace
}  // namespace caldgemm::bench

void caldgemm_cuda_peers(const caldgemm::Shape& shape, bool pinned, const std::vector<int>& gpus,
                         std::vector<caldgemm::bench::Peer>& peers) {
  using namespace caldgemm::bench;
  check(cudaSetDevice(gpus.front()));
  peers.push_back(make_cublasxt_peer(shape, pinned, gpus));
  peers.push_back({"cuBLAS", {{"operands already on the device", ResidentGemm()}}, shape, true});
}
