add_tilework_library(TileworkChecker
  Checker.cpp
  Faults.cpp
  Launch.cpp
  Metrics.cpp
  Plot.cpp
  Problem.cpp
  Search.cpp
  Simulator.cpp
  StepFunction.cpp
  TileMap.cpp
  Turns.cpp

  DEPENDS TileworkCompiler TileworkCostModel
  MLIR MLIRFuncDialect)
