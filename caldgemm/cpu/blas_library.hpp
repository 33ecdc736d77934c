// A BLAS and LAPACK library as a table of Fortran-convention functions, and the calling thread's choice of
// one. This header needs nothing from libstdc++ at run time.
#pragma once

#include <array>
#include <cstddef>

#include "caldgemm/platform/function_ref.hpp"

namespace caldgemm {

enum class IntegerWidth { bits32, bits64 };

class BlasLibrary {
 public:
  enum class Routine {
    gemm,
    gemv,
    symm,
    hemm,
    syrk,
    herk,
    syr2k,
    her2k,
    trmm,
    trsm,
    trsv,
    getrf,
    potrf,
    trtri,
    lauum
  };

  // `lookup` maps a base name, without the library's prefix or suffix, to a function or to null. The names
  // are those of `Routine` in each precision, such as "dgemm", plus "openblas_get_num_threads" and
  // "mkl_get_max_threads". It is called only here, for every name: keep the table for later calls.
  BlasLibrary(IntegerWidth width, FunctionRef<void*(const char* base_name)> lookup) : width_(width) {
    for (size_t index = 0; index < functions_.size(); ++index) {
      std::array<char, 8> name{prefixes[index % prefixes.size()]};
      const char* stem = stems[index / prefixes.size()];
      for (size_t i = 1; *stem != 0; ++i) name[i] = *stem++;
      functions_[index] = lookup(name.data());
    }
    void* const query = lookup("openblas_get_num_threads");
    get_thread_count_ = reinterpret_cast<int (*)()>(query != nullptr ? query : lookup("mkl_get_max_threads"));
  }

  [[nodiscard]] IntegerWidth get_integer_width() const { return width_; }

  // Null if absent. `T` is float, double, or std::complex of either.
  template <class T>
  [[nodiscard]] void* find(Routine routine) const {
    constexpr size_t type = std::is_floating_point_v<T> ? sizeof(T) / 8 : 2 + sizeof(T) / 16;
    return functions_[static_cast<size_t>(routine) * prefixes.size() + type];
  }

  // The library's current thread limit; 0 if unknown.
  [[nodiscard]] int get_thread_count() const {
    return get_thread_count_ != nullptr ? get_thread_count_() : 0;
  }

  // OpenBLAS's gotoblas_pthread, or null: runs job(argument + i * stride) on `count` of its threads, the
  // caller's first.
  using ThreadLauncher = int(int count, void (*job)(void*), void* argument, int stride);
  ThreadLauncher* launch_threads = nullptr;

 private:
  static constexpr std::array prefixes{'s', 'd', 'c', 'z'};
  static constexpr std::array stems{"gemm", "gemv", "symm", "hemm",  "syrk",  "herk",  "syr2k", "her2k",
                                    "trmm", "trsm", "trsv", "getrf", "potrf", "trtri", "lauum"};

  IntegerWidth width_;
  std::array<void*, prefixes.size() * stems.size()> functions_{};
  int (*get_thread_count_)() = nullptr;
};

// Makes `library`, which must outlive this object, the calling thread's CPU BLAS. Scopes nest.
class ScopedBlasLibrary {
 public:
  explicit ScopedBlasLibrary(const BlasLibrary& library) noexcept : ScopedBlasLibrary(&library) {}
  // Null selects the default, so that the result of get_current() can be passed to another thread.
  explicit ScopedBlasLibrary(const BlasLibrary* library) noexcept;
  ScopedBlasLibrary(const ScopedBlasLibrary&) = delete;
  ScopedBlasLibrary& operator=(const ScopedBlasLibrary&) = delete;
  ~ScopedBlasLibrary();

  // Null outside any scope.
  [[nodiscard]] static const BlasLibrary* get_current() noexcept;

 private:
  const BlasLibrary* previous_;
};

// The calling thread's CPU BLAS, if that is loaded and its threads exist. Loads and starts nothing.
const BlasLibrary* find_running_blas() noexcept;

// Loads and checks OpenBLAS, once, and throws an Error with the cause if it is missing or invalid. Does
// nothing under a ScopedBlasLibrary. A resource limit that rules OpenBLAS out is no error: the built-in
// kernel is used.
void require_cpu_blas();

}  // namespace caldgemm
