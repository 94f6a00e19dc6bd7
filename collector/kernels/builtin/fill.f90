! The region of fill.cpp, so that the two front ends can be compared.
subroutine fill(values)
  integer, intent(out) :: values(64)
  integer :: i
  !$omp target map(from: values)
  do i = 1, 64
    values(i) = i - 1
  end do
  !$omp end target
end subroutine
