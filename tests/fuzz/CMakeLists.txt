# libFuzzer's programs, which share the library of `make sanitize`. run.py runs them.
set(coverage -fsanitize=fuzzer-no-link
  -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/uncovered.txt)
target_compile_options(wherry_io PRIVATE ${coverage})
target_compile_options(wherry_program PRIVATE ${coverage})

add_library(wherry_fuzzing OBJECT EXCLUDE_FROM_ALL headers.cc)
target_link_libraries(wherry_fuzzing PUBLIC wherry wherry_private)
target_compile_options(wherry_fuzzing PRIVATE -O1)

add_custom_target(fuzzers)
foreach(name IN ITEMS checkpoint pytorch_archive tar program)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE wherry wherry_private)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
target_link_libraries(fuzz_checkpoint PRIVATE wherry_fuzzing)
target_link_libraries(fuzz_program PRIVATE wherry_fuzzing)
