# These tests run on three ranks. The library itself needs no MPI to build.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)

add_executable(distributed_tests main.cc collectives_test.cc)
target_link_libraries(distributed_tests PRIVATE wherry wherry_private GTest::gmock MPI::MPI_CXX)
target_compile_options(distributed_tests PRIVATE -O0)

set(on_ranks ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe -n 3
  ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:distributed_tests>)
add_test(NAME distributed COMMAND ${on_ranks})
add_test(NAME distributed_with_own_mpi COMMAND ${on_ranks} --own-mpi)
# Containers may forbid one process to read another's memory.
set_tests_properties(distributed_with_own_mpi PROPERTIES
  ENVIRONMENT OMPI_MCA_btl_vader_single_copy_mechanism=none)
set_tests_properties(distributed distributed_with_own_mpi PROPERTIES TIMEOUT 300)
# For `make sanitize`. Open MPI has no frame pointers, so only the slow unwinder can tell its leaks
# from ours. And it orders its own copies with atomics that TSan cannot see.
set_property(TEST distributed distributed_with_own_mpi PROPERTY ENVIRONMENT_MODIFICATION
  ASAN_OPTIONS=string_append::fast_unwind_on_malloc=0
  TSAN_OPTIONS=string_append::ignore_noninstrumented_modules=1)
