add_tilework_library(TileworkCostModel
  Attention.cpp
  CostModel.cpp
  Json.cpp
  ProductPlans.cpp
  ProductTime.cpp
  SchedulerKeys.cpp

  DEPENDS TileworkSupport
  MLIR MLIRIR)
