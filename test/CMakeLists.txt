find_package(Python3 REQUIRED COMPONENTS Interpreter)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_subdirectory(lib)

# `add_lit_testsuite` looks for llvm-lit, which Debian does not ship.
find_program(TILEWORK_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_custom_target(check-tilework
  COMMAND ${Python3_EXECUTABLE} ${TILEWORK_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS tilework-doc tilework-tools tilework-broken-schedule
  USES_TERMINAL)
