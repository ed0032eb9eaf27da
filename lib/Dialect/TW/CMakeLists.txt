add_tilework_library(TileworkDialect
  IR/HostOps.cpp
  IR/KernelOps.cpp
  IR/LayoutAttrs.cpp
  IR/MmaOps.cpp
  IR/Parameters.cpp
  IR/RingOps.cpp
  IR/ScheduleOps.cpp
  IR/SchedulerAttr.cpp
  IR/Syntax.cpp
  IR/TWAttrs.cpp
  IR/TWDialect.cpp
  IR/TWOps.cpp
  IR/TWTypes.cpp
  IR/TileOps.cpp
  IR/Verifiers.cpp
  Schedulers/Dispatch/Persistent.cpp
  Schedulers/Dispatch/Transient.cpp
  Schedulers/Order/Raster.cpp
  Schedulers/Order/Swizzle.cpp
  Schedulers/ScheduleBuilder.cpp
  Schedulers/Space/Matmul.cpp

  DEPENDS TileworkSupport
  MLIR MLIRAsmParser MLIRControlFlowDialect MLIRFunctionInterfaces MLIRGPUDialect
       MLIRMemRefDialect MLIRTransformUtils)

add_subdirectory(Transforms)
