// The C functions that the patched HPL calls.
#include <caldgemm/hpl_glue.h>

#include <cmath>

#include "caldgemm/dispatch/arguments.hpp"
#include "caldgemm/dispatch/caldgemm.hpp"
#include "caldgemm/dispatch/level3_arguments.hpp"
#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/parallel.hpp"
#include "hpl-patch/input_file.hpp"
#include "hpl-patch/session.hpp"

using namespace caldgemm;
using namespace caldgemm::hpl;

namespace {

MpiCommunicator* world = nullptr;
// No smart pointer: after an abort, a destructor would wait for a device that may never respond.
Session* session = nullptr;
int exit_status = 0;

// HPL cannot handle an error, and the other ranks would wait for this one indefinitely.
template <class Work>
auto run_or_abort(const Work& work) noexcept {
  try {
    return work();
  } catch (const std::exception& error) {
    abort_with_cause(world, error.what());
  }
}

// Calls body(first, count) for slices of `lines` rows or columns, each of `length` elements.
template <class Body>
void for_each_slice(int lines, int length, const Body& body) {
  // A slice takes far longer than starting a thread, and suits HPL's loops, which are unrolled 32 times.
  const int64_t grain = round_up(ceil_div(1 << 18, std::max(length, 1)), 32);
  if (lines <= grain || !session->owns_cores()) return body(0, lines);
  run_or_abort([&] {
    parallel_for(lines, grain, [&](int64_t first, int64_t count) { body(first, static_cast<int>(count)); });
  });
}

// Where column j of a matrix starts, or row j of one that is stored transposed.
template <class T>
T* get_line(T* matrix, int ld, int transposed, int64_t j) {
  return matrix + (transposed != 0 ? j : j * ld);
}

// Work that HPL's BLAS will do is counted too, for the report.
template <class Offload>
int offload_or_decline(const Shape& shape, const Offload& offload) {
  if (!session->offloads(shape)) {
    session->get_engine().get_counters().add_cpu(shape.flops());
    return 0;
  }
  run_or_abort(offload);
  return 1;
}

}  // namespace

FILE* caldgemm_hpl_open_file(const char* path, const char* mode) {
  run_or_abort([&] {
    record_hpl_file(path);
    if (*mode == 'r') check_input_file(path);
  });
  return std::fopen(path, mode);
}

void caldgemm_hpl_start(FILE* out) {
  run_or_abort([&] {
    world = &load_mpi_world();
    session = new Session(*world, out);
    session->start_devices();
  });
}

void caldgemm_hpl_finish(int not_passed) {
  exit_status = not_passed > 0 ? 1 : 0;
  delete std::exchange(session, nullptr);
}

int caldgemm_hpl_exit_status() { return exit_status; }

void* caldgemm_hpl_allocate(MPI_Comm grid, size_t bytes) {
  const auto size = static_cast<int64_t>(std::min<size_t>(bytes, std::numeric_limits<int64_t>::max()));
  return run_or_abort([&] { return session->allocate_matrix(world->wrap_handle(grid), size); });
}

void caldgemm_hpl_generate(int p, int q, int row, int col, int m, int n, int nb, double* a, int lda,
                           int seed) {
  const BlockCyclic rows{nb, p, row};
  const BlockCyclic cols{nb, q, col};
  const HostMatrix<double> local{a, rows.count_local(m), cols.count_local(n), lda};
  run_or_abort([&] {
    session->prepare_generation({row, col}, local);
    generate_linpack(local, m, rows, cols, seed);
  });
}

void caldgemm_hpl_column_sums(int m, int n, const double* a, int lda, double* sums) {
  for_each_slice(n, m, [&](int64_t first, int count) {
    for (int64_t j = first; j < first + count; ++j) {
      double sum = 0;
      for (int i = 0; i < m; ++i) sum += std::abs(a[i + j * lda]);
      sums[j] = sum;
    }
  });
}

void caldgemm_hpl_row_sums(int m, int n, const double* a, int lda, double* sums) {
  // Slices of at least 1024 rows read whole pages.
  for_each_slice(m, std::min(n, 256), [&](int64_t first, int count) {
    std::fill_n(sums + first, count, 0);
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = first; i < first + count; ++i) sums[i] += std::abs(a[i + j * lda]);
    }
  });
}

// The session has its own copies of HPL's communicators.
int caldgemm_hpl_solve(MPI_Comm /*all*/, MPI_Comm row, MPI_Comm column, int /*row_major*/, int n, int nb,
                       double* a, int lda, double* x, int* info) {
  return run_or_abort([&] {
    const auto count_local = [&](MPI_Comm axis, int64_t size) {
      const auto communicator = world->wrap_handle(axis);
      return BlockCyclic{nb, communicator->get_size(), communicator->get_rank()}.count_local(size);
    };
    const std::optional<int64_t> outcome =
        session->solve_system({n, nb, {a, count_local(column, n), count_local(row, int64_t{n} + 1), lda}, x});
    *info = static_cast<int>(outcome.value_or(0));
    return outcome ? 1 : 0;
  });
}

int caldgemm_hpl_dgemm(int layout, int transa, int transb, int m, int n, int k, double alpha, const double* a,
                       int lda, const double* b, int ldb, double beta, double* c, int ldc) {
  return offload_or_decline({m, n, k}, [&] {
    session->get_engine().gemm(
        make_checked_product(layout, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc));
  });
}

int caldgemm_hpl_dtrsm(int layout, int side, int uplo, int trans, int diag, int m, int n, double alpha,
                       const double* a, int lda, double* b, int ldb) {
  return offload_or_decline({m, n, (side == CALDGEMM_LEFT ? m : n) / 2}, [&] {
    session->get_engine().level3(
        make_checked_triangular(Routine::trsm, layout, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb));
  });
}

void caldgemm_hpl_progress(int column) {
  run_or_abort([&] { session->report_column(column); });
}

void caldgemm_hpl_permute(caldgemm_hpl_permute_routine* routine, int transposed, int m, int n, double* a,
                          int lda, const int* pivots) {
  if (transposed != 0) {
    for_each_slice(m, n, [&](int64_t i, int count) { routine(count, n, a + i, lda, pivots); });
  } else {
    for_each_slice(n, m, [&](int64_t j, int count) { routine(m, count, a + j * lda, lda, pivots); });
  }
}

void caldgemm_hpl_gather(caldgemm_hpl_gather_routine* routine, int transposed, int m, int n, double* a,
                         int lda, double* u, int ldu, const int* from, const int* to) {
  for_each_slice(n, m, [&](int64_t j, int count) {
    routine(m, count, a + j * lda, lda, get_line(u, ldu, transposed, j), ldu, from, to);
  });
}

void caldgemm_hpl_swap(caldgemm_hpl_swap_routine* routine, int transposed, int m, int n, double* a, int lda,
                       double* u, int ldu, const int* rows) {
  for_each_slice(n, m, [&](int64_t j, int count) {
    routine(m, count, a + j * lda, lda, get_line(u, ldu, transposed, j), ldu, rows);
  });
}

void caldgemm_hpl_copy(caldgemm_hpl_copy_routine* routine, int transposed, int m, int n, const double* a,
                       int lda, double* b, int ldb) {
  for_each_slice(n, m, [&](int64_t j, int count) {
    routine(m, count, get_line(a, lda, transposed, j), lda, b + j * ldb, ldb);
  });
}
