add_tilework_library(TileworkTransforms
  AuditSchedules.cpp
  CheckKernels.cpp
  CheckSchedules.cpp
  CheckSplitSums.cpp
  CheckTarget.cpp
  CheckUniformity.cpp
  DelaySteps.cpp
  DeriveWaits.cpp
  ExpandTeams.cpp
  ExpandWorkLoops.cpp
  Include.cpp
  InferMulticast.cpp
  KeepLaunches.cpp
  Link.cpp
  MarkWork.cpp
  OffloadMmas.cpp
  PlaceSharedArrays.cpp
  SetScheduler.cpp
  Skeleton.cpp

  DEPENDS TileworkAnalysis
  MLIR MLIRFuncDialect MLIRPass MLIRTransforms MLIRUBDialect)
