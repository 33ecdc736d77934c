// After each call OpenBLAS's threads spin for about 0.1 s without yielding. They would keep the staging
// threads from the cores, which makes an offloaded call several times as slow.
#pragma once

#include "caldgemm/platform/function_ref.hpp"

namespace caldgemm {

// Runs `work` on the calling thread while the threads of its BLAS sleep in a job of ours, for at most a
// second. To the program that looks like a threaded BLAS call. `work` should not call the BLAS, which would
// wait for those threads. They are parked even if they were asleep.
void run_with_blas_threads_parked(FunctionRef<void()> work);

}  // namespace caldgemm
