// The random matrices of one benchmark case, in the kind of memory that it asks for.
#pragma once

#include <optional>

#include "tools/dgemm_bench/gemm/blas_caller.hpp"
#include "tools/dgemm_bench/gemm/data_kinds.hpp"
#include "tools/dgemm_bench/gemm/random_matrix.hpp"

namespace caldgemm::bench {

struct GemmCase {
  Shape shape;
  MemoryKind memory = MemoryKind::pageable;
  bool row_major = false, a_transposed = false, b_transposed = false;
  bool hpl_layout = false;
  double alpha = -1, beta = 1;
  int64_t padding = 0;  // Added to each leading dimension.
  int64_t offset = 0;   // Elements before each matrix in its allocation.
  int spread = 0;       // Of the magnitudes, in bits.
  Api api = Api::cpp;
  DataKind data = DataKind::uniform;
  Precision precision = Precision::d;

  [[nodiscard]] double bytes() const;
  // Real operations: 8 for a complex multiply-add.
  [[nodiscard]] double count_flops(const Shape& part) const {
    return (is_complex_precision(precision) ? 4 : 1) * part.flops();
  }
};

// N is a cube, MxNxK any shape, and FROM:TO the cubes that double from one to the other.
std::vector<Shape> parse_shapes(std::string_view text);
std::vector<int64_t> parse_orders(std::string_view text);
Flag make_repeat_flag(std::optional<int>& repeat);
Flag make_precision_flag(std::vector<Precision>& precisions);
Flag make_spread_flag(int& spread);
std::vector<MemoryKind> parse_memories(std::string_view text);
const char* get_memory_name(MemoryKind memory);

// The context's first device. Throws if there is none.
DevicePtr get_operand_device(const Context& context);

template <class T>
struct BasicStoredOperand {
  Allocation memory;
  HostMatrix<T> host;
  OwnedMatrix<T> device;

  [[nodiscard]] T* argument() const { return device.memory ? device.data.address() : host.data; }
  [[nodiscard]] BasicStoredOperand block(const Rect& part) const {
    return {memory, host.block(part), {device.block(part), device.memory}};
  }
};
using StoredOperand = BasicStoredOperand<double>;

// Device memory is not filled yet.
template <class T = double>
BasicStoredOperand<T> make_random_operand(const Context& context, MemoryKind memory, int64_t rows,
                                          int64_t cols, int64_t ld, uint64_t seed, int spread = 0);

class Operands : public Interface {
 public:
  // The call in column-major terms, on host memory.
  [[nodiscard]] virtual AnyHostProduct get_product() const = 0;
  // Makes the call and returns its time. Keeps get_product() up to date.
  virtual double multiply() = 0;
};

std::unique_ptr<Operands> make_operands(const Context& context, const GemmCase& problem, uint64_t seed);

}  // namespace caldgemm::bench
