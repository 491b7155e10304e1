cmake_minimum_required(VERSION 3.25)
project(complik LANGUAGES CXX)

set(COMPLIK_CPU_LEVELS "host" CACHE STRING "host, all, or a list of baseline, v3 and v4")

set(COMPLIK_SANITIZE "" CACHE STRING "sanitizers to build with, such as address,undefined")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Eigen3 3.4 CONFIG REQUIRED PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_package(Threads REQUIRED)

set(flags_v3 -mavx2 -mfma -mbmi -mbmi2)
set(flags_v4 ${flags_v3} -mavx512f -mavx512dq -mavx512bw -mavx512vl -mavx512cd)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 warns about the undefined values in its own AVX-512 header.
  list(APPEND flags_v4 -Wno-uninitialized -Wno-maybe-uninitialized)
endif()

if(MSVC OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(levels baseline)
elseif(COMPLIK_CPU_LEVELS STREQUAL "all")
  set(levels baseline v3 v4)
elseif(COMPLIK_CPU_LEVELS STREQUAL "host")
  try_run(status compiled
    SOURCE_FROM_CONTENT host.cpp "
      #include <cstdio>
      #include \"${PROJECT_SOURCE_DIR}/cpp/bindings/cpu_levels.hpp\"
      int main() { std::fputs(complik::cpu_levels().front().c_str(), stdout); }"
    RUN_OUTPUT_VARIABLE levels)
else()
  set(levels ${COMPLIK_CPU_LEVELS})
endif()

function(add_extension name)
  pybind11_add_module(${name} NO_EXTRAS ${ARGN})
  target_include_directories(${name} PRIVATE cpp)
  if(NOT MSVC)
    # Eigen's packet types carry attributes that any use as a template argument drops, harmlessly.
    target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-ignored-attributes -fno-math-errno)
  endif()
  if(COMPLIK_SANITIZE)
    target_compile_options(${name} PRIVATE
      -fsanitize=${COMPLIK_SANITIZE} -fno-sanitize-recover=all -O2 -g1 -DCOMPLIK_SANITIZED
      # These would keep every jet out of the registers. A null pointer faults without them.
      -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr
      -fno-sanitize-address-use-after-scope)
    target_link_options(${name} PRIVATE -fsanitize=${COMPLIK_SANITIZE})
  endif()
  install(TARGETS ${name} DESTINATION complik/_native)
endfunction()

add_extension(_cpu cpp/bindings/cpu/module.cpp)

# Eigen's code for different instruction sets must not meet in one binary.
file(GLOB sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
foreach(level IN LISTS levels)
  add_extension(_core_${level} ${sources})
  # pybind11 and Eigen cost as much in each file as most files' own code, so files share them.
  set_target_properties(_core_${level} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 7)
  # Eigen's fast math would make the square root approximate under AVX-512.
  target_compile_definitions(_core_${level} PRIVATE COMPLIK_MODULE=_core_${level} EIGEN_FAST_MATH=0)
  target_compile_options(_core_${level} PRIVATE ${flags_${level}})
  target_link_libraries(_core_${level} PRIVATE Eigen3::Eigen Threads::Threads)
endforeach()
