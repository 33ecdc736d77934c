#include "tools/dgemm_bench/gemm/operands.hpp"

#include <algorithm>
#include <tuple>

#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "tools/dgemm_bench/gemm/stream_product.hpp"

namespace caldgemm::bench {
namespace {

// Only streams reach device memory that has no addresses, such as OpenCL's.
DevicePtr get_addressable_device(const Context& context, const GemmCase& problem) {
  if (problem.memory != MemoryKind::device) return nullptr;
  const DevicePtr device = get_operand_device(context);
  return problem.api != Api::stream &&
                 device->get_memory_kind(device->allocate(1).get(), 1) == MemoryKind::device
             ? device
             : nullptr;
}

}  // namespace

DevicePtr get_operand_device(const Context& context) {
  const std::vector<DevicePtr> devices = get_engine(context).get_devices();
  if (devices.empty()) throw_error(CALDGEMM_INVALID_SETTING, "--memory device needs a device");
  return devices.front();
}

const char* get_memory_name(MemoryKind memory) {
  return memory == MemoryKind::pinned ? "pinned" : memory == MemoryKind::device ? "device" : "ordinary";
}

double GemmCase::bytes() const {
  const auto matrix = [this](int64_t rows, int64_t cols, bool transposed) {
    if (transposed != row_major) std::swap(rows, cols);
    return (static_cast<double>(rows) + static_cast<double>(padding)) * static_cast<double>(cols) *
           static_cast<double>(get_element_size(precision));
  };
  if (hpl_layout) return matrix(shape.m + shape.k, shape.n + shape.k, false);
  return matrix(shape.m, shape.k, a_transposed) + matrix(shape.k, shape.n, b_transposed) +
         matrix(shape.m, shape.n, false);
}

template <class T>
BasicStoredOperand<T> make_random_operand(const Context& context, MemoryKind memory, int64_t rows,
                                          int64_t cols, int64_t ld, uint64_t seed, int spread) {
  BasicStoredOperand<T> stored;
  if (memory == MemoryKind::device)
    stored.device = allocate_matrix<T>(*get_operand_device(context), rows, cols, ld);
  const int64_t bytes = ld * cols * int64_t{sizeof(T)};
  stored.memory =
      memory == MemoryKind::pageable ? allocate_pageable(bytes) : get_engine(context).allocate_pinned(bytes);
  stored.host = {static_cast<T*>(stored.memory.get()), rows, cols, ld};
  fill_random(stored.host, seed, spread);
  return stored;
}

template StoredOperand make_random_operand(const Context&, MemoryKind, int64_t, int64_t, int64_t, uint64_t,
                                           int);

namespace {

template <class T>
class TypedOperands : public Operands {
 public:
  TypedOperands(const Context& context, const GemmCase& problem, uint64_t seed);

  [[nodiscard]] AnyHostProduct get_product() const override { return product_; }
  double multiply() override;

 private:
  using Stored = BasicStoredOperand<T>;

  Stored make_operand(int64_t rows, int64_t cols, bool transposed, uint64_t seed);
  void call_api() const;

  const Context& context_;
  GemmCase problem_;
  DevicePtr device_;          // Null unless the call takes addresses on a device.
  Stored whole_, a_, b_, c_;  // The first is for HPL's layout.
  Product<T, OnHost> product_;
  std::unique_ptr<Stream> stream_;
  std::optional<BlasCaller> caller_;
  std::optional<StreamProduct> streamed_;
};

template <class T>
TypedOperands<T>::TypedOperands(const Context& context, const GemmCase& problem, uint64_t seed)
    : context_(context),
      problem_(problem),
      device_(get_addressable_device(context, problem)),
      whole_(problem.hpl_layout ? make_operand(problem.shape.m + problem.shape.k,
                                               problem.shape.n + problem.shape.k, false, seed)
                                : Stored()),
      a_(problem.hpl_layout ? whole_.block({problem.shape.k, 0, problem.shape.m, problem.shape.k})
                            : make_operand(problem.shape.m, problem.shape.k, problem.a_transposed, 3 * seed)),
      b_(problem.hpl_layout
             ? whole_.block({0, problem.shape.k, problem.shape.k, problem.shape.n})
             : make_operand(problem.shape.k, problem.shape.n, problem.b_transposed, 3 * seed + 1)),
      c_(problem.hpl_layout
             ? whole_.block({problem.shape.k, problem.shape.k, problem.shape.m, problem.shape.n})
             : make_operand(problem.shape.m, problem.shape.n, false, 3 * seed + 2)),
      product_{static_cast<RealOf<T>>(problem.alpha),
               {a_.host, problem.a_transposed},
               {b_.host, problem.b_transposed},
               static_cast<RealOf<T>>(problem.beta),
               c_.host} {
  if (problem.row_major) std::swap(product_.a, product_.b);
  fill_operands(product_, problem.data, seed);
  if (problem.api != Api::cpp && problem.api != Api::stream)
    caller_.emplace(context.handle(), problem.api, get_prefix(problem.precision) + std::string("gemm"));
  if (problem.memory == MemoryKind::device && !device_) {
    if constexpr (std::is_same_v<T, double>) {
      streamed_.emplace(context, product_, problem.offset);
    } else {
      throw_error(CALDGEMM_INVALID_ARGUMENT,
                  "--precision {} with --memory device needs a CUDA device and --interface c or c++",
                  get_prefix(problem.precision));
    }
  }
  if (!device_) return;
  stream_ = device_->create_stream(Priority::normal);
  for (const Stored* stored : {&a_, &b_}) stream_->upload(stored->host, stored->device);
}

template <class T>
BasicStoredOperand<T> TypedOperands<T>::make_operand(int64_t rows, int64_t cols, bool transposed,
                                                     uint64_t seed) {
  if (transposed != problem_.row_major) std::swap(rows, cols);
  const int64_t ld = std::max<int64_t>(rows, 1) + problem_.padding;
  const MemoryKind memory =
      problem_.memory == MemoryKind::device && !device_ ? MemoryKind::pinned : problem_.memory;
  // Extra columns accommodate the offset.
  return make_random_operand<T>(context_, memory, ld, cols + ceil_div(problem_.offset, ld), ld, seed,
                                problem_.spread)
      .block({problem_.offset, 0, rows, cols});
}

template <class T>
double TypedOperands<T>::multiply() {
  if (streamed_) return streamed_->multiply();
  if (stream_) {
    stream_->upload(c_.host, c_.device);
    stream_->synchronize();
  }
  const double seconds = measure_seconds([&] { call_api(); });
  if (stream_) {
    stream_->download(c_.device, c_.host);
    stream_->synchronize();
  }
  return seconds;
}

template <class T>
void TypedOperands<T>::call_api() const {
  const auto transpose = [](bool transposed) { return transposed ? Transpose::yes : Transpose::no; };
  const auto call = [&](auto... arguments) {
    constexpr auto gemm = std::get<static_cast<size_t>(precision_of<T>)>(
        std::tuple(&Context::sgemm, &Context::dgemm, &Context::cgemm, &Context::zgemm));
    caller_ ? (*caller_)(arguments...) : (context_.*gemm)(arguments...);
  };
  const auto [m, n, k] = problem_.shape;
  call(problem_.row_major ? Layout::row_major : Layout::col_major, transpose(problem_.a_transposed),
       transpose(problem_.b_transposed), m, n, k, product_.alpha, a_.argument(), a_.host.ld, b_.argument(),
       b_.host.ld, product_.beta, c_.argument(), c_.host.ld);
}

}  // namespace

std::unique_ptr<Operands> make_operands(const Context& context, const GemmCase& problem, uint64_t seed) {
  return visit_precision(problem.precision, [&]<class T>(T) -> std::unique_ptr<Operands> {
    return std::make_unique<TypedOperands<T>>(context, problem, seed);
  });
}

}  // namespace caldgemm::bench
