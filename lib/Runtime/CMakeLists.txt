add_tilework_library(TileworkRuntime
  CounterPool.cpp
  Cuda.cpp
  CudaDriver.cpp
  HostABI.cpp
  HostMirror.cpp
  HostWorkspace.cpp

  DEPENDS ${CMAKE_DL_LIBS})
