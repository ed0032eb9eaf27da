add_tilework_library(TileworkAnalysis
  ControlDependence.cpp
  Instances.cpp
  IntegerVariance.cpp
  RingBalance.cpp
  ScheduleUses.cpp
  SharedArrays.cpp
  Sources.cpp
  SumChains.cpp
  ThreadShape.cpp
  Uniformity.cpp
  Variance.cpp

  DEPENDS TileworkDialect
  MLIR MLIRAffineDialect MLIRAnalysis MLIRIndexDialect MLIRNVVMDialect MLIRROCDLDialect)
