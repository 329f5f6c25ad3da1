# cmake -S examples/opencl -B build-opencl -Dwherry_DIR="$(wherry --cmake-dir)"
cmake_minimum_required(VERSION 3.22)
project(wherry_opencl LANGUAGES CXX)

find_package(wherry REQUIRED)
find_package(OpenCL REQUIRED)

# OpenCL compiles its kernels at run time, so the library carries their text.
file(READ kernels.cl text)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.cl)
file(CONFIGURE OUTPUT source.cc @ONLY CONTENT
  "namespace opencl { const char* kernel_source() { return R\"cl(@text@)cl\"; } }\n")

add_library(wherry_opencl MODULE backend.cc device.cc kernels.cc ${PROJECT_BINARY_DIR}/source.cc)
set_target_properties(wherry_opencl PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_compile_features(wherry_opencl PRIVATE cxx_std_20)
# wherry::backend is headers alone. A plug-in does not link Wherry.
target_link_libraries(wherry_opencl PRIVATE wherry::backend OpenCL::OpenCL)
