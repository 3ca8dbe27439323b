cmake_minimum_required(VERSION 3.18...3.31)
project(grammarx LANGUAGES CXX)

option(GRAMMARX_WERROR "Treat warnings as errors" OFF)
set(GRAMMARX_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS grammarx/kernel/*.cpp)
# A cold step crosses many small files, and inlining across them saves about 5%.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_lto)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE ${has_lto})
nanobind_add_module(_kernel NOMINSIZE FREE_THREADED NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_kernel PRIVATE grammarx/kernel)
target_link_libraries(_kernel PRIVATE Threads::Threads)

if(NOT MSVC)
  target_compile_options(_kernel PRIVATE -Wall -Wextra $<$<BOOL:${GRAMMARX_WERROR}>:-Werror>)
  # Every move between terms counts bits. Any x86-64 processor since 2008 has the instruction.
  include(CheckCXXCompilerFlag)
  check_cxx_compiler_flag("-mpopcnt -Werror" has_popcnt)
  if(has_popcnt)
    target_compile_options(_kernel PRIVATE -mpopcnt)
  endif()
  # The work meter is thread-local. By default, a shared library finds it through a full call.
  check_cxx_compiler_flag("-mtls-dialect=gnu2 -Werror" has_tls_descriptors)
  if(has_tls_descriptors)
    target_compile_options(_kernel PRIVATE -mtls-dialect=gnu2)
  endif()
endif()

if(GRAMMARX_SANITIZE)
  target_compile_definitions(_kernel PRIVATE GRAMMARX_SANITIZE _GLIBCXX_ASSERTIONS)
  target_compile_options(_kernel PRIVATE -fsanitize=${GRAMMARX_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  target_link_options(_kernel PRIVATE -fsanitize=${GRAMMARX_SANITIZE})
endif()

install(TARGETS _kernel LIBRARY DESTINATION grammarx)
