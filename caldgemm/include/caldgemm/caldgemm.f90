! caldgemm.h for Fortran 2008, with the same names and arguments. That header has each call's rules.
! Handles are type(c_ptr). Strings are Fortran's, through wrappers of the functions that end in _c. Arrays that
! outlive a call are passed as c_loc(array), so that the compiler cannot substitute a temporary copy.
module caldgemm
  use, intrinsic :: iso_c_binding
  implicit none

  enum, bind(c)
    enumerator :: CALDGEMM_SUCCESS = 0, CALDGEMM_INVALID_ARGUMENT = 1, CALDGEMM_INVALID_SETTING = 2
    enumerator :: CALDGEMM_OUT_OF_MEMORY = 3, CALDGEMM_DEVICE_FAILURE = 4, CALDGEMM_SYSTEM_ERROR = 5
    enumerator :: CALDGEMM_TOO_HOT = 6
    enumerator :: CALDGEMM_ROW_MAJOR = 101, CALDGEMM_COL_MAJOR = 102
    enumerator :: CALDGEMM_NO_TRANS = 111, CALDGEMM_TRANS = 112, CALDGEMM_CONJ_TRANS = 113
    enumerator :: CALDGEMM_UPPER = 121, CALDGEMM_LOWER = 122
    enumerator :: CALDGEMM_NON_UNIT = 131, CALDGEMM_UNIT = 132
    enumerator :: CALDGEMM_LEFT = 141, CALDGEMM_RIGHT = 142
  end enum

  type, bind(c) :: caldgemm_statistics
    integer(c_int64_t) :: calls, device_faults
    real(c_double) :: device_flops, cpu_flops, bytes_uploaded, bytes_downloaded, emulated_flops, fallback_flops
    integer(c_int64_t) :: overheats
  end type

  type, bind(c) :: caldgemm_device_status
    type(c_ptr) :: id, name, pci_address ! Read them with caldgemm_string.
    real(c_double) :: flops, gflops, cooling_seconds, temperature, slowdown_temperature, power, power_limit
    real(c_double) :: clock, memory_clock, utilization, memory_used, memory_total
    real(c_double) :: thermal_throttle, power_throttle, hardware_throttle, ecc_corrected, ecc_uncorrected
    real(c_double) :: link_generation, link_width, max_link_generation, max_link_width
  end type

  type, bind(c) :: caldgemm_product
    integer(c_int) :: transa, transb
    integer(c_int64_t) :: m, n, k
    real(c_double) :: alpha
    type(c_ptr) :: a
    integer(c_int64_t) :: lda
    type(c_ptr) :: b
    integer(c_int64_t) :: ldb
    real(c_double) :: beta
    type(c_ptr) :: c
    integer(c_int64_t) :: ldc
  end type

  interface
    type(c_ptr) function caldgemm_version_c() bind(c, name="caldgemm_version")
      import
    end function

    type(c_ptr) function caldgemm_last_error_c() bind(c, name="caldgemm_last_error")
      import
    end function

    integer(c_int) function caldgemm_options_create(options) bind(c)
      import
      type(c_ptr), intent(out) :: options
    end function

    integer(c_int) function caldgemm_options_set_c(options, name, value) &
        bind(c, name="caldgemm_options_set")
      import
      type(c_ptr), value :: options
      character(kind=c_char), intent(in) :: name(*), value(*)
    end function

    subroutine caldgemm_options_destroy(options) bind(c)
      import
      type(c_ptr), value :: options
    end subroutine

    integer(c_int) function caldgemm_create(options, context) bind(c)
      import
      type(c_ptr), value :: options
      type(c_ptr), intent(out) :: context
    end function

    integer(c_int) function caldgemm_warm_up(context) bind(c)
      import
      type(c_ptr), value :: context
    end function

    subroutine caldgemm_destroy(context) bind(c)
      import
      type(c_ptr), value :: context
    end subroutine

    integer(c_int) function caldgemm_dgemm(context, layout, transa, transb, m, n, k, alpha, a, lda, b, ldb, &
        beta, c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      real(c_double), value :: alpha, beta
      real(c_double), intent(in) :: a(*), b(*)
      real(c_double), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_dgemm_async(context, layout, transa, transb, m, n, k, alpha, a, lda, b, &
        ldb, beta, c, ldc, request) bind(c)
      import
      type(c_ptr), value :: context, a, b, c
      integer(c_int), value :: layout, transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      real(c_double), value :: alpha, beta
      type(c_ptr), intent(out) :: request
    end function

    integer(c_int) function caldgemm_request_done(request) bind(c)
      import
      type(c_ptr), value :: request
    end function

    integer(c_int) function caldgemm_request_wait(request) bind(c)
      import
      type(c_ptr), value :: request
    end function

    integer(c_int) function caldgemm_dsymm(context, layout, side, uplo, m, n, alpha, a, lda, b, ldb, beta, &
        c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo
      integer(c_int64_t), value :: m, n, lda, ldb, ldc
      real(c_double), value :: alpha, beta
      real(c_double), intent(in) :: a(*), b(*)
      real(c_double), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_dsyrk(context, layout, uplo, trans, n, k, alpha, a, lda, beta, c, ldc) &
        bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldc
      real(c_double), value :: alpha, beta
      real(c_double), intent(in) :: a(*)
      real(c_double), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_dsyr2k(context, layout, uplo, trans, n, k, alpha, a, lda, b, ldb, beta, &
        c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldb, ldc
      real(c_double), value :: alpha, beta
      real(c_double), intent(in) :: a(*), b(*)
      real(c_double), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_dtrmm(context, layout, side, uplo, transa, diag, m, n, alpha, a, lda, &
        b, ldb) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo, transa, diag
      integer(c_int64_t), value :: m, n, lda, ldb
      real(c_double), value :: alpha
      real(c_double), intent(in) :: a(*)
      real(c_double), intent(inout) :: b(*)
    end function

    integer(c_int) function caldgemm_dtrsm(context, layout, side, uplo, transa, diag, m, n, alpha, a, lda, &
        b, ldb) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo, transa, diag
      integer(c_int64_t), value :: m, n, lda, ldb
      real(c_double), value :: alpha
      real(c_double), intent(in) :: a(*)
      real(c_double), intent(inout) :: b(*)
    end function

    integer(c_int) function caldgemm_sgemm(context, layout, transa, transb, m, n, k, alpha, a, lda, b, ldb, &
        beta, c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      real(c_float), value :: alpha, beta
      real(c_float), intent(in) :: a(*), b(*)
      real(c_float), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_ssymm(context, layout, side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, &
        ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo
      integer(c_int64_t), value :: m, n, lda, ldb, ldc
      real(c_float), value :: alpha, beta
      real(c_float), intent(in) :: a(*), b(*)
      real(c_float), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_ssyrk(context, layout, uplo, trans, n, k, alpha, a, lda, beta, c, ldc) &
        bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldc
      real(c_float), value :: alpha, beta
      real(c_float), intent(in) :: a(*)
      real(c_float), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_ssyr2k(context, layout, uplo, trans, n, k, alpha, a, lda, b, ldb, beta, &
        c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldb, ldc
      real(c_float), value :: alpha, beta
      real(c_float), intent(in) :: a(*), b(*)
      real(c_float), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_strmm(context, layout, side, uplo, transa, diag, m, n, alpha, a, lda, b, &
        ldb) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo, transa, diag
      integer(c_int64_t), value :: m, n, lda, ldb
      real(c_float), value :: alpha
      real(c_float), intent(in) :: a(*)
      real(c_float), intent(inout) :: b(*)
    end function

    integer(c_int) function caldgemm_strsm(context, layout, side, uplo, transa, diag, m, n, alpha, a, lda, b, &
        ldb) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo, transa, diag
      integer(c_int64_t), value :: m, n, lda, ldb
      real(c_float), value :: alpha
      real(c_float), intent(in) :: a(*)
      real(c_float), intent(inout) :: b(*)
    end function

    integer(c_int) function caldgemm_cgemm(context, layout, transa, transb, m, n, k, alpha, a, lda, b, ldb, &
        beta, c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      complex(c_float_complex), intent(in) :: alpha, a(*), b(*), beta
      complex(c_float_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_csymm(context, layout, side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, &
        ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo
      integer(c_int64_t), value :: m, n, lda, ldb, ldc
      complex(c_float_complex), intent(in) :: alpha, a(*), b(*), beta
      complex(c_float_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_csyrk(context, layout, uplo, trans, n, k, alpha, a, lda, beta, c, ldc) &
        bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldc
      complex(c_float_complex), intent(in) :: alpha, a(*), beta
      complex(c_float_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_csyr2k(context, layout, uplo, trans, n, k, alpha, a, lda, b, ldb, beta, &
        c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldb, ldc
      complex(c_float_complex), intent(in) :: alpha, a(*), b(*), beta
      complex(c_float_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_ctrmm(context, layout, side, uplo, transa, diag, m, n, alpha, a, lda, b, &
        ldb) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo, transa, diag
      integer(c_int64_t), value :: m, n, lda, ldb
      complex(c_float_complex), intent(in) :: alpha, a(*)
      complex(c_float_complex), intent(inout) :: b(*)
    end function

    integer(c_int) function caldgemm_ctrsm(context, layout, side, uplo, transa, diag, m, n, alpha, a, lda, b, &
        ldb) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo, transa, diag
      integer(c_int64_t), value :: m, n, lda, ldb
      complex(c_float_complex), intent(in) :: alpha, a(*)
      complex(c_float_complex), intent(inout) :: b(*)
    end function

    integer(c_int) function caldgemm_chemm(context, layout, side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, &
        ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo
      integer(c_int64_t), value :: m, n, lda, ldb, ldc
      complex(c_float_complex), intent(in) :: alpha, a(*), b(*), beta
      complex(c_float_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_cherk(context, layout, uplo, trans, n, k, alpha, a, lda, beta, c, ldc) &
        bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldc
      real(c_float), value :: alpha, beta
      complex(c_float_complex), intent(in) :: a(*)
      complex(c_float_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_cher2k(context, layout, uplo, trans, n, k, alpha, a, lda, b, ldb, beta, &
        c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldb, ldc
      real(c_float), value :: beta
      complex(c_float_complex), intent(in) :: alpha, a(*), b(*)
      complex(c_float_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_zgemm(context, layout, transa, transb, m, n, k, alpha, a, lda, b, ldb, &
        beta, c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc
      complex(c_double_complex), intent(in) :: alpha, a(*), b(*), beta
      complex(c_double_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_zsymm(context, layout, side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, &
        ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo
      integer(c_int64_t), value :: m, n, lda, ldb, ldc
      complex(c_double_complex), intent(in) :: alpha, a(*), b(*), beta
      complex(c_double_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_zsyrk(context, layout, uplo, trans, n, k, alpha, a, lda, beta, c, ldc) &
        bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldc
      complex(c_double_complex), intent(in) :: alpha, a(*), beta
      complex(c_double_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_zsyr2k(context, layout, uplo, trans, n, k, alpha, a, lda, b, ldb, beta, &
        c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldb, ldc
      complex(c_double_complex), intent(in) :: alpha, a(*), b(*), beta
      complex(c_double_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_ztrmm(context, layout, side, uplo, transa, diag, m, n, alpha, a, lda, b, &
        ldb) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo, transa, diag
      integer(c_int64_t), value :: m, n, lda, ldb
      complex(c_double_complex), intent(in) :: alpha, a(*)
      complex(c_double_complex), intent(inout) :: b(*)
    end function

    integer(c_int) function caldgemm_ztrsm(context, layout, side, uplo, transa, diag, m, n, alpha, a, lda, b, &
        ldb) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo, transa, diag
      integer(c_int64_t), value :: m, n, lda, ldb
      complex(c_double_complex), intent(in) :: alpha, a(*)
      complex(c_double_complex), intent(inout) :: b(*)
    end function

    integer(c_int) function caldgemm_zhemm(context, layout, side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, &
        ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, side, uplo
      integer(c_int64_t), value :: m, n, lda, ldb, ldc
      complex(c_double_complex), intent(in) :: alpha, a(*), b(*), beta
      complex(c_double_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_zherk(context, layout, uplo, trans, n, k, alpha, a, lda, beta, c, ldc) &
        bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldc
      real(c_double), value :: alpha, beta
      complex(c_double_complex), intent(in) :: a(*)
      complex(c_double_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_zher2k(context, layout, uplo, trans, n, k, alpha, a, lda, b, ldb, beta, &
        c, ldc) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, uplo, trans
      integer(c_int64_t), value :: n, k, lda, ldb, ldc
      real(c_double), value :: beta
      complex(c_double_complex), intent(in) :: alpha, a(*), b(*)
      complex(c_double_complex), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_sgetrf(context, m, n, a, lda, ipiv, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: m, n, lda
      real(c_float), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: ipiv(*), info
    end function

    integer(c_int) function caldgemm_dgetrf(context, m, n, a, lda, ipiv, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: m, n, lda
      real(c_double), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: ipiv(*), info
    end function

    integer(c_int) function caldgemm_cgetrf(context, m, n, a, lda, ipiv, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: m, n, lda
      complex(c_float_complex), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: ipiv(*), info
    end function

    integer(c_int) function caldgemm_zgetrf(context, m, n, a, lda, ipiv, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: m, n, lda
      complex(c_double_complex), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: ipiv(*), info
    end function

    integer(c_int) function caldgemm_sgesv(context, n, nrhs, a, lda, ipiv, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      real(c_float), intent(inout) :: a(*), b(*)
      integer(c_int64_t), intent(out) :: ipiv(*), info
    end function

    integer(c_int) function caldgemm_dgesv(context, n, nrhs, a, lda, ipiv, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      real(c_double), intent(inout) :: a(*), b(*)
      integer(c_int64_t), intent(out) :: ipiv(*), info
    end function

    integer(c_int) function caldgemm_cgesv(context, n, nrhs, a, lda, ipiv, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      complex(c_float_complex), intent(inout) :: a(*), b(*)
      integer(c_int64_t), intent(out) :: ipiv(*), info
    end function

    integer(c_int) function caldgemm_zgesv(context, n, nrhs, a, lda, ipiv, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      complex(c_double_complex), intent(inout) :: a(*), b(*)
      integer(c_int64_t), intent(out) :: ipiv(*), info
    end function

    integer(c_int) function caldgemm_sgetrs(context, trans, n, nrhs, a, lda, ipiv, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: trans
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      real(c_float), intent(in) :: a(*)
      real(c_float), intent(inout) :: b(*)
      integer(c_int64_t), intent(in) :: ipiv(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_dgetrs(context, trans, n, nrhs, a, lda, ipiv, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: trans
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      real(c_double), intent(in) :: a(*)
      real(c_double), intent(inout) :: b(*)
      integer(c_int64_t), intent(in) :: ipiv(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_cgetrs(context, trans, n, nrhs, a, lda, ipiv, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: trans
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      complex(c_float_complex), intent(in) :: a(*)
      complex(c_float_complex), intent(inout) :: b(*)
      integer(c_int64_t), intent(in) :: ipiv(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_zgetrs(context, trans, n, nrhs, a, lda, ipiv, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: trans
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      complex(c_double_complex), intent(in) :: a(*)
      complex(c_double_complex), intent(inout) :: b(*)
      integer(c_int64_t), intent(in) :: ipiv(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_sgetri(context, n, a, lda, ipiv, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: n, lda
      real(c_float), intent(inout) :: a(*)
      integer(c_int64_t), intent(in) :: ipiv(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_dgetri(context, n, a, lda, ipiv, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: n, lda
      real(c_double), intent(inout) :: a(*)
      integer(c_int64_t), intent(in) :: ipiv(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_cgetri(context, n, a, lda, ipiv, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: n, lda
      complex(c_float_complex), intent(inout) :: a(*)
      integer(c_int64_t), intent(in) :: ipiv(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_zgetri(context, n, a, lda, ipiv, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int64_t), value :: n, lda
      complex(c_double_complex), intent(inout) :: a(*)
      integer(c_int64_t), intent(in) :: ipiv(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_spotrf(context, uplo, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, lda
      real(c_float), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_dpotrf(context, uplo, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, lda
      real(c_double), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_cpotrf(context, uplo, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, lda
      complex(c_float_complex), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_zpotrf(context, uplo, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, lda
      complex(c_double_complex), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_spotrs(context, uplo, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      real(c_float), intent(in) :: a(*)
      real(c_float), intent(inout) :: b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_dpotrs(context, uplo, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      real(c_double), intent(in) :: a(*)
      real(c_double), intent(inout) :: b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_cpotrs(context, uplo, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      complex(c_float_complex), intent(in) :: a(*)
      complex(c_float_complex), intent(inout) :: b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_zpotrs(context, uplo, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      complex(c_double_complex), intent(in) :: a(*)
      complex(c_double_complex), intent(inout) :: b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_spotri(context, uplo, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, lda
      real(c_float), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_dpotri(context, uplo, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, lda
      real(c_double), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_cpotri(context, uplo, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, lda
      complex(c_float_complex), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_zpotri(context, uplo, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, lda
      complex(c_double_complex), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_sposv(context, uplo, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      real(c_float), intent(inout) :: a(*), b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_dposv(context, uplo, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      real(c_double), intent(inout) :: a(*), b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_cposv(context, uplo, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      complex(c_float_complex), intent(inout) :: a(*), b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_zposv(context, uplo, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      complex(c_double_complex), intent(inout) :: a(*), b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_strtrs(context, uplo, trans, diag, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo, trans, diag
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      real(c_float), intent(in) :: a(*)
      real(c_float), intent(inout) :: b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_dtrtrs(context, uplo, trans, diag, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo, trans, diag
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      real(c_double), intent(in) :: a(*)
      real(c_double), intent(inout) :: b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_ctrtrs(context, uplo, trans, diag, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo, trans, diag
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      complex(c_float_complex), intent(in) :: a(*)
      complex(c_float_complex), intent(inout) :: b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_ztrtrs(context, uplo, trans, diag, n, nrhs, a, lda, b, ldb, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo, trans, diag
      integer(c_int64_t), value :: n, nrhs, lda, ldb
      complex(c_double_complex), intent(in) :: a(*)
      complex(c_double_complex), intent(inout) :: b(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_strtri(context, uplo, diag, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo, diag
      integer(c_int64_t), value :: n, lda
      real(c_float), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_dtrtri(context, uplo, diag, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo, diag
      integer(c_int64_t), value :: n, lda
      real(c_double), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_ctrtri(context, uplo, diag, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo, diag
      integer(c_int64_t), value :: n, lda
      complex(c_float_complex), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_ztrtri(context, uplo, diag, n, a, lda, info) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: uplo, diag
      integer(c_int64_t), value :: n, lda
      complex(c_double_complex), intent(inout) :: a(*)
      integer(c_int64_t), intent(out) :: info
    end function

    integer(c_int) function caldgemm_dgemm_batch_strided(context, layout, transa, transb, m, n, k, alpha, a, &
        lda, stride_a, b, ldb, stride_b, beta, c, ldc, stride_c, count) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, transa, transb
      integer(c_int64_t), value :: m, n, k, lda, stride_a, ldb, stride_b, ldc, stride_c, count
      real(c_double), value :: alpha, beta
      real(c_double), intent(in) :: a(*), b(*)
      real(c_double), intent(inout) :: c(*)
    end function

    integer(c_int) function caldgemm_dgemm_batch(context, layout, transa, transb, m, n, k, alpha, a, lda, b, &
        ldb, beta, c, ldc, count) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout, transa, transb
      integer(c_int64_t), value :: m, n, k, lda, ldb, ldc, count
      real(c_double), value :: alpha, beta
      type(c_ptr), intent(in) :: a(*), b(*), c(*)
    end function

    integer(c_int) function caldgemm_dgemm_batch_variable(context, layout, products, count) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: layout
      type(caldgemm_product), intent(in) :: products(*)
      integer(c_int64_t), value :: count
    end function

    integer(c_int) function caldgemm_alloc_pinned(context, bytes, memory) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_size_t), value :: bytes
      type(c_ptr), intent(out) :: memory
    end function

    integer(c_int) function caldgemm_free_pinned(memory) bind(c)
      import
      type(c_ptr), value :: memory
    end function

    integer(c_int) function caldgemm_get_statistics(context, statistics) bind(c)
      import
      type(c_ptr), value :: context
      type(caldgemm_statistics), intent(out) :: statistics
    end function

    integer(c_int) function caldgemm_get_device_count(context, count) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), intent(out) :: count
    end function

    integer(c_int) function caldgemm_get_device_status(context, device, status) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: device
      type(caldgemm_device_status), intent(out) :: status
    end function

    integer(c_int) function caldgemm_get_hottest_temperature(context, celsius) bind(c)
      import
      type(c_ptr), value :: context
      real(c_double), intent(out) :: celsius
    end function
  end interface

contains

  ! A copy of a C string.
  function caldgemm_string(address) result(text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    interface
      integer(c_size_t) function strlen(string) bind(c)
        import
        type(c_ptr), value :: string
      end function
    end interface
    text = ""
    if (.not. c_associated(address)) return
    call c_f_pointer(address, letters, [strlen(address)])
    text = transfer(letters, repeat(" ", size(letters)))
  end function

  function caldgemm_version() result(text)
    character(:), allocatable :: text
    text = caldgemm_string(caldgemm_version_c())
  end function

  function caldgemm_last_error() result(text)
    character(:), allocatable :: text
    text = caldgemm_string(caldgemm_last_error_c())
  end function

  integer(c_int) function caldgemm_options_set(options, name, value) result(status)
    type(c_ptr), intent(in) :: options
    character(*), intent(in) :: name, value
    status = caldgemm_options_set_c(options, trim(name) // c_null_char, trim(value) // c_null_char)
  end function

end module
