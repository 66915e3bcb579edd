# Builds against an installed Plait. If CMake does not find it, pass -DCMAKE_PREFIX_PATH=PREFIX.
cmake_minimum_required(VERSION 3.20)
project(embed LANGUAGES C)

find_package(plait 0.1 REQUIRED)

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE plait::plait)

add_executable(embed_static embed.c)
target_link_libraries(embed_static PRIVATE plait::plait_static)
