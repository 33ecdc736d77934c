// Selects the kernel for each GEMM. A kernel is built and tested on first use; if that fails, the next
// candidate is tried. Thread-safe.
#pragma once

#include "backends/opencl/gemm_kernel.hpp"
#include "caldgemm/device/generated_kernels.hpp"

namespace caldgemm::opencl {

// The part of a device's error that follows its id.
std::string get_error_cause(const std::exception& error);

class GemmLibrary : public Interface {
 public:
  GemmLibrary(ContextPtr context, std::optional<Variant> preferred)
      : context_(std::move(context)), preferred_(preferred) {}

  // For float and double, with the rules of Stream::gemm. The queue may be any of the context's.
  template <class T>
  void gemm(Queue& queue, const Product<T, OnDevice>& product, PartOfC part = PartOfC::all,
            const Partition& partition = {});

  // For aligned, untransposed doubles, or floats without FP64. Throws with the reasons if no kernel works.
  KernelStatus get_status();

 private:
  struct Candidate {
    // The first is for large products. The others replace it where it would leave compute units idle.
    std::vector<GemmConfig> configs;
    bool tuned = false;
    std::string failure = {};
  };

  std::vector<Candidate>& get_candidates(int element_bytes);
  // Null if it fails, which the candidate then records.
  const GemmKernel* try_kernel(Candidate& candidate, const GemmConfig& config, const GemmForm& form);
  // `alignment` is the bitwise or of the offsets and leading dimensions of A and B.
  const GemmKernel& select_kernel(GemmForm form, int64_t alignment, const Shape& shape,
                                  int64_t partition = 1);

  ContextPtr context_;
  std::optional<Variant> preferred_;
  std::mutex mutex_;
  std::map<int, std::vector<Candidate>> candidates_;
  std::map<std::pair<GemmConfig, GemmForm>, GemmKernel> kernels_;
};

}  // namespace caldgemm::opencl
