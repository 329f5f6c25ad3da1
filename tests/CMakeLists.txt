find_package(GTest REQUIRED)

# One program for each folder of C++ tests: tests/cpu/*_test.cc become cpu_tests.
foreach(folder IN ITEMS tensor formulas cpu autograd ops nn optim io)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  if(sources)
    add_executable(${folder}_tests ${sources})
    target_link_libraries(${folder}_tests PRIVATE wherry wherry_private GTest::gmock GTest::gtest_main)
    target_compile_options(${folder}_tests PRIVATE -O0)
    add_test(NAME ${folder} COMMAND ${folder}_tests)
  endif()
endforeach()
