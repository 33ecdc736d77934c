/* The C API of caldgemm. Every function may be called from several threads at once. */
#ifndef CALDGEMM_CALDGEMM_H
#define CALDGEMM_CALDGEMM_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this header is C. */
#include <stddef.h>
#include <stdint.h>

#define CALDGEMM_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum caldgemm_status {
  CALDGEMM_SUCCESS = 0,
  CALDGEMM_INVALID_ARGUMENT = 1, /* No output was touched. */
  CALDGEMM_INVALID_SETTING = 2,  /* Also a named device that is absent. No output was touched. */
  CALDGEMM_OUT_OF_MEMORY = 3,
  CALDGEMM_DEVICE_FAILURE = 4, /* No other worker could do the work; the output is undefined. */
  CALDGEMM_SYSTEM_ERROR = 5,   /* For example, a library is missing or a thread could not start. */
  CALDGEMM_TOO_HOT = 6 /* A device that the call needs did not cool in time; the output is undefined. */
} caldgemm_status;

/* These have CBLAS's values, so CBLAS's constants may be passed too. */
typedef int caldgemm_layout;
enum { CALDGEMM_ROW_MAJOR = 101, CALDGEMM_COL_MAJOR = 102 };
typedef int caldgemm_transpose;
enum { CALDGEMM_NO_TRANS = 111, CALDGEMM_TRANS = 112, CALDGEMM_CONJ_TRANS = 113 };
typedef int caldgemm_uplo;
enum { CALDGEMM_UPPER = 121, CALDGEMM_LOWER = 122 };
typedef int caldgemm_diag;
enum { CALDGEMM_NON_UNIT = 131, CALDGEMM_UNIT = 132 };
typedef int caldgemm_side;
enum { CALDGEMM_LEFT = 141, CALDGEMM_RIGHT = 142 };

typedef struct caldgemm_options caldgemm_options;
typedef struct caldgemm_context caldgemm_context;
typedef struct caldgemm_request caldgemm_request;

/* Totals since the context was created. */
typedef struct caldgemm_statistics {
  uint64_t calls;
  uint64_t device_faults;
  double device_flops;
  double cpu_flops;
  double bytes_uploaded;
  double bytes_downloaded;
  double emulated_flops; /* The part of device_flops that was certified and computed on INT8 units. */
  double fallback_flops; /* The part that was selected for them, but ran natively. */
  uint64_t overheats;    /* How often a device reached CALDGEMM_MAX_TEMPERATURE. */
} caldgemm_statistics;

/* A value that is unknown is NaN. The strings live as long as the context. */
typedef struct caldgemm_device_status {
  const char* id;
  const char* name;
  const char* pci_address;
  double flops;           /* Done for this context. */
  double gflops;          /* Of the context's calls, transfers included. Streams are not timed. */
  double cooling_seconds; /* For which CALDGEMM_MAX_TEMPERATURE paused the device. */
  double temperature, slowdown_temperature;                   /* Degrees Celsius. */
  double power, power_limit;                                  /* Watts. */
  double clock, memory_clock;                                 /* MHz. */
  double utilization;                                         /* Per cent. */
  double memory_used, memory_total;                           /* Bytes. */
  double thermal_throttle, power_throttle, hardware_throttle; /* 1 while that cause lowers the clock, or 0. */
  double ecc_corrected, ecc_uncorrected;                      /* Since the driver was loaded. */
  double link_generation, link_width, max_link_generation, max_link_width; /* PCIe. */
} caldgemm_device_status;

CALDGEMM_API const char* caldgemm_version(void);

/* "routine: cause" of this thread's latest failure. Valid until its next failure. */
CALDGEMM_API const char* caldgemm_last_error(void);

/* Options override the environment: "device_memory" corresponds to CALDGEMM_DEVICE_MEMORY, and so on. */
CALDGEMM_API caldgemm_status caldgemm_options_create(caldgemm_options** options);
CALDGEMM_API caldgemm_status caldgemm_options_set(caldgemm_options* options, const char* name,
                                                  const char* value);
CALDGEMM_API void caldgemm_options_destroy(caldgemm_options* options);

/* `options` may be NULL. A context keeps its threads and buffers between calls: create one and share it. */
CALDGEMM_API caldgemm_status caldgemm_create(const caldgemm_options* options, caldgemm_context** context);

/* Waits for the context's asynchronous calls. Their requests, and pinned memory, stay valid. */
CALDGEMM_API void caldgemm_destroy(caldgemm_context* context);

/* Optional. Starts the devices now, so that no later call runs on the CPU because they have not started. A
 * device's fault is reported by the first call that uses it. */
CALDGEMM_API caldgemm_status caldgemm_warm_up(caldgemm_context* context);

/* C = alpha * op(A) * op(B) + beta * C. Each operand may be in pageable, pinned or CUDA device memory. */
CALDGEMM_API caldgemm_status caldgemm_dgemm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_transpose transa, caldgemm_transpose transb, int64_t m,
                                            int64_t n, int64_t k, double alpha, const double* a, int64_t lda,
                                            const double* b, int64_t ldb, double beta, double* c,
                                            int64_t ldc);

/* Checks the arguments and returns. A context runs its asynchronous calls in submission order, each
 * in its caller's rounding and flush-to-zero modes. exit() and fork() wait for them. */
CALDGEMM_API caldgemm_status caldgemm_dgemm_async(caldgemm_context* context, caldgemm_layout layout,
                                                  caldgemm_transpose transa, caldgemm_transpose transb,
                                                  int64_t m, int64_t n, int64_t k, double alpha,
                                                  const double* a, int64_t lda, const double* b, int64_t ldb,
                                                  double beta, double* c, int64_t ldc,
                                                  caldgemm_request** request);

/* Nonzero once caldgemm_request_wait would not block. */
CALDGEMM_API int caldgemm_request_done(const caldgemm_request* request);

/* Waits for the call, frees the request and returns the call's status. */
CALDGEMM_API caldgemm_status caldgemm_request_wait(caldgemm_request* request);

/* The other Level-3 routines, as in CBLAS. Each operand may be in pageable, pinned or CUDA device memory. */
CALDGEMM_API caldgemm_status caldgemm_dsymm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, int64_t m, int64_t n,
                                            double alpha, const double* a, int64_t lda, const double* b,
                                            int64_t ldb, double beta, double* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_dsyrk(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                            int64_t k, double alpha, const double* a, int64_t lda,
                                            double beta, double* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_dsyr2k(caldgemm_context* context, caldgemm_layout layout,
                                             caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                             int64_t k, double alpha, const double* a, int64_t lda,
                                             const double* b, int64_t ldb, double beta, double* c,
                                             int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_dtrmm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, caldgemm_transpose transa,
                                            caldgemm_diag diag, int64_t m, int64_t n, double alpha,
                                            const double* a, int64_t lda, double* b, int64_t ldb);
CALDGEMM_API caldgemm_status caldgemm_dtrsm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, caldgemm_transpose transa,
                                            caldgemm_diag diag, int64_t m, int64_t n, double alpha,
                                            const double* a, int64_t lda, double* b, int64_t ldb);

/* Level 3 in single precision, with the accuracy of FP32. */
CALDGEMM_API caldgemm_status caldgemm_sgemm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_transpose transa, caldgemm_transpose transb, int64_t m,
                                            int64_t n, int64_t k, float alpha, const float* a, int64_t lda,
                                            const float* b, int64_t ldb, float beta, float* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_ssymm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, int64_t m, int64_t n,
                                            float alpha, const float* a, int64_t lda, const float* b,
                                            int64_t ldb, float beta, float* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_ssyrk(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                            int64_t k, float alpha, const float* a, int64_t lda, float beta,
                                            float* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_ssyr2k(caldgemm_context* context, caldgemm_layout layout,
                                             caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                             int64_t k, float alpha, const float* a, int64_t lda,
                                             const float* b, int64_t ldb, float beta, float* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_strmm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, caldgemm_transpose transa,
                                            caldgemm_diag diag, int64_t m, int64_t n, float alpha,
                                            const float* a, int64_t lda, float* b, int64_t ldb);
CALDGEMM_API caldgemm_status caldgemm_strsm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, caldgemm_transpose transa,
                                            caldgemm_diag diag, int64_t m, int64_t n, float alpha,
                                            const float* a, int64_t lda, float* b, int64_t ldb);

/* Level 3 on complex numbers. As in CBLAS, void* points to pairs of a real and an imaginary part: of float
 * for the prefix c, and of double for z. Scalars are in host memory. */
CALDGEMM_API caldgemm_status caldgemm_cgemm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_transpose transa, caldgemm_transpose transb, int64_t m,
                                            int64_t n, int64_t k, const void* alpha, const void* a,
                                            int64_t lda, const void* b, int64_t ldb, const void* beta,
                                            void* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_csymm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, int64_t m, int64_t n,
                                            const void* alpha, const void* a, int64_t lda, const void* b,
                                            int64_t ldb, const void* beta, void* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_csyrk(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                            int64_t k, const void* alpha, const void* a, int64_t lda,
                                            const void* beta, void* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_csyr2k(caldgemm_context* context, caldgemm_layout layout,
                                             caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                             int64_t k, const void* alpha, const void* a, int64_t lda,
                                             const void* b, int64_t ldb, const void* beta, void* c,
                                             int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_ctrmm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, caldgemm_transpose transa,
                                            caldgemm_diag diag, int64_t m, int64_t n, const void* alpha,
                                            const void* a, int64_t lda, void* b, int64_t ldb);
CALDGEMM_API caldgemm_status caldgemm_ctrsm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, caldgemm_transpose transa,
                                            caldgemm_diag diag, int64_t m, int64_t n, const void* alpha,
                                            const void* a, int64_t lda, void* b, int64_t ldb);
CALDGEMM_API caldgemm_status caldgemm_chemm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, int64_t m, int64_t n,
                                            const void* alpha, const void* a, int64_t lda, const void* b,
                                            int64_t ldb, const void* beta, void* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_cherk(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                            int64_t k, float alpha, const void* a, int64_t lda, float beta,
                                            void* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_cher2k(caldgemm_context* context, caldgemm_layout layout,
                                             caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                             int64_t k, const void* alpha, const void* a, int64_t lda,
                                             const void* b, int64_t ldb, float beta, void* c, int64_t ldc);

CALDGEMM_API caldgemm_status caldgemm_zgemm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_transpose transa, caldgemm_transpose transb, int64_t m,
                                            int64_t n, int64_t k, const void* alpha, const void* a,
                                            int64_t lda, const void* b, int64_t ldb, const void* beta,
                                            void* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_zsymm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, int64_t m, int64_t n,
                                            const void* alpha, const void* a, int64_t lda, const void* b,
                                            int64_t ldb, const void* beta, void* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_zsyrk(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                            int64_t k, const void* alpha, const void* a, int64_t lda,
                                            const void* beta, void* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_zsyr2k(caldgemm_context* context, caldgemm_layout layout,
                                             caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                             int64_t k, const void* alpha, const void* a, int64_t lda,
                                             const void* b, int64_t ldb, const void* beta, void* c,
                                             int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_ztrmm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, caldgemm_transpose transa,
                                            caldgemm_diag diag, int64_t m, int64_t n, const void* alpha,
                                            const void* a, int64_t lda, void* b, int64_t ldb);
CALDGEMM_API caldgemm_status caldgemm_ztrsm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, caldgemm_transpose transa,
                                            caldgemm_diag diag, int64_t m, int64_t n, const void* alpha,
                                            const void* a, int64_t lda, void* b, int64_t ldb);
CALDGEMM_API caldgemm_status caldgemm_zhemm(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_side side, caldgemm_uplo uplo, int64_t m, int64_t n,
                                            const void* alpha, const void* a, int64_t lda, const void* b,
                                            int64_t ldb, const void* beta, void* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_zherk(caldgemm_context* context, caldgemm_layout layout,
                                            caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                            int64_t k, double alpha, const void* a, int64_t lda, double beta,
                                            void* c, int64_t ldc);
CALDGEMM_API caldgemm_status caldgemm_zher2k(caldgemm_context* context, caldgemm_layout layout,
                                             caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n,
                                             int64_t k, const void* alpha, const void* a, int64_t lda,
                                             const void* b, int64_t ldb, double beta, void* c, int64_t ldc);

/* LAPACK's routines, with LAPACK's arguments except for the workspace. A and B are column-major, and both in
 * host memory or both on one CUDA device. ipiv is in host memory. A matrix that is singular or not positive
 * definite is no failure: *info is then an index counted from 1, and otherwise 0. */

/* P * A = L * U with partial pivoting. ipiv gets min(m, n) rows, counted from 1. *info is the first i
 * with U(i, i) = 0. */
CALDGEMM_API caldgemm_status caldgemm_sgetrf(caldgemm_context* context, int64_t m, int64_t n, float* a,
                                             int64_t lda, int64_t* ipiv, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_dgetrf(caldgemm_context* context, int64_t m, int64_t n, double* a,
                                             int64_t lda, int64_t* ipiv, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_cgetrf(caldgemm_context* context, int64_t m, int64_t n, void* a,
                                             int64_t lda, int64_t* ipiv, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_zgetrf(caldgemm_context* context, int64_t m, int64_t n, void* a,
                                             int64_t lda, int64_t* ipiv, int64_t* info);

/* getrf, and unless A is singular, B becomes the X of A * X = B. */
CALDGEMM_API caldgemm_status caldgemm_sgesv(caldgemm_context* context, int64_t n, int64_t nrhs, float* a,
                                            int64_t lda, int64_t* ipiv, float* b, int64_t ldb, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_dgesv(caldgemm_context* context, int64_t n, int64_t nrhs, double* a,
                                            int64_t lda, int64_t* ipiv, double* b, int64_t ldb,
                                            int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_cgesv(caldgemm_context* context, int64_t n, int64_t nrhs, void* a,
                                            int64_t lda, int64_t* ipiv, void* b, int64_t ldb, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_zgesv(caldgemm_context* context, int64_t n, int64_t nrhs, void* a,
                                            int64_t lda, int64_t* ipiv, void* b, int64_t ldb, int64_t* info);

/* B becomes the X of op(A) * X = B, given getrf's factors. */
CALDGEMM_API caldgemm_status caldgemm_sgetrs(caldgemm_context* context, caldgemm_transpose trans, int64_t n,
                                             int64_t nrhs, const float* a, int64_t lda, const int64_t* ipiv,
                                             float* b, int64_t ldb, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_dgetrs(caldgemm_context* context, caldgemm_transpose trans, int64_t n,
                                             int64_t nrhs, const double* a, int64_t lda, const int64_t* ipiv,
                                             double* b, int64_t ldb, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_cgetrs(caldgemm_context* context, caldgemm_transpose trans, int64_t n,
                                             int64_t nrhs, const void* a, int64_t lda, const int64_t* ipiv,
                                             void* b, int64_t ldb, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_zgetrs(caldgemm_context* context, caldgemm_transpose trans, int64_t n,
                                             int64_t nrhs, const void* a, int64_t lda, const int64_t* ipiv,
                                             void* b, int64_t ldb, int64_t* info);

/* getrf's factors become the inverse of A. *info is as for getrf, and A is then unchanged. */
CALDGEMM_API caldgemm_status caldgemm_sgetri(caldgemm_context* context, int64_t n, float* a, int64_t lda,
                                             const int64_t* ipiv, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_dgetri(caldgemm_context* context, int64_t n, double* a, int64_t lda,
                                             const int64_t* ipiv, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_cgetri(caldgemm_context* context, int64_t n, void* a, int64_t lda,
                                             const int64_t* ipiv, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_zgetri(caldgemm_context* context, int64_t n, void* a, int64_t lda,
                                             const int64_t* ipiv, int64_t* info);

/* A = L * L^H or A = U^H * U. *info is the order of the first leading minor that is not positive definite. */
CALDGEMM_API caldgemm_status caldgemm_spotrf(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             float* a, int64_t lda, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_dpotrf(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             double* a, int64_t lda, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_cpotrf(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             void* a, int64_t lda, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_zpotrf(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             void* a, int64_t lda, int64_t* info);

/* B becomes the X of A * X = B, given potrf's factor. */
CALDGEMM_API caldgemm_status caldgemm_spotrs(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             int64_t nrhs, const float* a, int64_t lda, float* b, int64_t ldb,
                                             int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_dpotrs(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             int64_t nrhs, const double* a, int64_t lda, double* b,
                                             int64_t ldb, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_cpotrs(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             int64_t nrhs, const void* a, int64_t lda, void* b, int64_t ldb,
                                             int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_zpotrs(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             int64_t nrhs, const void* a, int64_t lda, void* b, int64_t ldb,
                                             int64_t* info);

/* potrf's factor becomes that triangle of the inverse of A. *info is as for trtri. */
CALDGEMM_API caldgemm_status caldgemm_spotri(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             float* a, int64_t lda, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_dpotri(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             double* a, int64_t lda, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_cpotri(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             void* a, int64_t lda, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_zpotri(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                             void* a, int64_t lda, int64_t* info);

/* potrf, and if A is positive definite, potrs. */
CALDGEMM_API caldgemm_status caldgemm_sposv(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                            int64_t nrhs, float* a, int64_t lda, float* b, int64_t ldb,
                                            int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_dposv(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                            int64_t nrhs, double* a, int64_t lda, double* b, int64_t ldb,
                                            int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_cposv(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                            int64_t nrhs, void* a, int64_t lda, void* b, int64_t ldb,
                                            int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_zposv(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,
                                            int64_t nrhs, void* a, int64_t lda, void* b, int64_t ldb,
                                            int64_t* info);

/* B becomes the X of op(A) * X = B, for a triangular A. *info is as for trtri, and B is then unchanged. */
CALDGEMM_API caldgemm_status caldgemm_strtrs(caldgemm_context* context, caldgemm_uplo uplo,
                                             caldgemm_transpose trans, caldgemm_diag diag, int64_t n,
                                             int64_t nrhs, const float* a, int64_t lda, float* b, int64_t ldb,
                                             int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_dtrtrs(caldgemm_context* context, caldgemm_uplo uplo,
                                             caldgemm_transpose trans, caldgemm_diag diag, int64_t n,
                                             int64_t nrhs, const double* a, int64_t lda, double* b,
                                             int64_t ldb, int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_ctrtrs(caldgemm_context* context, caldgemm_uplo uplo,
                                             caldgemm_transpose trans, caldgemm_diag diag, int64_t n,
                                             int64_t nrhs, const void* a, int64_t lda, void* b, int64_t ldb,
                                             int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_ztrtrs(caldgemm_context* context, caldgemm_uplo uplo,
                                             caldgemm_transpose trans, caldgemm_diag diag, int64_t n,
                                             int64_t nrhs, const void* a, int64_t lda, void* b, int64_t ldb,
                                             int64_t* info);

/* A triangular A becomes its inverse. *info is the first i with A(i, i) = 0, and A is then unchanged. */
CALDGEMM_API caldgemm_status caldgemm_strtri(caldgemm_context* context, caldgemm_uplo uplo,
                                             caldgemm_diag diag, int64_t n, float* a, int64_t lda,
                                             int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_dtrtri(caldgemm_context* context, caldgemm_uplo uplo,
                                             caldgemm_diag diag, int64_t n, double* a, int64_t lda,
                                             int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_ctrtri(caldgemm_context* context, caldgemm_uplo uplo,
                                             caldgemm_diag diag, int64_t n, void* a, int64_t lda,
                                             int64_t* info);
CALDGEMM_API caldgemm_status caldgemm_ztrtri(caldgemm_context* context, caldgemm_uplo uplo,
                                             caldgemm_diag diag, int64_t n, void* a, int64_t lda,
                                             int64_t* info);

/* Batches of independent products: no C overlaps another matrix. All matrices are in host memory, or all in
 * one CUDA device's. Strides count elements, and 0 gives all products the same A or B. A strided
 * batch in which a C shares an element with another matrix is an invalid argument. */
CALDGEMM_API caldgemm_status caldgemm_dgemm_batch_strided(
    caldgemm_context* context, caldgemm_layout layout, caldgemm_transpose transa, caldgemm_transpose transb,
    int64_t m, int64_t n, int64_t k, double alpha, const double* a, int64_t lda, int64_t stride_a,
    const double* b, int64_t ldb, int64_t stride_b, double beta, double* c, int64_t ldc, int64_t stride_c,
    int64_t count);

/* For matrices on a device, the three arrays may be on it too. */
CALDGEMM_API caldgemm_status caldgemm_dgemm_batch(caldgemm_context* context, caldgemm_layout layout,
                                                  caldgemm_transpose transa, caldgemm_transpose transb,
                                                  int64_t m, int64_t n, int64_t k, double alpha,
                                                  const double* const* a, int64_t lda, const double* const* b,
                                                  int64_t ldb, double beta, double* const* c, int64_t ldc,
                                                  int64_t count);

/* The arguments of one caldgemm_dgemm. */
typedef struct caldgemm_product {
  caldgemm_transpose transa, transb;
  int64_t m, n, k;
  double alpha;
  const double* a;
  int64_t lda;
  const double* b;
  int64_t ldb;
  double beta;
  double* c;
  int64_t ldc;
} caldgemm_product;

CALDGEMM_API caldgemm_status caldgemm_dgemm_batch_variable(caldgemm_context* context, caldgemm_layout layout,
                                                           const caldgemm_product* products, int64_t count);

/* Host memory that devices read and write by DMA. If pinning fails, it is pageable memory. */
CALDGEMM_API caldgemm_status caldgemm_alloc_pinned(caldgemm_context* context, size_t bytes, void** memory);
CALDGEMM_API caldgemm_status caldgemm_free_pinned(void* memory);

CALDGEMM_API caldgemm_status caldgemm_get_statistics(const caldgemm_context* context,
                                                     caldgemm_statistics* statistics);

/* The context's devices, numbered from 0. The CPU's share of a call is not one of them. */
CALDGEMM_API caldgemm_status caldgemm_get_device_count(caldgemm_context* context, int* count);
/* Reads the device's sensors. It may be called while another thread multiplies. */
CALDGEMM_API caldgemm_status caldgemm_get_device_status(caldgemm_context* context, int device,
                                                        caldgemm_device_status* status);
/* Of the context's GPUs, in degrees Celsius; NaN if none has a sensor. */
CALDGEMM_API caldgemm_status caldgemm_get_hottest_temperature(caldgemm_context* context, double* celsius);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
