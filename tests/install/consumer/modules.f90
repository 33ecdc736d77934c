! Calls each function of the Fortran modules. All values are small integers, so results are exact.
module module_checks
  use caldgemm_stream
  implicit none
  integer(c_int64_t), parameter :: zero = 0, n = 2, nn = n * n
  integer(c_int), parameter :: columns = CALDGEMM_COL_MAJOR, plain = CALDGEMM_NO_TRANS, lower = CALDGEMM_LOWER
  integer(c_int), parameter :: left = CALDGEMM_LEFT, non_unit = CALDGEMM_NON_UNIT
  real(c_double), target :: a(n, n) = reshape([2, 1, 0, 4], [n, n]), b(n, n) = reshape([5, 6, 7, 8], [n, n])
  real(c_double), target :: c(n, n)
  type(c_ptr) :: context

contains

  subroutine expect(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (condition) return
    print *, "wrong: ", what, "; last error: ", caldgemm_last_error()
    error stop
  end subroutine

  subroutine ok(status)
    integer(c_int), intent(in) :: status
    call expect(status == CALDGEMM_SUCCESS, "status")
  end subroutine

  ! C has these values, and is then cleared.
  subroutine gives(values, what)
    real(c_double), intent(in) :: values(n, n)
    character(*), intent(in) :: what
    call expect(all(abs(c - values) <= 0), what)
    c = 0
  end subroutine

  subroutine create_context()
    type(c_ptr) :: options
    character(20) :: padded = "devices"
    call expect(scan(caldgemm_version(), ".") > 1, "version")
    call ok(caldgemm_options_create(options))
    call expect(caldgemm_options_set(options, "colour", "red") == CALDGEMM_INVALID_SETTING, "a bad setting")
    call expect(index(caldgemm_last_error(), '"colour"') > 0, "its message")
    call ok(caldgemm_options_set(options, padded, "host"))
    call ok(caldgemm_options_set(options, "min_size", "0"))
    call ok(caldgemm_create(options, context))
    call caldgemm_options_destroy(options)
    call ok(caldgemm_warm_up(context))
  end subroutine

  subroutine check_products()
    type(c_ptr) :: request, memory
    real(c_double), pointer, contiguous :: pinned(:, :)
    call ok(caldgemm_alloc_pinned(context, c_sizeof(a), memory))
    call c_f_pointer(memory, pinned, [n, n])
    pinned = a
    call ok(caldgemm_dgemm(context, columns, CALDGEMM_TRANS, plain, n, n, n, 3d0, pinned, n, b, n, 0d0, c, n))
    call gives(3 * matmul(transpose(a), b), "dgemm")
    call ok(caldgemm_free_pinned(memory))

    call ok(caldgemm_dgemm_async(context, columns, plain, plain, n, n, n, 1d0, c_loc(a), n, c_loc(b), n, 0d0, &
        c_loc(c), n, request))
    do while (caldgemm_request_done(request) == 0)
    end do
    call ok(caldgemm_request_wait(request))
    call gives(matmul(a, b), "dgemm_async")

    call ok(caldgemm_dgemm_batch_strided(context, columns, plain, plain, n, 1_c_int64_t, n, 1d0, a, n, zero, b, n, n, &
        0d0, c, n, n, n))
    call gives(matmul(a, b), "a strided batch")
    call ok(caldgemm_dgemm_batch(context, columns, plain, plain, n, n, n, 1d0, [c_loc(a)], n, [c_loc(b)], n, 0d0, &
        [c_loc(c)], n, 1_c_int64_t))
    call gives(matmul(a, b), "a batch of pointers")
    call ok(caldgemm_dgemm_batch_variable(context, columns, &
        [caldgemm_product(plain, plain, n, n, n, 1d0, c_loc(a), n, c_loc(b), n, 0d0, c_loc(c), n)], 1_c_int64_t))
    call gives(matmul(a, b), "a variable batch")
  end subroutine

  subroutine check_level3_s()
    real(c_float) :: x(n, n), y(n, n), z(n, n)
    real(c_float), parameter :: alpha = 2, beta = 0
    x = real(a, c_float)
    y = real(b, c_float)
    call ok(caldgemm_sgemm(context, columns, plain, plain, n, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(all(abs(z - alpha * matmul(x, y)) <= 0), "sgemm")
    call ok(caldgemm_strsm(context, columns, left, lower, plain, non_unit, n, n, alpha, x, n, z, n))
    call expect(all(abs(z - alpha**2 * y) <= 0), "strsm")
    call ok(caldgemm_strmm(context, columns, left, lower, plain, non_unit, n, n, alpha, x, n, z, n))
    call expect(all(abs(z - alpha**3 * matmul(x, y)) <= 0), "strmm")
    call ok(caldgemm_ssymm(context, columns, left, lower, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(abs(z(1, 1) - alpha * sum(x(:, 1) * y(:, 1))) <= 0, "ssymm")
    call ok(caldgemm_ssyrk(context, columns, lower, plain, n, n, alpha, y, n, beta, z, n))
    call expect(abs(z(2, 1) - alpha * sum(y(2, :) * y(1, :))) <= 0, "ssyrk")
    call ok(caldgemm_ssyr2k(context, columns, lower, plain, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(abs(z(2, 1) - alpha * sum(x(2, :) * y(1, :) + y(2, :) * x(1, :))) <= 0, "ssyr2k")
  end subroutine

  subroutine check_level3_c()
    complex(c_float) :: x(n, n), y(n, n), z(n, n)
    complex(c_float), parameter :: alpha = (0, 2), beta = 0
    real(c_float), parameter :: real_alpha = 2, real_beta = 0
    x = cmplx(a, a, c_float)
    y = cmplx(b, -a, c_float)
    call ok(caldgemm_cgemm(context, columns, plain, plain, n, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(all(abs(z - alpha * matmul(x, y)) <= 0), "cgemm")
    call ok(caldgemm_ctrsm(context, columns, left, lower, plain, non_unit, n, n, alpha, x, n, z, n))
    call expect(all(abs(z - alpha**2 * y) <= 0), "ctrsm")
    call ok(caldgemm_ctrmm(context, columns, left, lower, plain, non_unit, n, n, alpha, x, n, z, n))
    call expect(all(abs(z - alpha**3 * matmul(x, y)) <= 0), "ctrmm")
    call ok(caldgemm_csymm(context, columns, left, lower, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(abs(z(1, 1) - alpha * sum(x(:, 1) * y(:, 1))) <= 0, "csymm")
    call ok(caldgemm_csyrk(context, columns, lower, plain, n, n, alpha, y, n, beta, z, n))
    call expect(abs(z(2, 1) - alpha * sum(y(2, :) * y(1, :))) <= 0, "csyrk")
    call ok(caldgemm_csyr2k(context, columns, lower, plain, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(abs(z(2, 1) - alpha * sum(x(2, :) * y(1, :) + y(2, :) * x(1, :))) <= 0, "csyr2k")
    call ok(caldgemm_chemm(context, columns, left, lower, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(abs(z(1, 1) - alpha * (2 * y(1, 1) + conjg(x(2, 1)) * y(2, 1))) <= 0, "chemm")
    call ok(caldgemm_cherk(context, columns, lower, plain, n, n, real_alpha, y, n, real_beta, z, n))
    call expect(abs(z(2, 1) - 2 * dot_product(y(1, :), y(2, :))) <= 0, "cherk")
    call ok(caldgemm_cher2k(context, columns, lower, plain, n, n, alpha, x, n, y, n, real_beta, z, n))
    call expect(abs(z(2, 1) - alpha * sum(x(2, :) * conjg(y(1, :)) - y(2, :) * conjg(x(1, :)))) <= 0, "cher2k")
  end subroutine

  subroutine check_level3_z()
    complex(c_double) :: x(n, n), y(n, n), z(n, n)
    complex(c_double), parameter :: alpha = (0, 2), beta = 0
    real(c_double), parameter :: real_alpha = 2, real_beta = 0
    x = cmplx(a, a, c_double)
    y = cmplx(b, -a, c_double)
    call ok(caldgemm_zgemm(context, columns, plain, plain, n, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(all(abs(z - alpha * matmul(x, y)) <= 0), "zgemm")
    call ok(caldgemm_ztrsm(context, columns, left, lower, plain, non_unit, n, n, alpha, x, n, z, n))
    call expect(all(abs(z - alpha**2 * y) <= 0), "ztrsm")
    call ok(caldgemm_ztrmm(context, columns, left, lower, plain, non_unit, n, n, alpha, x, n, z, n))
    call expect(all(abs(z - alpha**3 * matmul(x, y)) <= 0), "ztrmm")
    call ok(caldgemm_zsymm(context, columns, left, lower, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(abs(z(1, 1) - alpha * sum(x(:, 1) * y(:, 1))) <= 0, "zsymm")
    call ok(caldgemm_zsyrk(context, columns, lower, plain, n, n, alpha, y, n, beta, z, n))
    call expect(abs(z(2, 1) - alpha * sum(y(2, :) * y(1, :))) <= 0, "zsyrk")
    call ok(caldgemm_zsyr2k(context, columns, lower, plain, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(abs(z(2, 1) - alpha * sum(x(2, :) * y(1, :) + y(2, :) * x(1, :))) <= 0, "zsyr2k")
    call ok(caldgemm_zhemm(context, columns, left, lower, n, n, alpha, x, n, y, n, beta, z, n))
    call expect(abs(z(1, 1) - alpha * (2 * y(1, 1) + conjg(x(2, 1)) * y(2, 1))) <= 0, "zhemm")
    call ok(caldgemm_zherk(context, columns, lower, plain, n, n, real_alpha, y, n, real_beta, z, n))
    call expect(abs(z(2, 1) - 2 * dot_product(y(1, :), y(2, :))) <= 0, "zherk")
    call ok(caldgemm_zher2k(context, columns, lower, plain, n, n, alpha, x, n, y, n, real_beta, z, n))
    call expect(abs(z(2, 1) - alpha * sum(x(2, :) * conjg(y(1, :)) - y(2, :) * conjg(x(1, :)))) <= 0, "zher2k")
  end subroutine

  subroutine check_level3()
    real(c_double), parameter :: lower_part(n, n) = reshape([1, 1, 0, 1], [n, n])
    call ok(caldgemm_dsymm(context, columns, CALDGEMM_LEFT, lower, n, n, 1d0, a, n, b, n, 0d0, c, n))
    call gives(matmul(max(a, transpose(a)), b), "dsymm")
    call ok(caldgemm_dsyrk(context, columns, lower, plain, n, n, 1d0, b, n, 0d0, c, n))
    call gives(lower_part * matmul(b, transpose(b)), "dsyrk")
    call ok(caldgemm_dsyr2k(context, columns, lower, plain, n, n, 1d0, a, n, b, n, 0d0, c, n))
    call gives(lower_part * (matmul(a, transpose(b)) + matmul(b, transpose(a))), "dsyr2k")
    c = b
    call ok(caldgemm_dtrmm(context, columns, CALDGEMM_LEFT, lower, plain, CALDGEMM_NON_UNIT, n, n, 1d0, a, n, c, n))
    call gives(matmul(a, b), "dtrmm")
    c = matmul(b, a)
    call ok(caldgemm_dtrsm(context, columns, CALDGEMM_RIGHT, lower, plain, CALDGEMM_NON_UNIT, n, n, 1d0, a, n, c, n))
    call gives(b, "dtrsm")
  end subroutine

  subroutine check_lapack_s()
    real(c_float) :: square(n, n), inverse(n, n), x(n, n), y(n, n), z(n, n)
    integer(c_int64_t) :: ipiv(n), info
    square = reshape([4, 2, 2, 2], [n, n])
    inverse = reshape([2, -2, -2, 4], [n, n]) / 4.0
    z = reshape([5, 6, 7, 8], [n, n])
    x = square
    y = matmul(square, z)
    call ok(caldgemm_sgesv(context, n, n, x, n, ipiv, y, n, info))
    call expect(all(abs(y - z) <= 0), "sgesv")
    x = square
    call ok(caldgemm_sgetrf(context, n, n, x, n, ipiv, info))
    call expect(info == 0 .and. all(ipiv == [1, 2]), "sgetrf")
    call ok(caldgemm_sgetrs(context, plain, n, n, x, n, ipiv, y, n, info))
    call expect(all(abs(y - matmul(inverse, z)) <= 0), "sgetrs")
    call ok(caldgemm_sgetri(context, n, x, n, ipiv, info))
    call expect(all(abs(x - inverse) <= 0), "sgetri")
    x = square
    y = matmul(square, z)
    call ok(caldgemm_sposv(context, lower, n, n, x, n, y, n, info))
    call expect(all(abs(y - z) <= 0), "sposv")
    call ok(caldgemm_spotrs(context, lower, n, n, x, n, y, n, info))
    call expect(all(abs(y - matmul(inverse, z)) <= 0), "spotrs")
    call ok(caldgemm_spotri(context, lower, n, x, n, info))
    call expect(all(abs(x(:, 1) - inverse(:, 1)) <= 0), "spotri")
    x = -square
    call ok(caldgemm_spotrf(context, lower, n, x, n, info))
    call expect(info == 1, "spotrf")
    x = square
    x(1, 2) = 0
    y = z
    call ok(caldgemm_strtrs(context, lower, plain, non_unit, n, n, x, n, y, n, info))
    call ok(caldgemm_strtri(context, lower, non_unit, n, x, n, info))
    call expect(all(abs(y - matmul(x, z)) <= 0) .and. abs(x(1, 1) - 0.25) <= 0, "strtrs and strtri")
  end subroutine

  subroutine check_lapack_d()
    real(c_double) :: square(n, n), inverse(n, n), x(n, n), y(n, n), z(n, n)
    integer(c_int64_t) :: ipiv(n), info
    square = reshape([4, 2, 2, 2], [n, n])
    inverse = reshape([2, -2, -2, 4], [n, n]) / 4.0
    z = reshape([5, 6, 7, 8], [n, n])
    x = square
    y = matmul(square, z)
    call ok(caldgemm_dgesv(context, n, n, x, n, ipiv, y, n, info))
    call expect(all(abs(y - z) <= 0), "dgesv")
    x = square
    call ok(caldgemm_dgetrf(context, n, n, x, n, ipiv, info))
    call expect(info == 0 .and. all(ipiv == [1, 2]), "dgetrf")
    call ok(caldgemm_dgetrs(context, plain, n, n, x, n, ipiv, y, n, info))
    call expect(all(abs(y - matmul(inverse, z)) <= 0), "dgetrs")
    call ok(caldgemm_dgetri(context, n, x, n, ipiv, info))
    call expect(all(abs(x - inverse) <= 0), "dgetri")
    x = square
    y = matmul(square, z)
    call ok(caldgemm_dposv(context, lower, n, n, x, n, y, n, info))
    call expect(all(abs(y - z) <= 0), "dposv")
    call ok(caldgemm_dpotrs(context, lower, n, n, x, n, y, n, info))
    call expect(all(abs(y - matmul(inverse, z)) <= 0), "dpotrs")
    call ok(caldgemm_dpotri(context, lower, n, x, n, info))
    call expect(all(abs(x(:, 1) - inverse(:, 1)) <= 0), "dpotri")
    x = -square
    call ok(caldgemm_dpotrf(context, lower, n, x, n, info))
    call expect(info == 1, "dpotrf")
    x = square
    x(1, 2) = 0
    y = z
    call ok(caldgemm_dtrtrs(context, lower, plain, non_unit, n, n, x, n, y, n, info))
    call ok(caldgemm_dtrtri(context, lower, non_unit, n, x, n, info))
    call expect(all(abs(y - matmul(x, z)) <= 0) .and. abs(x(1, 1) - 0.25) <= 0, "dtrtrs and dtrtri")
  end subroutine

  subroutine check_lapack_c()
    complex(c_float_complex) :: square(n, n), inverse(n, n), x(n, n), y(n, n), z(n, n)
    integer(c_int64_t) :: ipiv(n), info
    square = reshape([4, 2, 2, 2], [n, n])
    inverse = reshape([2, -2, -2, 4], [n, n]) / 4.0
    z = reshape([5, 6, 7, 8], [n, n])
    x = square
    y = matmul(square, z)
    call ok(caldgemm_cgesv(context, n, n, x, n, ipiv, y, n, info))
    call expect(all(abs(y - z) <= 0), "cgesv")
    x = square
    call ok(caldgemm_cgetrf(context, n, n, x, n, ipiv, info))
    call expect(info == 0 .and. all(ipiv == [1, 2]), "cgetrf")
    call ok(caldgemm_cgetrs(context, plain, n, n, x, n, ipiv, y, n, info))
    call expect(all(abs(y - matmul(inverse, z)) <= 0), "cgetrs")
    call ok(caldgemm_cgetri(context, n, x, n, ipiv, info))
    call expect(all(abs(x - inverse) <= 0), "cgetri")
    x = square
    y = matmul(square, z)
    call ok(caldgemm_cposv(context, lower, n, n, x, n, y, n, info))
    call expect(all(abs(y - z) <= 0), "cposv")
    call ok(caldgemm_cpotrs(context, lower, n, n, x, n, y, n, info))
    call expect(all(abs(y - matmul(inverse, z)) <= 0), "cpotrs")
    call ok(caldgemm_cpotri(context, lower, n, x, n, info))
    call expect(all(abs(x(:, 1) - inverse(:, 1)) <= 0), "cpotri")
    x = -square
    call ok(caldgemm_cpotrf(context, lower, n, x, n, info))
    call expect(info == 1, "cpotrf")
    x = square
    x(1, 2) = 0
    y = z
    call ok(caldgemm_ctrtrs(context, lower, plain, non_unit, n, n, x, n, y, n, info))
    call ok(caldgemm_ctrtri(context, lower, non_unit, n, x, n, info))
    call expect(all(abs(y - matmul(x, z)) <= 0) .and. abs(x(1, 1) - 0.25) <= 0, "ctrtrs and ctrtri")
  end subroutine

  subroutine check_lapack_z()
    complex(c_double_complex) :: square(n, n), inverse(n, n), x(n, n), y(n, n), z(n, n)
    integer(c_int64_t) :: ipiv(n), info
    square = reshape([4, 2, 2, 2], [n, n])
    inverse = reshape([2, -2, -2, 4], [n, n]) / 4.0
    z = reshape([5, 6, 7, 8], [n, n])
    x = square
    y = matmul(square, z)
    call ok(caldgemm_zgesv(context, n, n, x, n, ipiv, y, n, info))
    call expect(all(abs(y - z) <= 0), "zgesv")
    x = square
    call ok(caldgemm_zgetrf(context, n, n, x, n, ipiv, info))
    call expect(info == 0 .and. all(ipiv == [1, 2]), "zgetrf")
    call ok(caldgemm_zgetrs(context, plain, n, n, x, n, ipiv, y, n, info))
    call expect(all(abs(y - matmul(inverse, z)) <= 0), "zgetrs")
    call ok(caldgemm_zgetri(context, n, x, n, ipiv, info))
    call expect(all(abs(x - inverse) <= 0), "zgetri")
    x = square
    y = matmul(square, z)
    call ok(caldgemm_zposv(context, lower, n, n, x, n, y, n, info))
    call expect(all(abs(y - z) <= 0), "zposv")
    call ok(caldgemm_zpotrs(context, lower, n, n, x, n, y, n, info))
    call expect(all(abs(y - matmul(inverse, z)) <= 0), "zpotrs")
    call ok(caldgemm_zpotri(context, lower, n, x, n, info))
    call expect(all(abs(x(:, 1) - inverse(:, 1)) <= 0), "zpotri")
    x = -square
    call ok(caldgemm_zpotrf(context, lower, n, x, n, info))
    call expect(info == 1, "zpotrf")
    x = square
    x(1, 2) = 0
    y = z
    call ok(caldgemm_ztrtrs(context, lower, plain, non_unit, n, n, x, n, y, n, info))
    call ok(caldgemm_ztrtri(context, lower, non_unit, n, x, n, info))
    call expect(all(abs(y - matmul(x, z)) <= 0) .and. abs(x(1, 1) - 0.25) <= 0, "ztrtrs and ztrtri")
  end subroutine

  subroutine check_reports()
    type(caldgemm_statistics) :: statistics
    type(caldgemm_device_status) :: status
    integer(c_int) :: count
    real(c_double) :: celsius
    call ok(caldgemm_get_statistics(context, statistics))
    call expect(statistics%calls > 0 .and. statistics%device_flops > 0 .and. statistics%overheats == 0, "statistics")
    call ok(caldgemm_get_device_count(context, count))
    call ok(caldgemm_get_device_status(context, 0, status))
    call expect(count == 1, "the device count")
    call expect(caldgemm_string(status%id) == "host:0", "the device")
    celsius = 0
    call ok(caldgemm_get_hottest_temperature(context, celsius))
    call expect(.not. celsius >= 0, "no GPU has a temperature")
  end subroutine

  subroutine scale_on_host(arguments) bind(c)
    type(c_ptr), intent(in) :: arguments(2)
    real(c_double), pointer :: factor, x(:)
    call c_f_pointer(arguments(1), factor)
    call c_f_pointer(arguments(2), x, [nn])
    x = factor * x
  end subroutine

  subroutine check_streams()
    type(c_ptr) :: first, second, input, output, kernel, event
    character(:), allocatable :: id
    integer(c_int) :: count, reached
    real(c_double), target :: factor = 3
    call ok(caldgemm_stream_device_count(context, count))
    call ok(caldgemm_stream_device_id(context, count - 1, id))
    call expect(id == "host:0", "the stream's device")
    call ok(caldgemm_stream_create(context, 0, "first", 0, first))
    call ok(caldgemm_stream_create(context, 0, "second", 1, second))
    call ok(caldgemm_buffer_create(context, 0, CALDGEMM_F64, nn, input))
    call ok(caldgemm_buffer_create(context, 0, CALDGEMM_F64, nn, output))
    call ok(caldgemm_kernel_create(context, 0, "f64 factor, inout f64 x[4]", &
        caldgemm_kernel_code(host=c_funloc(scale_on_host)), kernel))

    call ok(caldgemm_stream_upload(first, c_loc(b), input, zero, nn))
    call ok(caldgemm_stream_zero(first, output, zero, nn))
    call ok(caldgemm_stream_dgemm(first, columns, plain, plain, n, n, n, 1d0, input, zero, n, input, zero, n, 1d0, &
        output, zero, n))
    call ok(caldgemm_event_record(first, event))
    call ok(caldgemm_stream_wait_event(second, event))
    call ok(caldgemm_stream_launch(second, kernel, caldgemm_grid([1, 1, 1], [1, 1, 1]), &
        [caldgemm_argument(type=CALDGEMM_F64, value=c_loc(factor)), caldgemm_argument(buffer=output)], 2))
    call ok(caldgemm_stream_download(second, output, zero, nn, c_loc(c)))
    call ok(caldgemm_event_wait(event))
    call ok(caldgemm_event_query(event, reached))
    call expect(reached /= 0, "the event")
    call ok(caldgemm_stream_wait(second))
    call gives(3 * matmul(b, b), "streams")

    call ok(caldgemm_wait_all(context))
    call caldgemm_event_destroy(event)
    call caldgemm_kernel_destroy(kernel)
    call caldgemm_buffer_destroy(input)
    call caldgemm_buffer_destroy(output)
    call caldgemm_stream_destroy(first)
    call caldgemm_stream_destroy(second)
  end subroutine

end module

program modules
  use module_checks
  implicit none
  call create_context()
  call check_products()
  call check_level3()
  call check_level3_s()
  call check_level3_c()
  call check_level3_z()
  call check_lapack_s()
  call check_lapack_d()
  call check_lapack_c()
  call check_lapack_z()
  call check_reports()
  call check_streams()
  call caldgemm_destroy(context)
end program
