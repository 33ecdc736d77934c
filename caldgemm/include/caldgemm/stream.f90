! stream.h for Fortran 2008, in the manner of caldgemm.f90.
module caldgemm_stream
  use caldgemm
  implicit none

  enum, bind(c)
    enumerator :: CALDGEMM_U8 = 0, CALDGEMM_I32 = 1, CALDGEMM_U32 = 2, CALDGEMM_I64 = 3, CALDGEMM_U64 = 4
    enumerator :: CALDGEMM_F32 = 5, CALDGEMM_F64 = 6
  end enum

  type, bind(c) :: caldgemm_kernel_code
    type(c_funptr) :: host = c_null_funptr
    type(c_ptr) :: cuda = c_null_ptr
    type(c_ptr) :: opencl_source = c_null_ptr, opencl_name = c_null_ptr ! Each ends in c_null_char.
  end type

  type, bind(c) :: caldgemm_argument
    type(c_ptr) :: buffer = c_null_ptr
    integer(c_int) :: type = CALDGEMM_U8
    type(c_ptr) :: value = c_null_ptr
  end type

  type, bind(c) :: caldgemm_grid
    integer(c_int64_t) :: groups(3), items(3)
  end type

  interface
    integer(c_int) function caldgemm_stream_device_count(context, count) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), intent(out) :: count
    end function

    integer(c_int) function caldgemm_stream_device_id_c(context, device, id) &
        bind(c, name="caldgemm_stream_device_id")
      import
      type(c_ptr), value :: context
      integer(c_int), value :: device
      type(c_ptr), intent(out) :: id
    end function

    integer(c_int) function caldgemm_buffer_create(context, device, type, count, buffer) bind(c)
      import
      type(c_ptr), value :: context
      integer(c_int), value :: device, type
      integer(c_int64_t), value :: count
      type(c_ptr), intent(out) :: buffer
    end function

    subroutine caldgemm_buffer_destroy(buffer) bind(c)
      import
      type(c_ptr), value :: buffer
    end subroutine

    integer(c_int) function caldgemm_stream_create_c(context, device, name, priority, stream) &
        bind(c, name="caldgemm_stream_create")
      import
      type(c_ptr), value :: context
      integer(c_int), value :: device, priority
      character(kind=c_char), intent(in) :: name(*)
      type(c_ptr), intent(out) :: stream
    end function

    subroutine caldgemm_stream_destroy(stream) bind(c)
      import
      type(c_ptr), value :: stream
    end subroutine

    integer(c_int) function caldgemm_stream_zero(stream, buffer, offset, count) bind(c)
      import
      type(c_ptr), value :: stream, buffer
      integer(c_int64_t), value :: offset, count
    end function

    integer(c_int) function caldgemm_stream_upload(stream, from, to, offset, count) bind(c)
      import
      type(c_ptr), value :: stream, from, to
      integer(c_int64_t), value :: offset, count
    end function

    integer(c_int) function caldgemm_stream_download(stream, from, offset, count, to) bind(c)
      import
      type(c_ptr), value :: stream, from, to
      integer(c_int64_t), value :: offset, count
    end function

    integer(c_int) function caldgemm_stream_dgemm(stream, layout, transa, transb, m, n, k, alpha, a, &
        a_offset, lda, b, b_offset, ldb, beta, c, c_offset, ldc) bind(c)
      import
      type(c_ptr), value :: stream, a, b, c
      integer(c_int), value :: layout, transa, transb
      integer(c_int64_t), value :: m, n, k, a_offset, lda, b_offset, ldb, c_offset, ldc
      real(c_double), value :: alpha, beta
    end function

    integer(c_int) function caldgemm_stream_wait(stream) bind(c)
      import
      type(c_ptr), value :: stream
    end function

    integer(c_int) function caldgemm_wait_all(context) bind(c)
      import
      type(c_ptr), value :: context
    end function

    integer(c_int) function caldgemm_event_record(stream, event) bind(c)
      import
      type(c_ptr), value :: stream
      type(c_ptr), intent(out) :: event
    end function

    integer(c_int) function caldgemm_event_query(event, reached) bind(c)
      import
      type(c_ptr), value :: event
      integer(c_int), intent(out) :: reached
    end function

    integer(c_int) function caldgemm_event_wait(event) bind(c)
      import
      type(c_ptr), value :: event
    end function

    integer(c_int) function caldgemm_stream_wait_event(stream, event) bind(c)
      import
      type(c_ptr), value :: stream, event
    end function

    subroutine caldgemm_event_destroy(event) bind(c)
      import
      type(c_ptr), value :: event
    end subroutine

    integer(c_int) function caldgemm_kernel_create_c(context, device, signature, code, kernel) &
        bind(c, name="caldgemm_kernel_create")
      import
      type(c_ptr), value :: context
      integer(c_int), value :: device
      character(kind=c_char), intent(in) :: signature(*)
      type(caldgemm_kernel_code), intent(in) :: code
      type(c_ptr), intent(out) :: kernel
    end function

    subroutine caldgemm_kernel_destroy(kernel) bind(c)
      import
      type(c_ptr), value :: kernel
    end subroutine

    integer(c_int) function caldgemm_stream_launch(stream, kernel, grid, arguments, count) bind(c)
      import
      type(c_ptr), value :: stream, kernel
      type(caldgemm_grid), intent(in) :: grid
      type(caldgemm_argument), intent(in) :: arguments(*)
      integer(c_int), value :: count
    end function
  end interface

contains

  integer(c_int) function caldgemm_stream_device_id(context, device, id) result(status)
    type(c_ptr), intent(in) :: context
    integer(c_int), intent(in) :: device
    character(:), allocatable, intent(out) :: id
    type(c_ptr) :: address
    id = ""
    status = caldgemm_stream_device_id_c(context, device, address)
    if (status == CALDGEMM_SUCCESS) id = caldgemm_string(address)
  end function

  integer(c_int) function caldgemm_stream_create(context, device, name, priority, stream) result(status)
    type(c_ptr), intent(in) :: context
    integer(c_int), intent(in) :: device, priority
    character(*), intent(in) :: name
    type(c_ptr), intent(out) :: stream
    status = caldgemm_stream_create_c(context, device, trim(name) // c_null_char, priority, stream)
  end function

  integer(c_int) function caldgemm_kernel_create(context, device, signature, code, kernel) result(status)
    type(c_ptr), intent(in) :: context
    integer(c_int), intent(in) :: device
    character(*), intent(in) :: signature
    type(caldgemm_kernel_code), intent(in) :: code
    type(c_ptr), intent(out) :: kernel
    status = caldgemm_kernel_create_c(context, device, trim(signature) // c_null_char, code, kernel)
  end function

end module
