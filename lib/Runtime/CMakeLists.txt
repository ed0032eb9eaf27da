set(sources
  Arguments.cpp
  CompiledKernel.cpp
  CounterPool.cpp
  CudaDriver.cpp
  DeviceMemory.cpp
  GpuLog.cpp
  GpuProgram.cpp
  HostCalls.cpp
  HostMirror.cpp
  HostWorkspace.cpp
  LaunchContext.cpp
  LogReader.cpp
  Placeholder.cpp)

add_tilework_library(TileworkRuntime ${sources} DEPENDS ${CMAKE_DL_LIBS})
# It runs in each launch.
target_compile_options(TileworkRuntime PRIVATE -O2)

# The copy that goes into each kernel's library. Any compiler must be able to link it.
add_library(TileworkStandalone STATIC ${sources} CallerWorkspace.cpp Standalone.cpp)
target_compile_options(TileworkStandalone PRIVATE -O2 -g0 -fno-lto -fno-sanitize=all)
set_target_properties(TileworkStandalone PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_BINARY_DIR}>)
