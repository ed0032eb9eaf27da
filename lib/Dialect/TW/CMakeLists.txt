add_tilework_library(TileworkDialect
  IR/AccessOps.cpp
  IR/Calculator.cpp
  IR/Collectives.cpp
  IR/DebugOps.cpp
  IR/HostOps.cpp
  IR/KernelOps.cpp
  IR/LayoutAttrs.cpp
  IR/MmaOps.cpp
  IR/Parameters.cpp
  IR/QBufferOps.cpp
  IR/ReductionOps.cpp
  IR/RingOps.cpp
  IR/RowOps.cpp
  IR/RowScalesOps.cpp
  IR/ScheduleOps.cpp
  IR/SchedulerAttr.cpp
  IR/SharedOps.cpp
  IR/Slices.cpp
  IR/SourceFiles.cpp
  IR/SpaceOps.cpp
  IR/SpaceSyntax.cpp
  IR/StepOps.cpp
  IR/Syntax.cpp
  IR/TWAttrs.cpp
  IR/TWDialect.cpp
  IR/TWOps.cpp
  IR/TWTypes.cpp
  IR/TileOps.cpp
  IR/Verifiers.cpp
  Schedulers/BlockGrid.cpp
  Schedulers/Defined/Interpreter.cpp
  Schedulers/Defined/Order.cpp
  Schedulers/Defined/Reference.cpp
  Schedulers/Defined/RegionEmitter.cpp
  Schedulers/Defined/Space.cpp
  Schedulers/Dispatch/ClusterLaunchControl.cpp
  Schedulers/Dispatch/Persistent.cpp
  Schedulers/Dispatch/Queue.cpp
  Schedulers/Dispatch/Transient.cpp
  Schedulers/JoinedTiles.cpp
  Schedulers/Order/HeadByHead.cpp
  Schedulers/Order/LongestFirst.cpp
  Schedulers/Order/Raster.cpp
  Schedulers/Order/Swizzle.cpp
  Schedulers/PlanColumn.cpp
  Schedulers/Reduction/Cluster.cpp
  Schedulers/Reduction/LastArriver.cpp
  Schedulers/Reduction/Serial.cpp
  Schedulers/Reduction/Tree.cpp
  Schedulers/Reduction/Turns.cpp
  Schedulers/ReductionBuilder.cpp
  Schedulers/ScheduleBuilder.cpp
  Schedulers/Space/Attention.cpp
  Schedulers/Space/AttentionBackward.cpp
  Schedulers/Space/AttentionBackwardReference.cpp
  Schedulers/Space/AttentionMask.cpp
  Schedulers/Space/AttentionReference.cpp
  Schedulers/Space/Batched.cpp
  Schedulers/Space/Grouped.cpp
  Schedulers/Space/GroupedK.cpp
  Schedulers/Space/Matmul.cpp
  Schedulers/Space/Matrix.cpp
  Schedulers/Space/SequenceBatch.cpp
  Schedulers/Space/SequenceBatchReference.cpp
  Schedulers/Space/Serving.cpp
  Schedulers/Space/ServingPlan.cpp
  Schedulers/Space/ServingProblem.cpp
  Schedulers/Space/ServingReference.cpp
  Schedulers/Space/TileList.cpp
  Schedulers/Split/NoSplit.cpp
  Schedulers/Split/SplitK.cpp
  Schedulers/Split/SplitKV.cpp
  Schedulers/Split/StreamK.cpp
  Schedulers/Steps.cpp
  Schedulers/TicketCounter.cpp

  DEPENDS TileworkSupport
  MLIR MLIRArithUtils MLIRAsmParser MLIRControlFlowDialect MLIRFunctionInterfaces MLIRGPUDialect
       MLIRMemRefDialect MLIRParser MLIRTransformUtils MLIRVectorDialect)

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/*.mlir)
tilework_embed(TileworkDialect findKernelText ${kernels} RELATIVE ${PROJECT_SOURCE_DIR}/kernels)

add_subdirectory(Analysis)
add_subdirectory(Transforms)

# The generated ops take as long as a whole batch of other files.
set_source_files_properties(IR/TWOps.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
