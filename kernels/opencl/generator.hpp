// Generates a program's source: constants that specialise it, followed by the files of this directory that it
// needs.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "caldgemm/device/scalar.hpp"
#include "kernels/opencl/gemm_config.hpp"

namespace caldgemm::opencl {

using Constant = std::pair<std::string_view, int64_t>;

template <class T>
inline constexpr std::string_view real_name = sizeof(RealOf<T>) == sizeof(double) ? "double" : "float";

// `type` is an OpenCL C type, which the kernels call `real`.
std::string generate_program(std::string_view type, std::initializer_list<Constant> constants,
                             std::initializer_list<std::string_view> files);

// What a GEMM kernel may assume about its calls.
struct GemmForm {
  int element_bytes = sizeof(double);
  bool a_transposed = false, b_transposed = false;
  bool aligned = true;  // Each column of A and B starts on a multiple of the config's get_load_width().

  auto operator<=>(const GemmForm&) const = default;
};

// A program with the kernel `gemm`. The config must fit the target. Forms that need no kernel of their own
// give the same source.
std::string generate_gemm(const GemmConfig& config, const GemmForm& form, const Target& target);

}  // namespace caldgemm::opencl
