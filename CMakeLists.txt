cmake_minimum_required(VERSION 3.22)
project(wherry VERSION 0.1.0 LANGUAGES CXX)

option(WHERRY_BUILD_PYTHON "Build the Python module" OFF)
option(WHERRY_BUILD_TESTS "Build the C++ tests" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/dependencies.cmake)
include(cmake/library.cmake)

foreach(folder IN ITEMS tensor autograd ops nn optim io)
  wherry_add_folder(${folder})
endforeach()
add_subdirectory(cpu)

if(WHERRY_BUILD_PYTHON)
  add_subdirectory(bindings)
endif()
if(WHERRY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
