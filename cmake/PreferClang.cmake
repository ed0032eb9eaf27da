# A toolchain file that picks clang 22 and lld where they are installed and no
# compiler is asked for. They build Tilework several times faster than g++.
find_program(TILEWORK_CLANG clang-22)
find_program(TILEWORK_CLANGXX clang++-22)
find_program(TILEWORK_LLD ld.lld-22)
if(TILEWORK_CLANGXX AND NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(CMAKE_C_COMPILER ${TILEWORK_CLANG})
  set(CMAKE_CXX_COMPILER ${TILEWORK_CLANGXX})
  if(TILEWORK_LLD)
    set(CMAKE_EXE_LINKER_FLAGS_INIT -fuse-ld=lld)
    set(CMAKE_SHARED_LINKER_FLAGS_INIT -fuse-ld=lld)
  endif()
endif()
