# The functions that declare Tilework's libraries and generated files.

# mlir-tblgen takes its include paths from the directory.
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
include_directories(${PROJECT_SOURCE_DIR}/include)
add_compile_options(
  -Wall -Wextra -Wno-unused-parameter -ffunction-sections -fdata-sections
  -fvisibility-inlines-hidden)

add_custom_target(tilework-headers)
add_custom_target(tilework-doc)

if(TILEWORK_STATIC_MLIR)
  include(StaticMLIR)
endif()

# tilework_tablegen(<file.td> <output> <mlir-tblgen flags>...)
function(tilework_tablegen source output)
  set(LLVM_TARGET_DEFINITIONS ${source})
  tablegen(MLIR ${output} ${ARGN})
  file(RELATIVE_PATH path ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_BINARY_DIR}/${output})
  string(MAKE_C_IDENTIFIER "tilework_${path}" target)
  add_custom_target(${target} DEPENDS ${TABLEGEN_OUTPUT})
  if(output MATCHES "\\.md$")
    add_dependencies(tilework-doc ${target})
  else()
    add_dependencies(tilework-headers ${target})
  endif()
endfunction()

# tilework_tablegen_pair(<file.td> <stem> <generator> <flags>...) writes
# <stem>.h.inc with -gen-<generator>-decls and <stem>.cpp.inc with -defs.
function(tilework_tablegen_pair source stem generator)
  tilework_tablegen(${source} ${stem}.h.inc -gen-${generator}-decls ${ARGN})
  tilework_tablegen(${source} ${stem}.cpp.inc -gen-${generator}-defs ${ARGN})
endfunction()

# Parsing MLIR's headers is most of the time that a pass takes to compile.
if(TILEWORK_USE_PCH AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/pch.cpp CONTENT "")
  add_library(TileworkPCH OBJECT ${PROJECT_BINARY_DIR}/pch.cpp)
  target_precompile_headers(TileworkPCH PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
endif()

# add_tilework_library(<name> <sources>... [DEPENDS <our libraries>...]
#                      [MLIR <MLIR libraries>...] [LLVM <LLVM components>...])
function(add_tilework_library name)
  cmake_parse_arguments(ARG "" "" "DEPENDS;MLIR;LLVM" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC ${ARG_DEPENDS})
  if(NOT ARG_MLIR AND NOT ARG_LLVM)
    return()
  endif()

  add_dependencies(${name} tilework-headers)
  if(TILEWORK_STATIC_MLIR)
    llvm_map_components_to_libnames(llvm_libraries Support ${ARG_LLVM})
    target_link_libraries(${name} PUBLIC ${ARG_MLIR} ${llvm_libraries})
  else()
    target_link_libraries(${name} PUBLIC MLIR LLVM)
  endif()
  if(ARG_MLIR AND TARGET TileworkPCH)
    target_precompile_headers(${name} REUSE_FROM TileworkPCH)
  endif()
endfunction()
