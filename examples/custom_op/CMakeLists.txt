# cmake -S examples/custom_op -B build-snake -Dwherry_DIR="$(wherry --cmake-dir)"
cmake_minimum_required(VERSION 3.22)
project(snake_ops LANGUAGES CXX)

find_package(wherry REQUIRED)

add_library(snake_ops MODULE snake.cc)
target_link_libraries(snake_ops PRIVATE wherry::wherry)

add_executable(use_snake use_snake.cc)
target_link_libraries(use_snake PRIVATE wherry::wherry)
