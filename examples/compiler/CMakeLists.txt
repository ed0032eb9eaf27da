# A compiler that embeds Tilework. Configure it with -DCMAKE_PREFIX_PATH=<an installed Tilework>,
# or with -DTILEWORK_SOURCE=<a checkout>, and build the target check-demo.

cmake_minimum_required(VERSION 3.20)
project(Demo LANGUAGES C CXX)

if(TILEWORK_SOURCE)
  add_subdirectory(${TILEWORK_SOURCE} tilework)
elseif(NOT TARGET Tilework::Dialect)
  find_package(Tilework 0.1 REQUIRED)
endif()
find_package(MLIR REQUIRED CONFIG)
include(${LLVM_CMAKE_DIR}/TableGen.cmake)

set(LLVM_TARGET_DEFINITIONS Demo.td)
set(includes ${MLIR_INCLUDE_DIRS} ${Tilework_INCLUDE_DIR})
foreach(kind IN ITEMS dialect attrdef)
  set(only -dialect=demo -attrdefs-dialect=demo)
  tablegen(MLIR ${kind}.h.inc -gen-${kind}-decls ${only} EXTRA_INCLUDES ${includes})
  tablegen(MLIR ${kind}.cpp.inc -gen-${kind}-defs ${only} EXTRA_INCLUDES ${includes})
endforeach()
add_custom_target(demo-headers DEPENDS ${TABLEGEN_OUTPUT})

add_library(DemoDialect Checkerboard.cpp Demo.cpp)
add_dependencies(DemoDialect demo-headers)
target_include_directories(DemoDialect SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(DemoDialect PUBLIC Tilework::Dialect)

add_executable(demo-compiler Compiler.cpp)
target_link_libraries(demo-compiler PRIVATE
  DemoDialect Tilework::Checker Tilework::Frontend Tilework::Pipelines)

# These two link MLIR's archives, and not libMLIR.so.
add_executable(demo-opt Opt.cpp)
target_link_libraries(demo-opt PRIVATE DemoDialect Tilework::Schedulers MLIROptLib)
add_executable(demo-capi capi.c)
target_link_libraries(demo-capi PRIVATE Tilework::CAPI)
set_target_properties(demo-opt demo-capi PROPERTIES TILEWORK_MLIR_ARCHIVES ON)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(DEMO_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_custom_target(check-demo
  COMMAND ${Python3_EXECUTABLE} ${DEMO_LIT} -sv ${CMAKE_CURRENT_SOURCE_DIR}/test
    -Dbuild=${CMAKE_CURRENT_BINARY_DIR} -Dkernels=${Tilework_KERNELS_DIR}
    -Dplugin=$<TARGET_FILE:Tilework::Plugin>
    -Dtools=$<TARGET_FILE_DIR:Tilework::tilework-run>:${LLVM_TOOLS_BINARY_DIR}
  DEPENDS demo-capi demo-compiler demo-opt
    $<TARGET_FILE:Tilework::tilework-opt> $<TARGET_FILE:Tilework::tilework-run>
  USES_TERMINAL)
