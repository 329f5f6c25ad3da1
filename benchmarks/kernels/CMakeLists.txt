find_package(benchmark REQUIRED)
find_library(WHERRY_OPENBLAS_LIBRARY openblas REQUIRED)
find_path(WHERRY_CBLAS_INCLUDE cblas.h PATH_SUFFIXES openblas REQUIRED)

add_executable(kernel_benchmarks peak.cc kernels.cc)
target_include_directories(kernel_benchmarks SYSTEM PRIVATE ${WHERRY_CBLAS_INCLUDE})
target_link_libraries(kernel_benchmarks PRIVATE
  wherry wherry_private benchmark::benchmark ${WHERRY_OPENBLAS_LIBRARY})
set_source_files_properties(peak.cc PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
