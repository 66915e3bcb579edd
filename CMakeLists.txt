cmake_minimum_required(VERSION 3.20)
file(STRINGS include/plait.h version REGEX "^#define PLAIT_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(plait VERSION ${version} LANGUAGES C)

option(PLAIT_TESTS "Build the unit tests (needs cmocka)" OFF)
option(PLAIT_WERROR "Treat warnings as errors" OFF)
set(PLAIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction would let the evaluator round differently from one compiler to the next.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE PLAIT_VERSION_TEXT="${PROJECT_VERSION}")
if(PLAIT_WERROR)
  add_compile_options(-Werror)
endif()
if(PLAIT_SANITIZE)
  add_compile_options(-fsanitize=${PLAIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PLAIT_SANITIZE})
endif()

find_package(Threads REQUIRED)

# pip shows this to someone who has not read the manual.
function(require_found variable what package)
  if(NOT ${variable})
    message(FATAL_ERROR "Building Plait needs ${what}. On Debian or Ubuntu: apt-get install ${package}")
  endif()
endfunction()

find_path(XXHASH_INCLUDE_DIR xxhash.h)
require_found(XXHASH_INCLUDE_DIR "xxHash's header" libxxhash-dev)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(cli|pjrt)/")
add_library(plait_core OBJECT ${core_sources})
target_include_directories(plait_core PUBLIC src include PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(plait_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)

# A part that needs more than its sources keeps its rules in cmake/parts.
file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part IN LISTS parts)
  include(${part})
endforeach()

if(SKBUILD)
  include(cmake/wheel.cmake)
else()
  include(cmake/install.cmake)
endif()

if(PLAIT_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()
