/* The HPL of HPC Challenge on its own. Each matrix and its norms are compared with what HPL's own routines
   give. TEST_CORRUPTION=nan puts a NaN in the last rank's part, kill kills that rank, and zero clears
   column 6. */
#include <caldgemm/hpl_glue.h>
#include <hpl.h>
#include <math.h>
#include <signal.h>

int HPL_main(int, char**, HPL_RuntimeData*, int*);
void __real_caldgemm_hpl_generate(int, int, int, int, int, int, int, double*, int, int);

static void require(int condition, const char* what) {
  if (!condition) HPL_pabort(__LINE__, "xhpl", "%s differs from HPL's", what);
}

static double find_maximum(const double* sums, int count) { return sums[HPL_idamax(count, sums, 1)]; }

void __wrap_caldgemm_hpl_generate(int p, int q, int row, int col, int m, int n, int nb, double* a, int lda,
                                  int seed) {
  const HPL_T_grid grid = {.nprow = p, .npcol = q, .myrow = row, .mycol = col};
  const int rows = HPL_numroc(m, nb, nb, row, 0, p);
  const int cols = HPL_numroc(n, nb, nb, col, 0, q);
  __real_caldgemm_hpl_generate(p, q, row, col, m, n, nb, a, lda, seed);
  if (rows == 0 || cols == 0) return;

  double* expected = malloc(sizeof(double) * lda * cols);
  HPL_pdmatgen(&grid, m, n, nb, expected, lda, seed);
  for (int j = 0; j < cols; ++j)
    require(!memcmp(a + j * lda, expected + j * lda, sizeof(double) * rows), "A");
  caldgemm_hpl_column_sums(rows, cols, a, lda, expected);
  require(find_maximum(expected, cols) == HPL_dlange(HPL_NORM_1, rows, cols, a, lda), "the 1-norm");
  caldgemm_hpl_row_sums(rows, cols, a, lda, expected);
  require(find_maximum(expected, rows) == HPL_dlange(HPL_NORM_I, rows, cols, a, lda), "the maximum norm");
  free(expected);

  /* Only the matrix that is solved gets the NaN; the second one is for the check. */
  static int generated = 0;
  const char* corruption = getenv("TEST_CORRUPTION");
  if (corruption == NULL || generated++ > 0) return;
  if (!strcmp(corruption, "nan") && row == p - 1 && col == q - 1) a[rows / 2 + cols / 2 * lda] = NAN;
  if (!strcmp(corruption, "kill") && row == p - 1 && col == q - 1) raise(SIGKILL);
  if (!strcmp(corruption, "zero") && col == 0) memset(a + 5 * lda, 0, sizeof(double) * rows);
}

int main(int argc, char** argv) {
  HPL_RuntimeData best = {0};
  int failure = 0;
  MPI_Init(&argc, &argv);
  HPL_main(argc, argv, &best, &failure);
  MPI_Finalize();
  return caldgemm_hpl_exit_status();
}
