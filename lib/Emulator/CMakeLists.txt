add_tilework_library(TileworkEmulator
  AMD/Wave.cpp
  Core/Barriers.cpp
  Core/Deadlock.cpp
  Core/EmulatorDevice.cpp
  Core/Fiber.cpp
  Core/Limits.cpp
  Core/Machine.cpp
  Core/Memory.cpp
  Core/Messages.cpp
  Core/Warp.cpp
  NVIDIA/CpAsync.cpp
  NVIDIA/LaunchControl.cpp
  NVIDIA/MmaSync.cpp
  NVIDIA/Tcgen05Formats.cpp
  NVIDIA/Tcgen05Mma.cpp
  NVIDIA/TensorMemory.cpp
  NVIDIA/Tma.cpp
  NVIDIA/Wgmma.cpp
  Sanitizer/Clock.cpp
  Sanitizer/Ledger.cpp
  Sanitizer/Sanitizer.cpp
  Sanitizer/Shadow.cpp
  Sanitizer/TensorOrder.cpp

  DEPENDS TileworkRuntime)

# The archive, so that the library needs no Boost where it is installed.
# conda-forge has only the shared library.
find_library(TILEWORK_BOOST_CONTEXT NAMES libboost_context.a boost_context NAMES_PER_DIR
  HINTS ${Boost_DIR}/../.. REQUIRED)
get_filename_component(boost_context ${TILEWORK_BOOST_CONTEXT} NAME)
target_link_libraries(TileworkEmulator PRIVATE
  $<BUILD_INTERFACE:Boost::headers> $<BUILD_INTERFACE:${TILEWORK_BOOST_CONTEXT}>
  $<INSTALL_INTERFACE:-l:${boost_context}>)
# Emulated MMAs are the inner loop of every executed test.
target_compile_options(TileworkEmulator PRIVATE -O3)
