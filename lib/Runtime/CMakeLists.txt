add_tilework_library(TileworkRuntime
  Cuda.cpp
  CudaDriver.cpp
  HostABI.cpp
  HostMirror.cpp

  DEPENDS ${CMAKE_DL_LIBS})
