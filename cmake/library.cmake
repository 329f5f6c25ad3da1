# libwherry.so, and the settings shared by everything that is compiled against its private headers.

include(${CMAKE_CURRENT_LIST_DIR}/release.cmake)

add_library(wherry_private INTERFACE)
target_compile_features(wherry_private INTERFACE cxx_std_20)
target_include_directories(wherry_private INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include)
target_compile_options(wherry_private INTERFACE
  -O2 -Wall -Wextra -Wno-missing-field-initializers -fno-math-errno -fno-semantic-interposition
  -fno-plt -fvisibility-inlines-hidden)
target_link_libraries(wherry_private INTERFACE
  absl::flat_hash_map absl::inlined_vector absl::str_format absl::strings
  nlohmann_json::nlohmann_json wherry_xxhash Threads::Threads)
# A DT_RPATH, unlike a DT_RUNPATH, also serves the dependencies of dependencies. And it leaves the
# interpreter's own in force, so that a conda Python loads the newer C++ runtime that it ships.
target_link_options(wherry_private INTERFACE LINKER:--as-needed LINKER:--disable-new-dtags)

add_library(wherry SHARED)
add_library(wherry::wherry ALIAS wherry)
target_compile_features(wherry PUBLIC cxx_std_20)
target_include_directories(wherry PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
target_link_libraries(wherry PRIVATE wherry_private ${CMAKE_DL_LIBS})
target_link_options(wherry PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map LINKER:-Bsymbolic-functions)
# The workers of the thread pool are never joined, so their code must stay mapped.
target_link_options(wherry PRIVATE LINKER:-z,nodelete)

# Makes `sources` an object library of libwherry.so.
function(wherry_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(${name} PRIVATE wherry_private)
  target_link_libraries(wherry PRIVATE ${name})
endfunction()

# Adds the sources of one folder, as the object library wherry_<folder>.
function(wherry_add_folder folder)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cc)
  if(sources)
    wherry_add_objects(wherry_${folder} ${sources})
  endif()
endfunction()
