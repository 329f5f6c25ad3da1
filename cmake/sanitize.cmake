# Turns all that has been defined into the build of `make sanitize` and `make fuzz`. It is meant to
# compile quickly and to run on this machine only.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "WHERRY_SANITIZE needs Clang, not ${CMAKE_CXX_COMPILER_ID}.")
elseif(WHERRY_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_subdirectory(tests/fuzz)
elseif(WHERRY_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "WHERRY_SANITIZE is address or thread, not ${WHERRY_SANITIZE}.")
endif()

target_sources(wherry PRIVATE tests/sanitize/aligned_alloc.cc)

function(wherry_compiled_targets folder result)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  set(found "")
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(NOT type MATCHES "INTERFACE|UTILITY")
      list(APPEND found ${target})
    endif()
  endforeach()
  foreach(child IN LISTS children)
    wherry_compiled_targets(${child} below)
    list(APPEND found ${below})
  endforeach()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

function(wherry_remove_from target property pattern)
  get_target_property(entries ${target} ${property})
  list(FILTER entries EXCLUDE REGEX ${pattern})
  set_target_properties(${target} PROPERTIES ${property} "${entries}")
endfunction()

# Each vector target is a quarter of the compiler's work. This processor may not run some of them,
# and all share out their work among threads with the same source.
file(STRINGS /proc/cpuinfo has_avx512 REGEX avx512f LIMIT_COUNT 1)
if(WHERRY_SANITIZE STREQUAL "thread")
  set(unbuilt "^wherry_cpu_(avx|amx|neon)")
elseif(NOT has_avx512)
  set(unbuilt "^wherry_cpu_(avx512|amx)")
endif()
wherry_compiled_targets(${PROJECT_SOURCE_DIR} targets)
foreach(target IN LISTS targets)
  if(unbuilt AND target MATCHES "${unbuilt}")
    wherry_remove_from(wherry LINK_LIBRARIES "^${target}$")
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endforeach()
# Only Python's tests run these.
set_target_properties(layer_twins optim_twin training_on_ranks PROPERTIES EXCLUDE_FROM_ALL ON)

wherry_remove_from(wherry_private INTERFACE_COMPILE_OPTIONS "^-O")
set(standard_headers <algorithm> <array> <atomic> <cmath> <functional> <map> <memory> <mutex>
  <optional> <span> <string> <thread> <variant> <vector>)

foreach(target IN LISTS targets)
  target_compile_options(${target} PRIVATE ${sanitizers} -gline-tables-only -fno-omit-frame-pointer
    "SHELL:-Xclang -fno-pch-timestamp")
  target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
  target_link_options(${target} PRIVATE ${sanitizers})
  # Only kernels and parsers run for long enough to repay any optimisation.
  if(target MATCHES "^wherry_(cpu.*|tensor|io)$")
    target_compile_options(${target} PRIVATE -O1)
  endif()

  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  if(count GREATER 8 AND target MATCHES "^wherry_")
    target_precompile_headers(${target} PRIVATE ${standard_headers})
    if(target MATCHES "^wherry_cpu_")
      target_precompile_headers(${target} PRIVATE <hwy/highway.h>)
    endif()
  endif()
endforeach()
# It has a level of optimisation of its own, which a precompiled header must share.
set_source_files_properties(distributed/reduction.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

target_precompile_headers(tensor_tests PRIVATE ${standard_headers} <gmock/gmock.h>)
foreach(folder IN ITEMS cpu autograd ops nn optim io program)
  target_precompile_headers(${folder}_tests REUSE_FROM tensor_tests)
endforeach()
