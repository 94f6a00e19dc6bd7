! The usual routines of OpenMP's runtime, for a Flang that was built without that runtime.
module omp_lib
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_ptr, c_size_t
  implicit none
  private :: c_double, c_int, c_ptr, c_size_t

  interface
    integer(c_int) function omp_get_thread_num() bind(c)
      import
    end function
    integer(c_int) function omp_get_num_threads() bind(c)
      import
    end function
    integer(c_int) function omp_get_max_threads() bind(c)
      import
    end function
    integer(c_int) function omp_get_thread_limit() bind(c)
      import
    end function
    integer(c_int) function omp_get_num_procs() bind(c)
      import
    end function
    integer(c_int) function omp_get_level() bind(c)
      import
    end function
    integer(c_int) function omp_get_team_num() bind(c)
      import
    end function
    integer(c_int) function omp_get_num_teams() bind(c)
      import
    end function
    integer(c_int) function omp_get_max_teams() bind(c)
      import
    end function
    integer(c_int) function omp_get_num_devices() bind(c)
      import
    end function
    integer(c_int) function omp_get_device_num() bind(c)
      import
    end function
    integer(c_int) function omp_get_default_device() bind(c)
      import
    end function
    integer(c_int) function omp_get_initial_device() bind(c)
      import
    end function
    logical(4) function omp_in_parallel() bind(c)
    end function
    logical(4) function omp_is_initial_device() bind(c)
    end function
    real(c_double) function omp_get_wtime() bind(c)
      import
    end function
    real(c_double) function omp_get_wtick() bind(c)
      import
    end function
    subroutine omp_set_num_threads(number) bind(c)
      import
      integer(c_int), value :: number
    end subroutine
    subroutine omp_set_num_teams(number) bind(c)
      import
      integer(c_int), value :: number
    end subroutine
    subroutine omp_set_teams_thread_limit(number) bind(c)
      import
      integer(c_int), value :: number
    end subroutine
    subroutine omp_set_default_device(number) bind(c)
      import
      integer(c_int), value :: number
    end subroutine
    subroutine omp_set_dynamic(wanted) bind(c)
      logical(4), value :: wanted
    end subroutine
    type(c_ptr) function omp_target_alloc(size, device_num) bind(c)
      import
      integer(c_size_t), value :: size
      integer(c_int), value :: device_num
    end function
    subroutine omp_target_free(device_ptr, device_num) bind(c)
      import
      type(c_ptr), value :: device_ptr
      integer(c_int), value :: device_num
    end subroutine
    integer(c_int) function omp_target_is_present(ptr, device_num) bind(c)
      import
      type(c_ptr), value :: ptr
      integer(c_int), value :: device_num
    end function
  end interface
end module
