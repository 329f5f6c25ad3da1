# The CUDA back end's own sources, compiled as C++ and linked to a GPU that is simulated on the host.
include(${PROJECT_SOURCE_DIR}/cuda/sources.cmake)

file(GLOB emulator_sources CONFIGURE_DEPENDS *.cc)
add_library(wherry_simulated_gpu OBJECT ${emulator_sources})
target_link_libraries(wherry_simulated_gpu PUBLIC wherry_cuda_settings)
target_compile_options(wherry_simulated_gpu PUBLIC
  -O1 -fno-strict-aliasing -ffp-contract=off -Wno-unknown-pragmas)
target_link_options(wherry_simulated_gpu INTERFACE
  LINKER:--wrap=dlopen,--wrap=dlsym LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/launch_bounds.ld)
set_target_properties(wherry_simulated_gpu PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
set_source_files_properties(cublas.cc grid.cc PROPERTIES COMPILE_OPTIONS -O2)

set_source_files_properties(${cuda_kernel_sources} PROPERTIES
  LANGUAGE CXX COMPILE_OPTIONS "-xc++;-include;${CMAKE_CURRENT_SOURCE_DIR}/device_language.h")

add_library(wherry_cuda_emulator MODULE ${cuda_host_sources} ${cuda_kernel_sources})
# The fake cuSOLVER computes with the host's LAPACK.
target_sources(wherry_cuda_emulator PRIVATE solvers/cusolver.cc
  ${root}/cpu/headroom.cc ${root}/cpu/lapack.cc ${root}/cpu/lapack_library.cc
  ${root}/cpu/scratch.cc ${root}/tensor/host_allocator.cc)
target_link_libraries(wherry_cuda_emulator PRIVATE wherry_simulated_gpu)
set_target_properties(wherry_cuda_emulator PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CXX_VISIBILITY_PRESET hidden)

# Planted bugs, which the emulator must catch.
if(WHERRY_BUILD_TESTS)
  if(NOT TARGET GTest::gmock)
    find_package(GTest CONFIG REQUIRED)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS checks/*.cc)
  add_executable(emulator_tests ${sources})
  target_link_libraries(emulator_tests PRIVATE wherry_simulated_gpu GTest::gmock GTest::gtest_main)
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -O0)
  add_test(NAME emulator COMMAND emulator_tests)

  add_executable(cuda_api_tests ../cuda/api_test.cc)
  target_link_libraries(cuda_api_tests PRIVATE wherry GTest::gmock GTest::gtest_main)
  target_compile_options(cuda_api_tests PRIVATE -O0)
  add_test(NAME api_on_emulator COMMAND cuda_api_tests)
  set_tests_properties(api_on_emulator PROPERTIES
    ENVIRONMENT WHERRY_CUDA_LIBRARY=$<TARGET_FILE:wherry_cuda_emulator>)
endif()

# The example of a custom op for CUDA. The emulator exports nothing that a kernel needs, so this
# library holds a copy of it, and is loaded both as the back end and for its op.
set(example ${root}/examples/custom_op/snake.cu)
set_source_files_properties(${example} PROPERTIES
  LANGUAGE CXX COMPILE_OPTIONS "-xc++;-include;${CMAKE_CURRENT_SOURCE_DIR}/device_language.h")
add_library(emulator_with_snake MODULE ${example} $<TARGET_OBJECTS:wherry_cuda_emulator>)
target_link_libraries(emulator_with_snake PRIVATE wherry_simulated_gpu wherry)
set_target_properties(emulator_with_snake PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} CXX_VISIBILITY_PRESET hidden)

add_subdirectory(cudnn_plans)
add_subdirectory(real_loading)
