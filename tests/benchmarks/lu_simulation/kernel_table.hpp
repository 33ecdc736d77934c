// The output of lu_kernel_benchmark, interpolated to any size.
#pragma once

#include <map>
#include <string>

namespace caldgemm::simulation {

struct KernelTime {
  double alone = 0;
  double during_update = 0, update_delay = 0;  // The second is by how much it delays that update.

  KernelTime operator*(double factor) const {
    return {alone * factor, during_update * factor, update_delay * factor};
  }
  KernelTime operator+(const KernelTime& other) const {
    return {alone + other.alone, during_update + other.during_update, update_delay + other.update_delay};
  }
};

class KernelTable {
 public:
  // Throws std::invalid_argument, naming the file and the line.
  explicit KernelTable(const std::string& path);

  [[nodiscard]] double get_constant(const std::string& name) const;
  // Linear in the size, and a power of the width. `size` is GEMM's m n, and otherwise the rows or the
  // columns.
  [[nodiscard]] KernelTime estimate_time(const std::string& kernel, double width, double size) const;

 private:
  std::map<std::string, double> constants_;
  std::map<std::string, std::map<double, std::map<double, KernelTime>>> times_;  // By kernel, width and size.
};

}  // namespace caldgemm::simulation
