# Builds svmqp/_core once for each width of vector. scikit-build-core runs this when svmqp is installed.
cmake_minimum_required(VERSION 3.18...4.0)
project(svmqp LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "svmqp's core uses the vector types of GCC and Clang. The README says how to install one.")
endif()

option(SVMQP_SANITIZE "Check addresses and undefined behaviour, for the tests" OFF)
set(SVMQP_WIDTHS "" CACHE STRING "Those to build, of avx512, avx2 and portable; by default all that the platform has")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #ifndef __x86_64__
  #error
  #endif
  int main() { return __builtin_cpu_supports(\"avx2\"); }" SVMQP_X86)
if(NOT SVMQP_WIDTHS AND SVMQP_X86 AND NOT MINGW)  # MinGW does not align the stack for wide vectors
  set(SVMQP_WIDTHS avx512 avx2 portable)
  set(processor SVMQP_X86)
elseif(NOT SVMQP_WIDTHS)
  set(SVMQP_WIDTHS portable)
elseif(SVMQP_X86)
  set(processor SVMQP_X86)
endif()

# The bounds count every rounding, so the compiler may neither reorder a sum nor fuse a product with one.
set(exact -O3 -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd)
set(avx2 -mavx2 -mfma)
set(avx512 ${avx2} -mavx512f -mavx512dq -mavx512vl -mavx512bw -mprefer-vector-width=512)
set(portable)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

foreach(width IN LISTS SVMQP_WIDTHS)
  nanobind_add_module(_${width} NOMINSIZE svmqp/_core/module.cpp svmqp/_core/bind_gram.cpp svmqp/_core/bind_dual.cpp
                      svmqp/_core/bind_solvers.cpp svmqp/_core/bind_postprocess.cpp)
  target_compile_definitions(_${width} PRIVATE SVMQP_MODULE=_${width})
  target_compile_options(_${width} PRIVATE ${exact} ${${width}})
  if(SVMQP_SANITIZE)
    target_compile_options(_${width} PRIVATE -O1 -g1 ${sanitizers})
    target_link_options(_${width} PRIVATE ${sanitizers})
  endif()
  install(TARGETS _${width} LIBRARY DESTINATION svmqp/_core)
endforeach()

nanobind_add_module(_processor svmqp/_core/processor.cpp)
target_compile_definitions(_processor PRIVATE ${processor})
install(TARGETS _processor LIBRARY DESTINATION svmqp/_core)
